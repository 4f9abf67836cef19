"""What every reader shares: its contract, field types, and a builder for one thread."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum
from pathlib import Path
from typing import Annotated, Any, Protocol

import msgspec

from turnclock.analyzer.model.session import (
    BlindSpot,
    Compaction,
    Prompt,
    Question,
    Request,
    Session,
    StopReason,
    ToolCall,
)
from turnclock.analyzer.sources.records import Consumer

# Bounds keep a corrupt number from becoming a figure, and every sum within 64 bits.
Time = Annotated[datetime, msgspec.Meta(tz=True)]
EpochMs = Annotated[float, msgspec.Meta(ge=0, le=253_402_300_799_999)]
Millis = Annotated[float, msgspec.Meta(ge=0, le=1e11)]
Tokens = Annotated[int, msgspec.Meta(ge=0, le=10**12)]
Dollars = Annotated[float, msgspec.Meta(ge=0, le=1e9)]
ABSENT = msgspec.Raw()

ANTHROPIC_STOPS: dict[str | None, StopReason] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "pause_turn": "stop",
    "tool_use": "toolUse",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "error",
    "schema_enforcement_failed": "error",
}
_SUMMARY_KEYS = ("command", "cmd", "path", "file_path", "pattern", "query", "url", "skill", "name")
_SUMMARY_CHARS = 80


class Keep(IntEnum):
    """How much of the conversation a reader holds on to."""

    FIGURES = 0
    SUMMARIES = 1
    TEXT = 2


class Record(msgspec.Struct, gc=False):
    """Base of the typed views of a log's JSON. Fields that a view does not name are skipped."""


class Reader(Consumer, Protocol):
    def finish(self) -> list[Session]: ...


@dataclass(slots=True, frozen=True)
class Head:
    """Who a file says it is, from its first records."""

    id: str | None = None
    parent_id: str | None = None
    """Set if the file is a subagent's."""
    is_export: bool = False
    """turnclock made it from other logs, so it may be written again."""


def _no_relatives(path: Path, head: Head) -> Iterable[Path]:
    return ()


@dataclass(slots=True, frozen=True)
class Format:
    name: str
    sniff: Callable[[dict[str, Any], Path], Head | None]
    """Claims a file by one record. Raises `NotASession` for one of the agent's side files."""
    reader: Callable[[Path, Head, Keep], Reader]
    relatives: Callable[[Path, Head], Iterable[Path]] = _no_relatives
    """Files that may hold the subagents of a log."""
    mark: str | None = None
    """A record `type` that every such log has, and no other agent's."""


class Thread:
    """Builds one `Session` in log order."""

    def __init__(self, format_name: str, keep: Keep) -> None:
        self.session = Session(format_name)
        self.keep = keep
        self.prompt: Prompt | None = None
        self.last: Request | None = None
        self._compacted = False

    def touch(self, at: int | None) -> None:
        """Note that the log shows something at this time."""
        if at is not None:
            session = self.session
            if session.first_at is None or at < session.first_at:
                session.first_at = at
            if session.last_at is None or at > session.last_at:
                session.last_at = at

    def add_prompt(self, line: int, at: int | None, chars: int = 0) -> Prompt:
        self.prompt = Prompt(line, at, chars)
        self.session.prompts.append(self.prompt)
        return self.prompt

    def add_request(self, line: int) -> Request:
        # A log that begins in mid-turn still has that turn.
        request = self.last = Request(line, self.prompt or self.add_prompt(line, None))
        if self._compacted:
            request.after_compaction, self._compacted = True, False
        self.session.requests.append(request)
        return request

    def add_text(self, request: Request, text: str | None) -> None:
        if text and not text.isspace():
            request.has_text = True
            if self.keep is Keep.TEXT:
                request.texts += (text,)

    def add_call(
        self, request: Request | None, line: int, call_id: str | None, name: str | None, args: bytes
    ) -> ToolCall:
        """`args` is JSON, or the plain text that some tools take."""
        call = ToolCall(line, self.prompt or self.add_prompt(line, None))
        call.id, call.name, call.args_digest = call_id, name or "unknown", hash(args)
        if self.keep and args:
            parsed = loose_json(args)
            call.summary = _summary(parsed)
            call.args = parsed if self.keep is Keep.TEXT else None
        if request:
            request.calls.append(call)
        self.session.calls.append(call)
        return call

    def add_result(self, call: ToolCall, text: str, is_error: bool) -> None:
        call.finished, call.is_error = True, is_error
        call.output_chars, call.result_digest = len(text), hash(text)
        if self.keep is Keep.TEXT:
            call.result = text

    def add_questions(self, call: ToolCall, args: bytes) -> list[Question]:
        """Every agent's question tool takes `question` and `options`, or a list of those."""
        call.kind = "question"
        parsed = loose_json(args)
        asked = parsed.get("questions", [parsed]) if isinstance(parsed, dict) else []
        questions = [
            Question(call, item["question"], _labels(item.get("options")))
            for item in (asked if isinstance(asked, list) else [])
            if isinstance(item, dict) and isinstance(item.get("question"), str)
        ]
        self.session.questions += questions
        return questions

    def add_compaction(self, line: int) -> Compaction:
        self._compacted = True
        self.session.compactions.append(Compaction(line, self.prompt))
        return self.session.compactions[-1]

    def drop_calls_that_never_ran(self, started: Iterable[str | None] = ()) -> None:
        """A failed or aborted reply can list calls that the agent then did not make."""
        ran = set(started)
        unrun = {
            call
            for request in self.session.requests
            if request.stop in ("error", "aborted")
            for call in request.calls
            if not call.finished and call.id not in ran
        }
        if unrun:
            self.session.calls = [call for call in self.session.calls if call not in unrun]
            self.session.questions = [q for q in self.session.questions if q.call not in unrun]


def hidden_retries(message: str) -> BlindSpot:
    return BlindSpot("hidden-retries", ("requests", "failedRequests", "retriedRequests"), message)


def loose_json(data: bytes | str) -> Any:
    """The JSON value, or the text itself where it is not JSON."""
    try:
        return msgspec.json.decode(data)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError):
        return data if isinstance(data, str) else data.decode("utf-8", "replace")


def text_field(record: object, *keys: str) -> str | None:
    """The string at a path in untyped JSON, if there is one."""
    for key in keys:
        record = record.get(key) if isinstance(record, dict) else None
    return record if isinstance(record, str) else None


def _labels(options: object) -> list[str]:
    listed = options if isinstance(options, list) else []
    labels = (text_field(option) or text_field(option, "label") for option in listed)
    return [label for label in labels if label is not None]


def _summary(args: object) -> str | None:
    if isinstance(args, dict):
        known = (args[key] for key in (*_SUMMARY_KEYS, "description") if args.get(key))
        args = next(known, None)
    if isinstance(args, list):
        args = " ".join(map(str, args))
    if not isinstance(args, str):
        return None
    text = " ".join(args[: 4 * _SUMMARY_CHARS].split())
    return text if len(text) <= _SUMMARY_CHARS else text[: _SUMMARY_CHARS - 1] + "…"
