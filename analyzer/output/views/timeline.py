"""The layout of the page's timeline: which lane each event is in, and which waits are folded."""

from collections import defaultdict
from typing import Any

from turnclock.analyzer.metrics.intervals import lanes
from turnclock.analyzer.model.report import SessionReport
from turnclock.analyzer.output.views.document import span_id
from turnclock.analyzer.output.views.events import MODEL_KINDS, Event, events_of, user_waits
from turnclock.analyzer.wording.units import duration

_MOST_LANES_PER_GROUP = 12
_SHORTEST_FOLD_MS = 10_000


def timeline(report: SessionReport) -> dict[str, Any] | None:
    """None if the log has no times."""
    events = sorted((s for s in events_of(report) if s.start is not None), key=lambda s: s.interval)
    wall, active = report["timing"]["wallMs"], report["timing"]["activeMs"] or 0
    if not events or wall is None:
        return None
    rows = _subagent_rows(events)
    places = [
        (rows[s.thread], s.kind not in MODEL_KINDS, min(s.lane, _MOST_LANES_PER_GROUP - 1))
        for s in events
    ]
    order = {place: index for index, place in enumerate(sorted(set(places)))}
    long_wait = max(_SHORTEST_FOLD_MS, active // 200)
    return {
        "start": min(0, events[0].interval[0]),
        "end": max(wall, *(event.interval[1] for event in events)),
        "lanes": [_lane_name(*place) for place in order],
        "folds": [[a, b, duration(b - a)] for a, b in user_waits(report) if b - a >= long_wait],
        "spans": [_entry(event, order[place]) for event, place in zip(events, places, strict=True)],
    }


def _subagent_rows(events: list[Event]) -> dict[int, int]:
    """Subagents that do not overlap share their lanes."""
    times: dict[int, list[int]] = defaultdict(list)
    for event in events:
        if event.thread:
            times[event.thread] += event.interval
    packed = lanes([(min(moments), max(moments)) for moments in times.values()])
    rows = (1 + min(row, _MOST_LANES_PER_GROUP - 1) for row in packed)
    return {0: 0, **dict(zip(times, rows, strict=True))}


def _lane_name(row: int, is_call: bool, lane: int) -> str:
    if lane:
        return ""
    return ("↳ tools" if is_call else "Subagent") if row else "Tools" if is_call else "Requests"


def _entry(event: Event, lane: int) -> dict[str, Any]:
    details = [
        ("Time", event.time),
        ("Start", duration(event.start)),
        ("Outcome", event.outcome),
        ("Call", event.summary),
        *event.details,
        ("Log line", str(event.line or "")),
    ]
    return {
        "lane": lane,
        "start": event.interval[0],
        "end": event.interval[1],
        "kind": event.kind,
        "label": str(event.ref[1]) if event.ref and event.ref[0] == "request" else event.name,
        "title": f"subagent {event.thread}: {event.name}" if event.thread else event.name,
        "id": event.ref and span_id(event.thread, event.ref),
        "context": None if event.thread else event.context,
        "cached": event.cached,
        "details": [pair for pair in details if pair[1]],
    }
