"""Trace TraceEvent JSON for Perfetto.

Slices on one track must not overlap, so each lane is a track.
"""

from collections.abc import Iterator
from typing import Any

import orjson

from turnclock.analyzer.model.report import SessionReport, user_waits
from turnclock.analyzer.output.views.events import MODEL_KINDS, Event, events_of

TraceEvent = dict[str, Any]


def trace(sessions: list[SessionReport]) -> Iterator[bytes]:
    """Each session is a process, and each starts at zero."""
    yield b'{"displayTimeUnit":"ms","traceEvents":['
    separator = b"\n"
    for pid, session in enumerate(sessions, 1):
        for traced in _events(session):
            yield separator + orjson.dumps({"pid": pid, **traced})
            separator = b",\n"
    yield b"\n]}\n"


def _events(session: SessionReport) -> Iterator[TraceEvent]:
    events = [event for event in events_of(session) if event.start is not None]
    tracks = {track: tid for tid, track in enumerate(sorted({_track(s) for s in events}), 2)}
    origin = min([0, *(event.interval[0] for event in events)])
    yield {"ph": "M", "name": "process_name", "args": {"name": session["session"]["path"]}}
    for track, tid in (("user", 1), *((_track_name(*t), tid) for t, tid in tracks.items())):
        yield {"ph": "M", "tid": tid, "name": "thread_name", "args": {"name": track}}
    for start, end in user_waits(session):
        times = {"ts": (start - origin) * 1000, "dur": (end - start) * 1000}
        yield {"ph": "X", "tid": 1, "cat": "user", "name": "waiting for the user", **times}
    for event in sorted(events, key=lambda event: event.interval):
        at = (event.interval[0] - origin) * 1000
        shape = (
            {"ph": "i", "s": "t"}
            if event.length is None
            else {"ph": "X", "dur": event.length * 1000}
        )
        details = {"Outcome": event.outcome, "Call": event.summary, "Line": event.line}
        pairs = (*details.items(), *event.details, ("Error", event.error))
        args = {key: value for key, value in pairs if value}
        yield {
            **shape,
            "ts": at,
            "tid": tracks[_track(event)],
            "cat": event.kind,
            "name": event.name,
            "args": args,
        }
        if event.context and not event.thread:
            yield {"ph": "C", "ts": at, "name": "context", "args": {"tokens": event.context}}


def _track(event: Event) -> tuple[int, bool, int]:
    return event.thread, event.kind not in MODEL_KINDS, event.lane


def _track_name(thread: int, is_call: bool, lane: int) -> str:
    name = f"tools {lane + 1}" if is_call else "requests" + (f" {lane + 1}" if lane else "")
    return f"subagent {thread} {name}" if thread else name
