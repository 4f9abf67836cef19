"""Google's Gemini API. The path names the model, and says whether the reply streams."""

from turnclock.analyzer.model.session import StopReason, all_input
from turnclock.analyzer.readers.fields import inclusive_usage
from turnclock.analyzer.sources.untyped import text_field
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
from turnclock.live.servers.protocols.base import BY_PLACE, Asked, Json, Stream, event, pieces

API = "google-generative-ai"
_REASONS = {"length": "MAX_TOKENS", "error": "SAFETY"}
_STOPS: dict[str | None, StopReason] = {"STOP": "stop", "MAX_TOKENS": "length"}
_STATUSES = {400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 429: "RESOURCE_EXHAUSTED"}


def read_request(body: Json, path: str) -> Asked:
    messages = [
        Message(
            "assistant" if sent.get("role") == "model" else "user",
            [*map(_sent, _with_ids(sent["parts"]))],
        )
        for sent in body["contents"]
    ]
    model, _, method = path.partition("?")[0].rpartition("/")[2].rpartition(":")
    return Asked(model, messages, method.startswith("stream"))


def _with_ids(parts: list[Json]) -> list[Json]:
    """Calls often have no id. Their results then come in the same order."""
    named = (part.get("functionCall") or part.get("functionResponse") for part in parts)
    for place, own in enumerate(filter(None, named)):
        own["id"] = own.get("id") or f"{BY_PLACE}{place}"
    return parts


def _sent(part: Json) -> Part:
    if not (result := part.get("functionResponse")):
        return _part(part)
    failure = text_field(result, "response", "error")
    text = failure or text_field(result, "response", "output") or str(result.get("response"))
    return ToolResult(result["id"], ToolOutput(text, failure is not None))


def _part(part: Json) -> ReplyPart:
    if call := part.get("functionCall"):
        return ToolUse(call["id"], call["name"], call.get("args"))
    if "text" not in part:
        return Opaque(part)
    return Thinking(part["text"], "") if part.get("thought") else Text(part["text"])


def _written(part: ReplyPart) -> Json:
    if isinstance(part, ToolUse):
        return {"functionCall": {"id": part.id, "name": part.name, "args": part.input}}
    if isinstance(part, Opaque):
        return part.block
    return {"text": part.text} | ({"thought": True} if isinstance(part, Thinking) else {})


def _chunk(reply: Reply, parts: list[ReplyPart], is_last: bool = False) -> Json:
    candidate: Json = {"content": {"role": "model", "parts": [*map(_written, parts)]}}
    body: Json = {"candidates": [candidate], "modelVersion": reply.model, "responseId": reply.id}
    if is_last:
        sent, output = all_input(reply.usage), reply.usage.output or 0
        candidate["finishReason"] = _REASONS.get(reply.stop, "STOP")
        body["usageMetadata"] = {
            "promptTokenCount": sent,
            "cachedContentTokenCount": reply.usage.cache_read,
            "candidatesTokenCount": output,
            "totalTokenCount": sent + output,
        }
    return body


def whole(reply: Reply) -> Json:
    return _chunk(reply, reply.parts, is_last=True)


def stream(reply: Reply, asked: Asked) -> Stream:
    parts: list[ReplyPart] = []
    for part in reply.parts:
        parts += map(Text, pieces(part.text)) if isinstance(part, Text) else [part]
    body = [event(_chunk(reply, [part]), named=False) for part in parts]
    return Stream(b"", body, [event(_chunk(reply, [], is_last=True), named=False)])


def error(status: int, message: str) -> Json:
    name = _STATUSES.get(status, "UNAVAILABLE" if status > 500 else "INTERNAL")
    return {"error": {"code": status, "message": message, "status": name}}


def error_event(message: str) -> bytes:
    return event(error(503, message), named=False)


def is_output(event: Json) -> bool:
    return bool(_parts_in(event))


def _candidate(body: Json) -> Json:
    return next(iter(body.get("candidates") or ()), {})


def _parts_in(body: Json) -> list[Json]:
    return (_candidate(body).get("content") or {}).get("parts") or []


def _reason(body: Json) -> str | None:
    blocked = text_field(body, "promptFeedback", "blockReason")
    return text_field(_candidate(body), "finishReason") or blocked


def gathered(events: list[Json]) -> tuple[Json, bool]:
    body = {key: value for item in events for key, value in item.items()}
    reason = next(filter(None, map(_reason, events)), None)
    content = {"parts": [part for item in events for part in _parts_in(item)]}
    return body | {"candidates": [{"content": content, "finishReason": reason}]}, bool(reason)


def read_reply(body: Json, reply: Reply) -> None:
    reply.id, reply.model = body.get("responseId"), body.get("modelVersion") or reply.model
    reply.raw_stop = _reason(body)
    reply.stop = _STOPS.get(reply.raw_stop, "error")
    for part in map(_part, _with_ids(_parts_in(body))):
        if isinstance(part, Text) and reply.parts and isinstance(last := reply.parts[-1], Text):
            reply.parts[-1] = Text(last.text + part.text)
        else:
            reply.parts.append(part)
    counts = body.get("usageMetadata") or {}
    sent, read, said, thought = (
        int(counts.get(f"{name}TokenCount") or 0)
        for name in ("prompt", "cachedContent", "candidates", "thoughts")
    )
    reply.usage = inclusive_usage(sent, said + thought, read, reasoning=thought)
