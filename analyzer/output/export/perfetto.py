"""Trace Event JSON for Perfetto. Slices on one track must not overlap, so each lane is a track."""

from collections.abc import Iterator
from typing import Any

import orjson

from turnclock.analyzer.model.report import SessionReport
from turnclock.analyzer.output.views.spans import MODEL_KINDS, Span, spans_of, user_waits

Event = dict[str, Any]


def trace(sessions: list[SessionReport]) -> Iterator[bytes]:
    """Each session is a process, and each starts at zero."""
    yield b'{"displayTimeUnit":"ms","traceEvents":['
    separator = b"\n"
    for pid, session in enumerate(sessions, 1):
        for event in _events(session):
            yield separator + orjson.dumps({"pid": pid, **event})
            separator = b",\n"
    yield b"\n]}\n"


def _events(session: SessionReport) -> Iterator[Event]:
    spans = [span for span in spans_of(session) if span.start is not None]
    tracks = {track: tid for tid, track in enumerate(sorted({_track(s) for s in spans}), 2)}
    origin = min([0, *(span.interval[0] for span in spans)])
    yield {"ph": "M", "name": "process_name", "args": {"name": session["session"]["path"]}}
    for track, tid in (("user", 1), *((_track_name(*t), tid) for t, tid in tracks.items())):
        yield {"ph": "M", "tid": tid, "name": "thread_name", "args": {"name": track}}
    for start, end in user_waits(session):
        times = {"ts": (start - origin) * 1000, "dur": (end - start) * 1000}
        yield {"ph": "X", "tid": 1, "cat": "user", "name": "waiting for the user", **times}
    for span in sorted(spans, key=lambda span: span.interval):
        at = (span.interval[0] - origin) * 1000
        shape = (
            {"ph": "i", "s": "t"} if span.length is None else {"ph": "X", "dur": span.length * 1000}
        )
        details = {"Outcome": span.outcome, "Call": span.summary, "Line": span.line}
        args = {key: value for key, value in (*details.items(), *span.details) if value}
        yield {
            **shape,
            "ts": at,
            "tid": tracks[_track(span)],
            "cat": span.kind,
            "name": span.name,
            "args": args,
        }
        if span.context and not span.thread:
            yield {"ph": "C", "ts": at, "name": "context", "args": {"tokens": span.context}}


def _track(span: Span) -> tuple[int, bool, int]:
    return span.thread, span.kind not in MODEL_KINDS, span.lane


def _track_name(thread: int, is_call: bool, lane: int) -> str:
    name = f"tools {lane + 1}" if is_call else "requests" + (f" {lane + 1}" if lane else "")
    return f"subagent {thread} {name}" if thread else name
