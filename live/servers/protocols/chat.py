"""OpenAI's Chat Completions API."""

import time
from collections import defaultdict

from turnclock.analyzer.model.session import StopReason
from turnclock.analyzer.readers.thread import tier_of
from turnclock.analyzer.sources.untyped import loose_json
from turnclock.live.conversation.messages import Message, Reply, ReplyPart, Text, Thinking, ToolUse
from turnclock.live.servers.protocols.base import (
    Asked,
    Json,
    Stream,
    arguments_of,
    event,
    openai_error,
    openai_usage,
    pieces,
    read_openai_usage,
    result_message,
    text_of,
)

API = "openai-completions"
error = openai_error
_REASONS = {"toolUse": "tool_calls", "length": "length", "error": "content_filter"}
_STOPS: dict[str | None, StopReason] = {"length": "length", "content_filter": "error"}
_USAGE_KEYS = ("prompt_tokens", "completion_tokens")
_OF_THE_REPLY = ("id", "model", "usage", "service_tier")
_TEXTS = ("content", "reasoning_content", "refusal")


def read_request(body: Json, path: str) -> Asked:
    messages = []
    for sent in body["messages"]:
        if sent["role"] == "tool":
            messages.append(result_message(sent["tool_call_id"], sent["content"]))
        elif sent["role"] in ("user", "assistant"):
            messages.append(Message(sent["role"], [*_parts(sent)]))
    wants_usage = bool((body.get("stream_options") or {}).get("include_usage"))
    asked = Asked(body["model"], messages, bool(body.get("stream")), wants_usage)
    asked.tier = tier_of(body.get("service_tier"))
    system = (m.get("content") for m in body["messages"] if m["role"] in ("system", "developer"))
    asked.instructions = text_of(next(system, ""))
    return asked


def _parts(message: Json) -> list[ReplyPart]:
    parts: list[ReplyPart] = []
    if thought := message.get("reasoning_content"):
        parts.append(Thinking(thought, ""))
    if text := text_of(message.get("content") or message.get("refusal")):
        parts.append(Text(text))
    for call in message.get("tool_calls") or ():
        function = call["function"]
        parts.append(ToolUse(call["id"], function["name"], loose_json(function["arguments"])))
    return parts


def _envelope(reply: Reply, kind: str, choices: list[Json]) -> Json:
    return {
        "id": reply.id,
        "object": kind,
        "created": int(time.time()),
        "model": reply.model,
        "choices": choices,
    }


def _usage(reply: Reply) -> Json:
    return openai_usage(reply.usage, *_USAGE_KEYS)


def _call(call: ToolUse, arguments: str) -> Json:
    return {
        "id": call.id,
        "type": "function",
        "function": {"name": call.name, "arguments": arguments},
    }


def whole(reply: Reply) -> Json:
    message: Json = {"role": "assistant", "content": None if reply.calls else ""}
    for part in reply.parts:
        if isinstance(part, Text | Thinking):
            message["content" if isinstance(part, Text) else "reasoning_content"] = part.text
    if reply.calls:
        message["tool_calls"] = [_call(call, arguments_of(call)) for call in reply.calls]
    choice = {"index": 0, "message": message, "finish_reason": _REASONS.get(reply.stop, "stop")}
    return _envelope(reply, "chat.completion", [choice]) | _usage(reply)


def stream(reply: Reply, asked: Asked) -> Stream:
    def chunk(delta: Json, reason: str | None = None) -> bytes:
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return event(_envelope(reply, "chat.completion.chunk", [choice]), named=False)

    deltas: list[Json] = [
        {"content" if isinstance(part, Text) else "reasoning_content": piece}
        for part in reply.parts
        if isinstance(part, Text | Thinking)
        for piece in pieces(part.text)
    ]
    for index, call in enumerate(reply.calls):
        deltas.append({"tool_calls": [{"index": index, **_call(call, "")}]})
        deltas += [
            {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}
            for piece in pieces(arguments_of(call))
        ]
    closing = [chunk({}, _REASONS.get(reply.stop, "stop"))]
    if asked.wants_usage:
        usage = _envelope(reply, "chat.completion.chunk", []) | _usage(reply)
        closing.append(event(usage, named=False))
    closing.append(b"data: [DONE]\n\n")
    return Stream(chunk({"role": "assistant", "content": ""}), [*map(chunk, deltas)], closing)


def error_event(message: str) -> bytes:
    return event(error(529, message), named=False)


def is_output(event: Json) -> bool:
    deltas = (choice.get("delta") or {} for choice in event.get("choices") or ())
    return any(delta.get(key) for delta in deltas for key in (*_TEXTS, "reasoning", "tool_calls"))


def gathered(events: list[Json]) -> tuple[Json, bool]:
    body: Json = {}
    texts, reason = dict.fromkeys(_TEXTS, ""), None
    calls: dict[int, Json] = defaultdict(
        lambda: {"id": "", "function": {"name": "", "arguments": ""}}
    )
    for item in events:
        body |= {key: item[key] for key in _OF_THE_REPLY if item.get(key)}
        for choice in (choice for choice in item.get("choices") or () if not choice.get("index")):
            delta, reason = choice.get("delta") or {}, choice.get("finish_reason") or reason
            texts = {key: text + (delta.get(key) or "") for key, text in texts.items()}
            for piece in delta.get("tool_calls") or ():
                call, more = calls[piece.get("index", 0)], piece.get("function") or {}
                call["id"] = piece.get("id") or call["id"]
                call["function"]["name"] = more.get("name") or call["function"]["name"]
                call["function"]["arguments"] += more.get("arguments") or ""
    message = {**texts, "tool_calls": [*calls.values()]}
    return body | {"choices": [{"message": message, "finish_reason": reason}]}, reason is not None


def read_reply(body: Json, reply: Reply) -> None:
    choice = body["choices"][0]
    reply.parts, reply.raw_stop = _parts(choice["message"]), choice.get("finish_reason")
    reply.stop = _STOPS.get(reply.raw_stop, "stop")
    read_openai_usage(body, reply, *_USAGE_KEYS)
