"""Anthropic's Messages API."""

import msgspec

from turnclock.analyzer.model.session import Usage
from turnclock.analyzer.readers.api_usage import ApiUsage
from turnclock.analyzer.readers.providers import ANTHROPIC_STOPS
from turnclock.analyzer.readers.thread import tier_of
from turnclock.analyzer.sources.untyped import loose_json
from turnclock.live.conversation.messages import (
    Message,
    Opaque,
    Part,
    Reply,
    ReplyPart,
    Text,
    Thinking,
    ToolOutput,
    ToolResult,
    ToolUse,
)
from turnclock.live.servers.protocols.base import (
    Asked,
    Json,
    Stream,
    arguments_of,
    event,
    pieces,
    text_of,
)

API = "anthropic-messages"
_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}
_GROWING = ("text", "thinking", "signature", "partial_json")


def read_request(body: Json, path: str) -> Asked:
    messages = [
        Message(
            m["role"],
            [Text(m["content"])] if isinstance(m["content"], str) else [*map(_sent, m["content"])],
        )
        for m in body["messages"]
        if m["role"] in ("user", "assistant")
    ]
    asked = Asked(body["model"], messages, bool(body.get("stream")))
    asked.tier = tier_of(body.get("speed"))
    asked.instructions = text_of(body.get("system"))
    return asked


def _sent(block: Json) -> Part:
    if block["type"] != "tool_result":
        return _part(block)
    return ToolResult(
        block["tool_use_id"], ToolOutput(text_of(block.get("content")), bool(block.get("is_error")))
    )


def _part(block: Json) -> ReplyPart:
    match block["type"]:
        case "text":
            return Text(block["text"])
        case "thinking":
            return Thinking(block["thinking"], block.get("signature", ""))
        case "tool_use":
            partial = block.get("partial_json")
            return ToolUse(
                block["id"], block["name"], loose_json(partial) if partial else block["input"]
            )
    return Opaque(block)


def block_of(part: Part) -> Json:
    match part:
        case Text(text):
            return {"type": "text", "text": text}
        case Thinking(_, signature, redacted=True):
            return {"type": "redacted_thinking", "data": signature}
        case Thinking(text, signature):
            return {"type": "thinking", "thinking": text, "signature": signature}
        case ToolUse(call_id, name, arguments):
            return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
        case ToolResult(call_id, output):
            sources = ({"type": "base64", "media_type": k, "data": d} for k, d in output.images)
            images = ({"type": "image", "source": source} for source in sources)
            blocks = [block_of(Text(output.text)), *images]
            content = {"content": blocks, "is_error": output.is_error}
            return {"type": "tool_result", "tool_use_id": call_id, **content}
        case Opaque(block):
            return block


def whole(reply: Reply) -> Json:
    usage = reply.usage
    return {
        "id": reply.id,
        "type": "message",
        "role": "assistant",
        "model": reply.model,
        "content": [*map(block_of, reply.parts)],
        "stop_reason": reply.raw_stop,
        "stop_sequence": None,
        "usage": {
            "input_tokens": usage.input,
            "output_tokens": usage.output,
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_write,
            "speed": usage.tier or "standard",
        },
    }


def stream(reply: Reply, asked: Asked) -> Stream:
    message, body = whole(reply), []
    for index, part in enumerate(reply.parts):
        empty, deltas = _in_pieces(part)
        block = block_of(part) | empty
        body.append({"type": "content_block_start", "index": index, "content_block": block})
        for delta in deltas:
            body.append({"type": "content_block_delta", "index": index, "delta": delta})
        body.append({"type": "content_block_stop", "index": index})
    message |= {
        "content": [],
        "stop_reason": None,
        "usage": message["usage"] | {"output_tokens": 1},
    }
    end = {"delta": {"stop_reason": reply.raw_stop}, "usage": {"output_tokens": reply.usage.output}}
    closing = [event({"type": "message_delta", **end}), event({"type": "message_stop"})]
    opening = event({"type": "message_start", "message": message})
    return Stream(opening, [*map(event, body)], closing)


def _in_pieces(part: ReplyPart) -> tuple[Json, list[Json]]:
    """The fields that a block starts without, and the deltas that fill them."""
    match part:
        case Text(text):
            return {"text": ""}, [{"type": "text_delta", "text": piece} for piece in pieces(text)]
        case Thinking(text, signature):
            deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(text)]
            deltas.append({"type": "signature_delta", "signature": signature})
            return {"thinking": "", "signature": ""}, deltas
        case ToolUse():
            texts = pieces(arguments_of(part))
            return {"input": {}}, [{"type": "input_json_delta", "partial_json": t} for t in texts]
    return {}, []


def error(status: int, message: str) -> Json:
    return {
        "type": "error",
        "error": {"type": _ERROR_TYPES.get(status, "api_error"), "message": message},
    }


def error_event(message: str) -> bytes:
    return event(error(529, message))


def is_output(event: Json) -> bool:
    return str(event.get("type")).startswith("content_block")


def gathered(events: list[Json]) -> tuple[Json, bool]:
    message: Json = {"usage": {}}
    blocks: dict[int, Json] = {}
    for item in events:
        match item.get("type"):
            case "message_start":
                message |= item["message"]
            case "content_block_start":
                blocks[item["index"]] = item["content_block"]
            case "content_block_delta":
                block, delta = blocks[item["index"]], item["delta"]
                block |= {
                    key: (block.get(key) or "") + delta[key] for key in _GROWING if key in delta
                }
            case "message_delta":
                message["stop_reason"] = item["delta"].get("stop_reason")
                message["usage"] |= {
                    key: n for key, n in item.get("usage", {}).items() if n is not None
                }
    has_ended = any(item.get("type") == "message_stop" for item in events)
    return message | {"content": [*blocks.values()]}, has_ended


def read_reply(body: Json, reply: Reply) -> None:
    reply.parts, reply.raw_stop = [*map(_part, body["content"])], body.get("stop_reason")
    reply.stop = ANTHROPIC_STOPS.get(reply.raw_stop, "stop")
    reply.usage = usage_in(body.get("usage") or {})


def usage_in(counts: Json) -> Usage:
    return msgspec.convert(counts, ApiUsage, strict=False).neutral(None)
