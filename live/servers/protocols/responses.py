"""OpenAI's Responses API."""

import time
from collections.abc import Iterator
from itertools import count

from turnclock.analyzer.readers.thread import tier_of
from turnclock.analyzer.sources.untyped import loose_json, text_field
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

API = "openai-responses"
error = openai_error
_CUT_SHORT = {"length": "max_output_tokens", "error": "content_filter"}
_USAGE_KEYS = ("input_tokens", "output_tokens")
_INPUTS = ("arguments", "input", "action", "operation")
_ASIDES = ("reasoning", "reasoning_deadline", "current_time_reminder", "mcp_list_tools")
"""A reply that holds only such items is empty."""
_ENDS = ("response.completed", "response.incomplete")


def read_request(body: Json, path: str) -> Asked:
    given, messages = body.get("input") or [], []
    items = [{"role": "user", "content": given}] if isinstance(given, str) else given
    for item in items:
        if item.get("type", "").endswith("_output"):
            messages.append(_result(item))
        elif item.get("role") == "user":
            messages.append(Message("user", [Text(text_of(item["content"]))]))
        elif item.get("role") in ("assistant", None) and (part := _part(item)):
            messages.append(Message("assistant", [part]))
    asked = Asked(body.get("model", ""), messages, bool(body.get("stream")))
    asked.follows, asked.tier = body.get("previous_response_id"), tier_of(body.get("service_tier"))
    asked.conversation = text_field(body, "conversation") or text_field(body, "conversation", "id")
    system = (m.get("content") for m in items if m.get("role") in ("system", "developer"))
    asked.instructions = text_of(body.get("instructions") or next(filter(None, system), ""))
    return asked


def _result(item: Json) -> Message:
    """Only the shell and the patch tool say whether they failed."""
    output, failed = item.get("output"), item.get("status") == "failed"
    if item["type"] == "shell_call_output":
        failed = any(ran["outcome"].get("exit_code") != 0 for ran in item["output"])
        output = "".join(ran["stdout"] + ran["stderr"] for ran in item["output"])
    return result_message(item.get("call_id") or item.get("id", ""), output, failed)


def _part(item: Json) -> ReplyPart | None:
    kind = item.get("type", "message")
    if kind == "message":
        return Text(text_of(item["content"]))
    if kind == "reasoning":
        return Thinking(text_of(item.get("summary")), "")
    if kind.endswith("_call") and item.get("call_id") and item.get("execution") != "server":
        return ToolUse(
            item["call_id"], item.get("name") or kind.removesuffix("_call"), _input(item)
        )
    return None


def _input(call: Json) -> object:
    if commands := (call.get("action") or {}).get("commands"):
        return {"command": "\n".join(commands)}
    given = next((call[key] for key in _INPUTS if call.get(key)), "")
    return loose_json(given) if isinstance(given, str) else given


def _item(part: ReplyPart, name: str) -> Json:
    if isinstance(part, ToolUse):
        call = {"call_id": part.id, "name": part.name, "arguments": arguments_of(part)}
        return {"type": "function_call", "id": f"fc_{name}", "status": "completed", **call}
    if isinstance(part, Thinking):
        summary = {"type": "summary_text", "text": part.text}
        return {"type": "reasoning", "id": f"rs_{name}", "summary": [summary]}
    said = part.text if isinstance(part, Text) else ""
    text = {"type": "output_text", "text": said, "annotations": []}
    return {
        "type": "message",
        "id": f"msg_{name}",
        "status": "completed",
        "role": "assistant",
        "content": [text],
    }


def whole(reply: Reply) -> Json:
    why = _CUT_SHORT.get(reply.stop)
    return {
        "id": reply.id,
        "object": "response",
        "created_at": int(time.time()),
        "model": reply.model,
        "status": "incomplete" if why else "completed",
        "incomplete_details": why and {"reason": why},
        "output": [_item(part, f"{reply.id}_{index}") for index, part in enumerate(reply.parts)],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        **openai_usage(reply.usage, *_USAGE_KEYS),
    }


def stream(reply: Reply, asked: Asked) -> Stream:
    response, numbers = whole(reply), count()

    def numbered(kind: str, fields: Json) -> bytes:
        return event({"type": f"response.{kind}", "sequence_number": next(numbers), **fields})

    empty: Json = response | {"status": "in_progress", "output": [], "usage": None}
    opening = numbered("created", {"response": empty})
    body = [
        numbered(kind, {"output_index": index, "item_id": item["id"], **fields})
        for index, item in enumerate(response["output"])
        for kind, fields in _item_events(item)
    ]
    return Stream(opening, body, [numbered(response["status"], {"response": response})])


def _item_events(item: Json) -> Iterator[tuple[str, Json]]:
    if item["type"] == "function_call":
        yield "output_item.added", {"item": item | {"arguments": "", "status": "in_progress"}}
        for piece in pieces(item["arguments"]):
            yield "function_call_arguments.delta", {"delta": piece}
        yield "function_call_arguments.done", {"arguments": item["arguments"], "name": item["name"]}
    else:
        key, of_part, of_text = (
            ("content", "content_part", "output_text")
            if item["type"] == "message"
            else ("summary", "reasoning_summary_part", "reasoning_summary_text")
        )
        part, place = item[key][0], {f"{key}_index": 0, "logprobs": []}
        yield "output_item.added", {"item": item | {key: []}}
        yield f"{of_part}.added", {**place, "part": part | {"text": ""}}
        for piece in pieces(part["text"]):
            yield f"{of_text}.delta", {**place, "delta": piece}
        yield f"{of_text}.done", {**place, "text": part["text"]}
        yield f"{of_part}.done", {**place, "part": part}
    yield "output_item.done", {"item": item}


def error_event(message: str) -> bytes:
    said = {"code": "server_error", "message": message}
    return event({"type": "error", **said, "error": said})


def is_output(event: Json) -> bool:
    """An item of reasoning is announced long before any of it is written."""
    return str(event.get("type")).endswith((".delta", "output_item.done"))


def gathered(events: list[Json]) -> tuple[Json, bool]:
    last: Json = next((item for item in reversed(events) if "response" in item), {"response": {}})
    done = [item["item"] for item in events if item.get("type") == "response.output_item.done"]
    response = last["response"]
    return response | {"output": response.get("output") or done}, last.get("type") in _ENDS


def read_reply(body: Json, reply: Reply) -> None:
    items = body["output"]
    # A call whose output is in the same reply ran at the provider, as a hosted shell does.
    hosted = {item.get("call_id") for item in items if item["type"].endswith("_output")} - {None}
    parts = (_part(item) for item in items if item.get("call_id") not in hosted)
    reply.parts = [*filter(None, parts)]
    if all(isinstance(part, Thinking) for part in reply.parts):
        reply.unread = any(item["type"] not in _ASIDES for item in items)
    why = (body.get("incomplete_details") or {}).get("reason")
    reply.raw_stop = why or body.get("status")
    reply.stop = "stop" if why is None else "length" if why == _CUT_SHORT["length"] else "error"
    read_openai_usage(body, reply, *_USAGE_KEYS)
    reply.usage.searches = sum(text_field(item, "action", "type") == "search" for item in items)
