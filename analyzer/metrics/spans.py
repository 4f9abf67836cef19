"""Finding the one request, call or wait that lies behind a figure."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from itertools import compress, count
from typing import Any, NamedTuple

from turnclock.analyzer.model.links import SpanKind, link, span_id
from turnclock.analyzer.model.report import SessionReport, threads
from turnclock.analyzer.model.table import Rows

LISTS: dict[SpanKind, Any] = {
    "request": "requests",
    "call": "toolEvents",
    "turn": "turns",
    "wait": "waits",
    "compaction": "compactions",
    "backoff": "requests",
}
_PLACE = "place"


class Chosen(NamedTuple):
    """One row of a table that `rows_by_thread` gave, or of a table made from those."""

    rows: Rows
    position: int
    size: float

    def cell(self, name: str) -> Any:
        return self.rows.column(name)[self.position]

    @property
    def link(self) -> str:
        session, thread, kind, number = self.cell(_PLACE)
        return link(session, span_id(thread, (kind, number)))


def link_of(chosen: Chosen | None) -> str | None:
    return chosen.link if chosen else None


def rows_by_thread(session: SessionReport, kind: SpanKind) -> list[Rows]:
    """Each row knows its place in the session, also after it has been joined or regrouped."""

    def placed(index: int, thread: Any) -> Rows:
        rows = Rows.of(thread[LISTS[kind]])
        more: dict[str, Callable[[], list[Any]]] = {
            _PLACE: lambda: [(session, index, kind, n) for n in range(1, len(rows) + 1)]
        }
        if kind == "wait":
            more["durationMs"] = lambda: [b - a for a, b in rows.zipped("startedAtMs", "endedAtMs")]
        if kind == "call":
            more["isWork"] = lambda: [own != "question" for own in rows.column("kind")]
        return rows.with_columns(**more)

    return [placed(*numbered) for numbered in enumerate(threads(session))]


def rows_of(sessions: Iterable[SessionReport], kind: SpanKind) -> Rows:
    return Rows.joined([own for session in sessions for own in rows_by_thread(session, kind)])


def largest(rows: Rows, size: str, **only: object) -> Chosen | None:
    """Among the rows that have the values in `only`. Without any, a size must be known."""
    sizes = rows.column(size)
    if only:
        wanted = tuple(only.values())
        places = compress(count(), map(wanted.__eq__, rows.zipped(*only)))
        best = max(places, key=lambda place: sizes[place] or 0, default=None)
    else:
        most = max(filter(None, sizes), default=0)
        best = sizes.index(most) if most in sizes else None
    return None if best is None else Chosen(rows, best, sizes[best] or 0)


def nearest(rows: Rows, size: str, value: float) -> Chosen:
    """The row that a median or a percentile of a column stands for."""
    sizes = rows.column(size)
    ordered = sorted([own for own in sizes if own is not None])
    above = bisect_left(ordered, value)
    best = min(ordered[max(0, above - 1) : above + 1], key=lambda own: abs(own - value))
    return Chosen(rows, sizes.index(best), best)
