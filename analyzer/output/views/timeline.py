"""The layout of the page's timeline: which lane each span is in, and which waits are folded."""

from collections import defaultdict
from typing import Any

from turnclock.analyzer.metrics.intervals import lanes
from turnclock.analyzer.model.report import SessionReport
from turnclock.analyzer.output.views.spans import MODEL_KINDS, Span, spans_of, user_waits
from turnclock.analyzer.wording.units import duration

_MOST_LANES_PER_GROUP = 12
_SHORTEST_FOLD_MS = 10_000


def timeline(report: SessionReport) -> dict[str, Any] | None:
    """None if the log has no times."""
    spans = sorted((s for s in spans_of(report) if s.start is not None), key=lambda s: s.interval)
    wall, active = report["timing"]["wallMs"], report["timing"]["activeMs"] or 0
    if not spans or wall is None:
        return None
    rows = _subagent_rows(spans)
    places = [
        (rows[s.thread], s.kind not in MODEL_KINDS, min(s.lane, _MOST_LANES_PER_GROUP - 1))
        for s in spans
    ]
    order = {place: index for index, place in enumerate(sorted(set(places)))}
    long_wait = max(_SHORTEST_FOLD_MS, active // 200)
    return {
        "start": min(0, spans[0].interval[0]),
        "end": max(wall, *(span.interval[1] for span in spans)),
        "lanes": [_lane_name(*place) for place in order],
        "folds": [[a, b, duration(b - a)] for a, b in user_waits(report) if b - a >= long_wait],
        "spans": [_entry(span, order[place]) for span, place in zip(spans, places, strict=True)],
    }


def _subagent_rows(spans: list[Span]) -> dict[int, int]:
    """Subagents that do not overlap share their lanes."""
    times: dict[int, list[int]] = defaultdict(list)
    for span in spans:
        if span.thread:
            times[span.thread] += span.interval
    packed = lanes([(min(moments), max(moments)) for moments in times.values()])
    rows = (1 + min(row, _MOST_LANES_PER_GROUP - 1) for row in packed)
    return {0: 0, **dict(zip(times, rows, strict=True))}


def _lane_name(row: int, is_call: bool, lane: int) -> str:
    if lane:
        return ""
    return ("↳ tools" if is_call else "Subagent") if row else "Tools" if is_call else "Requests"


def _entry(span: Span, lane: int) -> dict[str, Any]:
    details = [
        ("Time", span.time),
        ("Start", duration(span.start)),
        ("Outcome", span.outcome),
        ("Call", span.summary),
        *span.details,
        ("Log line", str(span.line or "")),
    ]
    return {
        "lane": lane,
        "start": span.interval[0],
        "end": span.interval[1],
        "kind": span.kind,
        "isCall": span.kind not in MODEL_KINDS,
        "label": span.name.removeprefix("request "),
        "title": f"subagent {span.thread}: {span.name}" if span.thread else span.name,
        "thread": span.thread,
        "line": span.line,
        "context": None if span.thread else span.context,
        "cached": span.cached,
        "chars": span.chars,
        "details": [pair for pair in details if pair[1]],
    }
