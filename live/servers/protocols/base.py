"""What each protocol's module provides, and the pieces that they share."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import orjson

from turnclock.analyzer.model.session import Usage, all_input
from turnclock.analyzer.readers.excerpts import asks_for_title
from turnclock.analyzer.readers.fields import inclusive_usage
from turnclock.analyzer.readers.thread import tier_of
from turnclock.analyzer.sources.untyped import loose_json, text_field
from turnclock.live.conversation.messages import (
    Message,
    Reply,
    Text,
    ToolOutput,
    ToolResult,
    ToolUse,
)

Json = dict[str, Any]
BY_PLACE = "call at "
"""The start of the id of a call that came without one. It is unique only within its reply."""
_PIECES = 3
_EVENT_END = re.compile(rb"\r?\n\r?\n")


@dataclass(slots=True)
class Asked:
    """A request, in no protocol's form."""

    model: str
    messages: list[Message]
    stream: bool
    wants_usage: bool = True
    follows: str | None = None
    """The id of the reply that it continues, where the provider keeps the history."""
    conversation: str | None = None
    """The id under which the provider keeps the history, if it does so by conversation."""
    instructions: str = ""
    """The system prompt."""
    tier: str | None = None
    """The service tier that it asks for."""

    @property
    def first_prompt(self) -> str:
        first = next((message.parts for message in self.messages if message.role == "user"), [])
        return "\n".join(part.text for part in first if isinstance(part, Text))

    @property
    def is_for_a_title(self) -> bool:
        """An agent asks for its session's title, beside its real work."""
        texts = (part.text for part in reversed(self.news) if isinstance(part, Text))
        return asks_for_title(self.instructions, next(texts, ""))

    @property
    def news(self) -> list[Text | ToolResult]:
        """What was added since the model last spoke."""
        roles = [message.role for message in self.messages]
        start = len(roles) - roles[::-1].index("assistant") if "assistant" in roles else 0
        parts = (part for message in self.messages[start:] for part in message.parts)
        return [part for part in parts if isinstance(part, Text | ToolResult)]


MALFORMED_REQUEST = Asked("", [], stream=False)
"""Stands in for a request that could not be read."""


@dataclass(slots=True)
class Stream:
    """A reply's events. Only those of `body` are spread over the time of writing."""

    opening: bytes
    body: list[bytes]
    closing: list[bytes]


class WireProtocol(Protocol):
    API: str

    def read_request(self, body: Json, path: str) -> Asked: ...

    def whole(self, reply: Reply) -> Json: ...

    def stream(self, reply: Reply, asked: Asked) -> Stream: ...

    def error(self, status: int, message: str) -> Json: ...

    def error_event(self, message: str) -> bytes: ...

    def is_output(self, event: Json) -> bool: ...

    def gathered(self, events: list[Json]) -> tuple[Json, bool]:
        """Joins a stream's events into a whole reply's body. Also says if the stream finished."""

    def read_reply(self, body: Json, reply: Reply) -> None: ...


def event(data: Json, named: bool = True) -> bytes:
    name = b"event: %s\n" % data["type"].encode() if named else b""
    return b"%sdata: %s\n\n" % (name, orjson.dumps(data))


def events_in(chunks: list[tuple[int, bytes]]) -> Iterator[tuple[int, Json]]:
    """Each server-sent event that holds a JSON object, with the time of its last byte."""
    rest = b""
    for at, chunk in chunks:
        *blocks, rest = _EVENT_END.split(rest + chunk)
        for block in blocks:
            lines = (line[5:] for line in block.splitlines() if line.startswith(b"data:"))
            if isinstance(data := loose_json(b"\n".join(lines)), dict):
                yield at, data


def pieces(text: str) -> list[str]:
    size = len(text) // _PIECES + 1
    return [text[at : at + size] for at in range(0, len(text), size)]


def text_of(content: object) -> str:
    """Content is a string, or a list of parts of which some have text."""
    if isinstance(content, list):
        texts = (text_field(part, "text") or text_field(part, "refusal") for part in content)
        return "\n".join(filter(None, texts))
    return content if isinstance(content, str) else ""


def arguments_of(call: ToolUse) -> str:
    return orjson.dumps(call.input).decode()


def result_message(call_id: str, content: object, failed: bool = False) -> Message:
    """OpenAI sends each tool result as a message of its own."""
    return Message("user", [ToolResult(call_id, ToolOutput(text_of(content), failed))])


def read_openai_usage(body: Json, reply: Reply, input_key: str, output_key: str) -> None:
    """OpenAI's two APIs differ only in the keys. Both count cached tokens as part of the input."""
    usage = body.get("usage") or {}
    details = usage.get(f"{input_key}_details") or {}
    read, written = (int(details.get(key) or 0) for key in ("cached_tokens", "cache_write_tokens"))
    sent, output = (int(usage.get(key) or 0) for key in (input_key, output_key))
    reply.usage = inclusive_usage(sent, output, read, written)
    reply.usage.tier = tier_of(text_field(body, "service_tier"))
    reply.usage.reasoning = (usage.get(f"{output_key}_details") or {}).get("reasoning_tokens")


def openai_usage(usage: Usage, input_key: str, output_key: str) -> Json:
    """The fields of a reply's body that `read_openai_usage` reads."""
    sent, output = all_input(usage), usage.output or 0
    cached = {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write}
    counts: Json = {input_key: sent, output_key: output, "total_tokens": sent + output}
    counts |= {f"{input_key}_details": cached, f"{output_key}_details": {"reasoning_tokens": 0}}
    return {"usage": counts, "service_tier": usage.tier or "default"}


def openai_error(status: int, message: str) -> Json:
    client_fault = "rate_limit_error" if status == 429 else "invalid_request_error"
    kind = "server_error" if status >= 500 else client_fault
    return {"error": {"message": message, "type": kind, "param": None, "code": None}}
