"""A session and its subagents as events on one clock, for the page, the waterfall and the trace."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

from msgspec import Struct

from turnclock.analyzer.metrics.changes import ThreadChanges
from turnclock.analyzer.metrics.intervals import lanes
from turnclock.analyzer.model.links import SpanRef
from turnclock.analyzer.model.report import (
    RequestRow,
    SessionReport,
    ToolEvent,
    Wait,
    started_at,
    threads,
)
from turnclock.analyzer.model.session import Interval
from turnclock.analyzer.output.views.parts import marked
from turnclock.analyzer.output.views.session_tables import NO_END, NO_RESULT, call_outcome, outcome
from turnclock.analyzer.wording.clip import cut_at
from turnclock.analyzer.wording.units import amount, duration

Kind = Literal[
    "request",
    "failed",
    "empty",
    "backoff",
    "compaction",
    "tool",
    "toolError",
    "subagent",
    "question",
    "wait",
    "hook",
]
MODEL_KINDS = ("request", "failed", "empty", "backoff", "compaction")
_ERROR_CHARS = 2000
SHORTEST_WAIT_MS = 1000
_WAITS = {"user": "waiting for you", "background": "background work"}
STILL_OPEN = (NO_END, NO_RESULT)


class Event(Struct):
    thread: int
    kind: Kind
    name: str
    start: int | None
    """Ms from the start of the main thread."""
    length: int | None
    time: str
    line: int | None
    ref: SpanRef
    outcome: str = ""
    summary: str = ""
    context: int | None = None
    cached: int | None = None
    details: tuple[tuple[str, str], ...] = ()
    error: str | None = None
    lane: int = 0
    """Its row among the thread's requests, or among its calls, where it overlaps no other."""

    @property
    def interval(self) -> Interval:
        return self.start or 0, (self.start or 0) + (self.length or 0)


def events_of(report: SessionReport) -> list[Event]:
    """Thread by thread, in the order of the log."""
    events: list[Event] = []
    origin = started_at(report) or 0
    for index, thread in enumerate(threads(report)):
        own = sorted(_thread(thread, index), key=lambda event: event.line or 0)
        shift = (started_at(thread) or origin) - origin
        for event in own:
            event.start = None if event.start is None else event.start + shift
        for is_model in (True, False):
            group = [s for s in own if s.start is not None and (s.kind in MODEL_KINDS) == is_model]
            for event, lane in zip(group, lanes([s.interval for s in group]), strict=True):
                event.lane = lane
        events += own
    return events


def events_at(report: SessionReport, events: list[Event], thread: int, line: int) -> list[Event]:
    """The events on a line of a thread's log, or else those on the nearest line before."""
    paths = [own["session"]["path"] for own in threads(report)]
    own = [event for event in events if event.line and paths[event.thread] == paths[thread]]
    lines = [event.line or 0 for event in own]
    nearest = max((number for number in lines if number <= line), default=min(lines, default=0))
    return [event for event in own if event.line == nearest]


def events_in(changes: ThreadChanges) -> Iterator[Event]:
    thread = changes.thread
    for number, request in changes.requests.items():
        yield _request(request, thread, number)
        if pause := request["backoffMs"]:
            began, line = request["endedAtMs"], request["line"]
            ref: SpanRef = ("backoff", number)
            yield Event(thread, "backoff", "backoff", began, pause, duration(pause), line, ref)
    for number, call in changes.calls.items():
        yield _call(call, thread, number)
    for number, row in changes.compactions.items():
        yield _event(row, thread, "compaction", "compaction", ("compaction", number))


def waits_of(report: SessionReport) -> list[Event]:
    """Short waits are left out, except the longest of each name, which a link may lead to."""
    events, origin = [], started_at(report) or 0
    for index, thread in enumerate(threads(report)):
        shift = (started_at(thread) or origin) - origin
        waits = (pair for pair in enumerate(thread["waits"], 1) if pair[1]["kind"] != "retry")
        own = [_wait(row, index, number, shift) for number, row in waits]
        by_length = sorted(own, key=lambda event: event.length or 0, reverse=True)
        longest = {event.name: event for event in reversed(by_length)}
        events += [e for e in own if (e.length or 0) >= SHORTEST_WAIT_MS or longest[e.name] is e]
    return events


def _wait(row: Wait, thread: int, number: int, shift: int) -> Event:
    name, ms = (
        _WAITS.get(row["kind"]) or f"{row['event']} hooks",
        row["endedAtMs"] - row["startedAtMs"],
    )
    kind: Kind = "hook" if row["kind"] == "hook" else "wait"
    time, start = marked(ms, row["precision"] or "measured"), row["startedAtMs"] + shift
    return Event(thread, kind, name, start, ms, time, row["line"], ("wait", number))


def _thread(thread: SessionReport, index: int) -> Iterator[Event]:
    lists: list[Any] = [thread["requests"], thread["toolEvents"], thread["compactions"]]
    return events_in(ThreadChanges(index, *(dict(enumerate(rows, 1)) for rows in lists)))


def _event(row: Mapping[str, Any], thread: int, kind: Kind, name: str, ref: SpanRef) -> Event:
    start = row["endedAtMs"] if row["startedAtMs"] is None else row["startedAtMs"]
    time = marked(row["durationMs"], row["precision"])
    event = Event(thread, kind, name, start, row["durationMs"], time, row["line"], ref)
    event.details = (("Precision", row["precision"]),)
    return event


def _request(row: RequestRow, thread: int, number: int) -> Event:
    failed = row["stopReason"] == "error"
    kind: Kind = "failed" if failed else "empty" if row["emptyStop"] else "request"
    event = _event(row, thread, kind, f"request {number}", ("request", number))
    event.outcome, event.error = outcome(row), cut_at(row["errorMessage"], _ERROR_CHARS)
    event.context, event.cached = row["contextTokens"], row["cacheReadTokens"]
    cached = f"{amount(event.context)}, {amount(event.cached)} from cache"
    details = (
        ("Model", row["model"]),
        ("Context", event.context and cached),
        ("Output", row["outputTokens"] is not None and f"{amount(row['outputTokens'])} tokens"),
        ("First token", row["firstTokenMs"] is not None and duration(row["firstTokenMs"])),
    )
    event.details += tuple((label, str(value)) for label, value in details if value)
    return event


def _call(row: ToolEvent, thread: int, number: int) -> Event:
    kind: Kind = "toolError" if row["isError"] and row["kind"] != "question" else row["kind"]
    event = _event(row, thread, kind, row["toolName"], ("call", number))
    event.outcome, event.summary = call_outcome(row), row["summary"] or row["command"] or ""
    if row["outputChars"] is not None:
        event.details += (("Result", f"{amount(row['outputChars'])} chars"),)
    event.error = row["errorMessage"]
    return event
