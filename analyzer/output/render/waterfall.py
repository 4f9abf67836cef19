"""A session as terminal rows, one per request and call."""

from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate

from rich.cells import cell_len
from rich.text import Text

from turnclock.analyzer.metrics.changes import Changes
from turnclock.analyzer.model.report import Bounds, SessionReport, Timing, user_waits
from turnclock.analyzer.model.session import Interval
from turnclock.analyzer.output.render.plain import plain
from turnclock.analyzer.output.render.text import GLYPHS
from turnclock.analyzer.output.views.events import (
    MODEL_KINDS,
    SHORTEST_WAIT_MS,
    STILL_OPEN,
    Event,
    events_at,
    events_in,
    events_of,
)
from turnclock.analyzer.output.views.parts import marked
from turnclock.analyzer.wording.clip import clipped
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
_FOLLOW_CELL_MS = 1000
_AROUND = 8
_SHORTEST_SUMMARY = 4


def bar_width(width: int) -> int:
    return max(10, min(60, width - 60))


def heading(width: int, scale: str) -> Text:
    return Text(
        f"{'Start':>7} {'Time':>7} {scale:<{bar_width(width)}} {'Context':>7}  Event", "dim"
    )


def waterfall(report: SessionReport, width: int, at: tuple[int, int] | None = None) -> list[Text]:
    """The bars' axis leaves out waits for the user.

    `at` is the index of a thread and a line of its log, and gives only the rows around that line.
    """
    waits = user_waits(report)
    events = events_of(report) + [
        Event(0, "question", "waiting for the user", a, b - a, duration(b - a), None, ("wait", n))
        for n, (a, b) in enumerate(waits, 1)
        if b - a >= SHORTEST_WAIT_MS
    ]
    active = _active_time(waits)
    total = max((active(event.interval[1]) for event in events), default=0) or 1
    cells = bar_width(width)

    def place(event: Event) -> Interval:
        start, end = (round(active(time) * cells / total) for time in event.interval)
        return max(0, min(start, cells - 1)), end

    shown = _in_order(events)
    if at and (here := events_at(report, shown, *at)):
        for event in here:
            event.name = f"▶ {event.name}"
        shown = shown[max(0, shown.index(here[0]) - _AROUND) : shown.index(here[-1]) + _AROUND + 1]
    rows = (_row(event, *place(event), width) for event in shown)
    return [heading(width, "Active time"), *rows]


class GrowingWaterfall:
    """Rows for events as they end. One that later records change is shown again, marked."""

    def __init__(self) -> None:
        self._shown: dict[object, str] = {}
        self._open: dict[object, Event] = {}

    def open_rows(self) -> list[Text]:
        """The calls of the main thread's last request that have no result so far."""
        calls = self._open.values()
        return [Text(plain(f"Open call: {call.name} {call.summary or ''}")) for call in calls]

    def rows(self, changes: Changes, width: int) -> list[Text]:
        rows = []
        for event in _in_order(
            [event for thread in changes.threads for event in events_in(thread)]
        ):
            key = event.thread, event.ref
            state = event.time + event.outcome
            self._open.pop(key, None)
            if not event.thread and event.kind in MODEL_KINDS:
                self._open.clear()
            elif not event.thread and event.outcome in STILL_OPEN:
                self._open[key] = event
            if event.outcome not in STILL_OPEN and self._shown.get(key) != state:
                event.name = f"↻ {event.name}" if key in self._shown else event.name
                rows.append(_row(event, 0, (event.length or 0) // _FOLLOW_CELL_MS, width))
                self._shown[key] = state
        return rows


def _in_order(events: list[Event]) -> list[Event]:
    """Sorts by time. An event without a time stays behind the one that it follows in the log."""
    times = accumulate(
        (s.start for s in events), lambda last, t: last if t is None else t, initial=0
    )
    keyed = zip(list(times)[1:], events, strict=True)
    return [event for _, event in sorted(keyed, key=lambda pair: pair[0] or 0)]


def _row(event: Event, first_cell: int, last_cell: int, width: int) -> Text:
    cells, (glyph, colour) = bar_width(width), _LOOKS[event.kind]
    bar = " " * first_cell + glyph * max(1, min(last_cell, cells) - first_cell)
    outcome = "" if event.outcome in _ORDINARY else event.outcome
    style = "red" if colour == "red" else ""
    line = Text.assemble(
        f"{duration(event.start):>7} {event.time:>7} ",
        (("" if event.length is None else bar).ljust(cells), colour),
        f" {amount(event.context) if event.context else '':>7}  ",
        (f"↳{event.thread} " if event.thread else "", "dim"),
        (plain(f"{event.name} [{outcome}]" if outcome else event.name), style),
    )
    # The name and what went wrong matter more than the right margin, so only the summary is cut.
    if event.summary and (room := width - line.cell_len - 1) >= _SHORTEST_SUMMARY:
        # Wide characters take two cells each, so fewer of them fit.
        cuts = (clipped(plain(event.summary), most) for most in range(room, 0, -1))
        line.append(" " + next(cut for cut in cuts if cell_len(cut) <= room), style)
    return line


def totals(timing: Timing, bounds: Bounds) -> Text:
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
