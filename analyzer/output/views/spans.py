"""A session and its subagents as spans on one clock, for the page, the waterfall and the trace."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from turnclock.analyzer.metrics.intervals import Interval, lanes
from turnclock.analyzer.model.report import RequestRow, SessionReport, ToolEvent, threads
from turnclock.analyzer.output.views.parts import marked
from turnclock.analyzer.output.views.session_tables import NO_END, NO_RESULT, call_outcome, outcome
from turnclock.analyzer.pipeline.filters import started_at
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
]
MODEL_KINDS = ("request", "failed", "empty", "backoff", "compaction")
STILL_OPEN = (NO_END, NO_RESULT)


@dataclass(slots=True)
class Span:
    thread: int
    kind: Kind
    name: str
    start: int | None
    """Ms from the start of the main thread."""
    length: int | None
    time: str
    line: int | None
    outcome: str = ""
    summary: str = ""
    context: int | None = None
    cached: int | None = None
    chars: int | None = None
    details: tuple[tuple[str, str], ...] = ()
    lane: int = 0
    """Among the thread's model spans, or among its calls."""

    @property
    def interval(self) -> Interval:
        return self.start or 0, (self.start or 0) + (self.length or 0)


def spans_of(report: SessionReport) -> list[Span]:
    """Thread by thread, in the order of the log."""
    spans: list[Span] = []
    origin = started_at(report) or 0
    for index, thread in enumerate(threads(report)):
        own = sorted(_thread(thread, index), key=lambda span: span.line or 0)
        shift = (started_at(thread) or origin) - origin
        for span in own:
            span.start = None if span.start is None else span.start + shift
        for is_model in (True, False):
            group = [s for s in own if s.start is not None and (s.kind in MODEL_KINDS) == is_model]
            for span, lane in zip(group, lanes([s.interval for s in group]), strict=True):
                span.lane = lane
        spans += own
    return spans


def user_waits(report: SessionReport) -> list[Interval]:
    return [(w["startedAtMs"], w["endedAtMs"]) for w in report["waits"] if w["kind"] == "user"]


def _thread(thread: SessionReport, index: int) -> Iterator[Span]:
    for number, request in enumerate(thread["requests"], 1):
        yield _request(request, index, number)
        if pause := request["backoffMs"]:
            began, line = request["endedAtMs"], request["line"]
            yield Span(index, "backoff", "backoff", began, pause, duration(pause), line)
    for call in thread["toolEvents"]:
        yield _call(call, index)
    for compaction in thread["compactions"]:
        yield _span(compaction, index, "compaction", "compaction")


def _span(row: Mapping[str, Any], thread: int, kind: Kind, name: str) -> Span:
    start = row["endedAtMs"] if row["startedAtMs"] is None else row["startedAtMs"]
    time = marked(row["durationMs"], row["precision"])
    span = Span(thread, kind, name, start, row["durationMs"], time, row["line"])
    span.details = (("Precision", row["precision"]),)
    return span


def _request(row: RequestRow, thread: int, number: int) -> Span:
    failed = row["stopReason"] == "error"
    kind: Kind = "failed" if failed else "empty" if row["emptyStop"] else "request"
    span = _span(row, thread, kind, f"request {number}")
    span.outcome, span.context, span.cached = (
        outcome(row),
        row["contextTokens"],
        row["cacheReadTokens"],
    )
    details = (
        ("Model", row["model"]),
        ("Context", span.context and f"{amount(span.context)}, {amount(span.cached)} from cache"),
        ("Output", row["outputTokens"] is not None and f"{amount(row['outputTokens'])} tokens"),
        ("First token", row["firstTokenMs"] is not None and duration(row["firstTokenMs"])),
        ("Error", (row["errorMessage"] or "")[:300]),
    )
    span.details += tuple((label, str(value)) for label, value in details if value)
    return span


def _call(row: ToolEvent, thread: int) -> Span:
    kind: Kind = "toolError" if row["isError"] and row["kind"] != "question" else row["kind"]
    span = _span(row, thread, kind, row["toolName"])
    span.outcome, span.summary = call_outcome(row), row["summary"] or ""
    span.chars = row["outputChars"]
    if span.chars is not None:
        span.details += (("Result", f"{amount(span.chars)} chars"),)
    return span
