"""A scripted reply as the events of a Messages stream."""

import uuid
from collections.abc import Iterator
from hashlib import sha256
from typing import Any

import orjson

from turnclock.live.servers.scripted.script import Counts, Step

Json = dict[str, Any]
CHARS_PER_TOKEN = 4
_PIECES = 3


def signature(thinking: str) -> str:
    return sha256(thinking.encode()).hexdigest()[:32]


def estimated_usage(step: Step, context: int, cached: int) -> Counts:
    said = len(orjson.dumps(step.model_dump(include={"thinking", "text", "tool_calls"})))
    read = min(cached, context - 1)
    counts = {"input": 1, "output": said // CHARS_PER_TOKEN, "cacheRead": read}
    return Counts.model_validate({**counts, "cacheWrite": context - 1 - read})


def opening(model: str, usage: Counts) -> Json:
    counts = {
        "input_tokens": usage.input,
        "output_tokens": 1,
        "cache_read_input_tokens": usage.cache_read,
        "cache_creation_input_tokens": usage.cache_write,
    }
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant"}
    rest: Json = {"model": model, "content": [], "stop_reason": None, "usage": counts}
    return {"type": "message_start", "message": {**message, **rest}}


def body(step: Step) -> Iterator[Json]:
    for index, (block, deltas) in enumerate(_blocks(step)):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}


def closing(step: Step, usage: Counts) -> list[Json]:
    reason = step.stop_reason or ("tool_use" if step.tool_calls else "end_turn")
    delta = {"delta": {"stop_reason": reason}, "usage": {"output_tokens": usage.output}}
    return [{"type": "message_delta", **delta}, {"type": "message_stop"}]


def _blocks(step: Step) -> Iterator[tuple[Json, list[Json]]]:
    if step.thinking is not None:
        signed = {"type": "signature_delta", "signature": signature(step.thinking)}
        deltas = [*_pieces("thinking_delta", "thinking", step.thinking), signed]
        yield {"type": "thinking", "thinking": "", "signature": ""}, deltas
    if step.text is not None:
        yield {"type": "text", "text": ""}, _pieces("text_delta", "text", step.text)
    for call in step.tool_calls:
        block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex[:24]}", "name": call.name}
        arguments = orjson.dumps(call.input).decode()
        yield {**block, "input": {}}, _pieces("input_json_delta", "partial_json", arguments)


def _pieces(kind: str, key: str, text: str) -> list[Json]:
    size = len(text) // _PIECES + 1
    return [{"type": kind, key: text[at : at + size]} for at in range(0, len(text), size)]
