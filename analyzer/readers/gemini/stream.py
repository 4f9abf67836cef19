"""`gemini -o stream-json`. It has times, but usage only as a final sum."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from turnclock.analyzer.model.clock import epoch_ms
from turnclock.analyzer.model.session import BlindSpot, Gap, Request, Session, ToolCall, Usage
from turnclock.analyzer.readers.agent import Head
from turnclock.analyzer.readers.fields import (
    ABSENT,
    ErrorText,
    Fields,
    Time,
    Tokens,
    inclusive_usage,
)
from turnclock.analyzer.readers.gemini.log import EMPTY_REPLY, RETRIES, TOOLS
from turnclock.analyzer.readers.thread import Thread, fail, missing_start
from turnclock.analyzer.sources.untyped import text_field

NAME = "gemini-stream"
_BLIND_SPOTS = (
    RETRIES,
    BlindSpot(
        "hidden-empty-replies",
        ("requests", "emptyStops"),
        "Gemini CLI retries most empty replies without an event",
    ),
    BlindSpot(
        "no-request-usage",
        ("peakContextTokens", "outputChars"),
        "the stream has no context sizes or result sizes; the log in ~/.gemini/tmp has them",
    ),
)
_WITH_CALLS = (
    BlindSpot(
        "hidden-reply-ends",
        ("modelMs",),
        "the stream does not say when a reply with tool calls ends; the log in ~/.gemini/tmp does",
    ),
    BlindSpot(
        "hidden-tool-errors", ("toolErrors",), "the stream shows a failed command as a success"
    ),
)


class Sums(Fields):
    total_tokens: Tokens = 0
    input_tokens: Tokens = 0
    cached: Tokens = 0
    models: dict[str, "Sums"] | None = None

    def neutral(self, model: str | None) -> Usage:
        """`output_tokens` leaves out reasoning; the total has it."""
        output = max(0, self.total_tokens - self.input_tokens)
        return inclusive_usage(self.input_tokens, output, self.cached, model=model)


class Event(Fields):
    type: str = ""
    timestamp: Time | None = None
    session_id: str | None = None
    model: str | None = None
    role: str | None = None
    content: str | None = None
    tool_id: str | None = None
    tool_name: str | None = None
    parameters: msgspec.Raw = ABSENT
    status: str | None = None
    message: str | None = None
    error: ErrorText | None = None
    stats: Sums | None = None


def opens(event: Event) -> str | None:
    return event.session_id if event.type == "init" else None


class StreamReader(Thread):
    decode = msgspec.json.Decoder(Event).decode

    def __init__(self, path: Path, head: Head, whole_text: bool) -> None:
        super().__init__(NAME, TOOLS, whole_text)
        self.model: str | None = None
        self.ready_at: int | None = None
        self.open: Request | None = None
        self.running: dict[str | None, tuple[ToolCall, Request]] = {}
        self.deltas: list[str] = []
        self.problem: str | None = None

    def knows(self, record: dict[str, Any]) -> bool:
        kinds = ("init", "message", "tool_use", "tool_result", "error", "result", None)
        return text_field(record, "type") in kinds

    def feed(self, event: Event, line: int) -> None:
        at = epoch_ms(event.timestamp)
        if self.session.id is None and event.type != "init" and not self.session.damage:
            self.session.damage.append(missing_start("it has no init event", line))
        if event.type == "init":
            self.session.id, self.model = event.session_id, event.model
        elif event.type == "message" and event.role == "user":
            self._close()
            self.add_prompt(line, at, event.content or "").ending = "unfinished"
            self.ready_at, self.problem = at, None
        elif event.type == "message":
            self._request(line, at)
            self.deltas.append(event.content or "")
        elif event.type == "tool_use":
            self._call(event, line, at)
        elif event.type == "tool_result":
            self._result(event, line, at)
        elif event.type == "error":
            self.problem = event.message
        elif event.type == "result":
            self._run_over(event, line, at)
        else:
            return
        self.touch(at)

    def sessions(self) -> list[Session]:
        session = self.session.copy()
        if self.open:  # More of this reply may follow, so a copy gets the text so far.
            session.requests[-1] = replace(self.open)
            self.add_text(session.requests[-1], "".join(self.deltas))
        session.blind_spots += _BLIND_SPOTS + (_WITH_CALLS if session.calls else ())
        return [session]

    def _request(self, line: int, at: int | None) -> Request:
        if self.open is None:
            self.open = self.add_request(line)
            self.open.start, self.open.model = self.ready_at, self.model
        self.open.place(self.open.start, at, "inferred")
        return self.open

    def _close(self) -> None:
        if self.open:
            self.add_text(self.open, "".join(self.deltas))
        self.open, self.deltas = None, []

    def _call(self, event: Event, line: int, at: int | None) -> None:
        request = self._request(line, at)
        request.stop = "toolUse"
        call = self.add_call(request, line, event.tool_id, event.tool_name, bytes(event.parameters))
        self.running[call.id], call.start = (call, request), at
        if call.kind == "subagent":
            call.agent_id = call.id

    def _result(self, event: Event, line: int, at: int | None) -> None:
        self._close()
        if event.tool_id in self.running:
            call, request = self.running.pop(event.tool_id)
            call.finished, call.is_error = True, event.status != "success"
            # Calls start when the stream closes, which can be well after its last event.
            call.place(request.end, at, "upperBound")
        else:  # It answers a call that is not there.
            self.session.gaps.append(Gap(line, None))
        self.ready_at = at

    def _run_over(self, event: Event, line: int, at: int | None) -> None:
        request = self._request(line, at)
        problem = (event.error.message if event.error else None) or self.problem
        succeeded = event.status == "success"
        if succeeded or (problem or "").startswith(EMPTY_REPLY):
            request.stop = request.stop or "stop"
        else:
            fail(request, problem)
        if not succeeded:
            request.place(request.start, at, "upperBound")
        self.set_ending(None if succeeded else "error")
        self._close()
        if stats := event.stats:
            parts = [sums.neutral(model) for model, sums in (stats.models or {}).items()]
            parts = parts or [stats.neutral(self.model)]
            known = [part for part in parts if part.input or part.cache_read]
            self.session.usage_sums = [*(self.session.usage_sums or ()), *known]
