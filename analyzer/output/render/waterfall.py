"""A session as terminal rows, one per request and call."""

from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate

from rich.text import Text

from turnclock.analyzer.metrics.intervals import Interval
from turnclock.analyzer.model.report import SessionReport
from turnclock.analyzer.output.render.plain import plain
from turnclock.analyzer.output.render.text import GLYPHS
from turnclock.analyzer.output.views.parts import marked
from turnclock.analyzer.output.views.spans import Span, spans_of, user_waits
from turnclock.analyzer.wording.units import amount, counted, duration

_LOOKS = {
    "request": GLYPHS["modelMs"],
    "failed": ("!", "red"),
    "empty": ("∅", "yellow"),
    "backoff": GLYPHS["retryWaitMs"],
    "compaction": GLYPHS["compactionMs"],
    "tool": GLYPHS["toolsMs"],
    "toolError": (GLYPHS["toolsMs"][0], "red"),
    "subagent": GLYPHS["backgroundMs"],
    "question": GLYPHS["userMs"],
}
_ORDINARY = ("tool use", "stop")
_SHORTEST_WAIT_MS = 1000
FOLLOW_CELL_MS = 1000


def bar_width(width: int) -> int:
    return max(10, min(60, width - 60))


def heading(width: int, scale: str) -> Text:
    return Text(
        f"{'Start':>7} {'Time':>7} {scale:<{bar_width(width)}} {'Context':>7}  Event", "dim"
    )


def waterfall(report: SessionReport, width: int) -> list[Text]:
    """The bars' axis leaves out waits for the user."""
    waits = user_waits(report)
    spans = spans_of(report) + [
        Span(0, "question", "waiting for the user", a, b - a, duration(b - a), None)
        for a, b in waits
        if b - a >= _SHORTEST_WAIT_MS
    ]
    active = _active_time(waits)
    total = max((active(span.interval[1]) for span in spans), default=0) or 1
    cells = bar_width(width)

    def place(span: Span) -> Interval:
        start, end = (round(active(time) * cells / total) for time in span.interval)
        return max(0, min(start, cells - 1)), end

    rows = (row(span, *place(span), width) for span in in_order(spans))
    return [heading(width, "Active time"), *rows]


def in_order(spans: list[Span]) -> list[Span]:
    """By time. A span without one stays behind the span that it follows in the log."""
    times = accumulate(
        (s.start for s in spans), lambda last, t: last if t is None else t, initial=0
    )
    keyed = zip(list(times)[1:], spans, strict=True)
    return [span for _, span in sorted(keyed, key=lambda pair: pair[0] or 0)]


def row(span: Span, first_cell: int, last_cell: int, width: int) -> Text:
    cells, (glyph, colour) = bar_width(width), _LOOKS[span.kind]
    bar = " " * first_cell + glyph * max(1, min(last_cell, cells) - first_cell)
    outcome = "" if span.outcome in _ORDINARY else span.outcome
    event = " ".join(filter(None, (span.name, outcome and f"[{outcome}]", span.summary)))
    line = Text.assemble(
        f"{duration(span.start):>7} {span.time:>7} ",
        (("" if span.length is None else bar).ljust(cells), colour),
        f" {amount(span.context) if span.context else '':>7}  ",
        (f"↳{span.thread} " if span.thread else "", "dim"),
        (plain(event), "red" if colour == "red" else ""),
    )
    # What went wrong matters more than the right margin.
    line.truncate(width + (len(outcome) if span.kind == "failed" else 0), overflow="ellipsis")
    return line


def totals(report: SessionReport) -> Text:
    timing, bounds = report["timing"], report["bounds"]
    parts = (
        f"{duration(timing['wallMs'])} wall",
        f"model {marked(timing['modelMs'], bounds['modelPrecision'])}",
        f"tools {marked(timing['toolWallMs'], bounds['toolWallPrecision'])}",
        timing["requests"] is not None and counted(timing["requests"], "request"),
        timing["failedRequests"] and f"{timing['failedRequests']} failed",
        timing["emptyStops"] and f"{timing['emptyStops']} empty",
        f"peak {amount(timing['peakContextTokens'])}",
    )
    return Text(" · ".join(part for part in parts if isinstance(part, str)), "bold")


def _active_time(waits: list[Interval]) -> Callable[[int], int]:
    starts = [start for start, _ in waits]
    before = list(accumulate((end - start for start, end in waits), initial=0))

    def active(time: int) -> int:
        index = bisect_right(starts, time)
        return time - before[index] + (max(0, waits[index - 1][1] - time) if index else 0)

    return active
