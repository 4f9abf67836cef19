"""The requests, calls and turns that add to a figure, so that a verdict can name the worst."""

from collections.abc import Callable, Iterable
from itertools import compress, count, repeat
from operator import attrgetter
from typing import Any, Literal

from msgspec import Struct

from turnclock.analyzer.metrics.spans import LISTS
from turnclock.analyzer.model.links import link, span_id
from turnclock.analyzer.model.report import SessionReport, threads
from turnclock.analyzer.model.table import Rows, column

Kind = Literal["request", "call", "turn"]


class _ThreadList(Struct):
    """One of the lists of one thread."""

    session: SessionReport
    index: int
    """The thread's place in `threads(session)`."""
    kind: Kind

    def cell(self, number: int, name: str) -> Any:
        thread: Any = threads(self.session)[self.index]
        return column(thread[LISTS[self.kind]], name)[number - 1]


class Item(Struct, gc=False):
    rows: _ThreadList
    number: int
    size: float | None
    precision: str | None = None
    at_least: int | None = None
    at_most: int | None = None

    @property
    def is_sure(self) -> bool:
        return self.precision != "upperBound"

    @property
    def least(self) -> float:
        return (self.size or 0) * self.is_sure if self.at_least is None else self.at_least

    @property
    def most(self) -> float:
        return self.size or 0 if self.at_most is None else self.at_most

    @property
    def name(self) -> str:
        if self.rows.kind == "call":
            return f"a call to {self.rows.cell(self.number, 'toolName')}"
        return f"{'subagent ' if self.rows.index else ''}{self.rows.kind} {self.number}"

    @property
    def path(self) -> str:
        return threads(self.rows.session)[self.rows.index]["session"]["path"]

    @property
    def line(self) -> int:
        return int(self.rows.cell(self.number, "line"))

    @property
    def link(self) -> str:
        return link(self.rows.session, span_id(self.rows.index, (self.rows.kind, self.number)))


def items_of(
    session: SessionReport,
    kind: Kind,
    size: str | None,
    with_subagents: bool,
    /,
    **only: Callable[[Any], object],
) -> list[Item]:
    """`size` names the column that measures an item. `only` has a test for some other columns."""
    items: list[Item] = []
    thread: Any
    for index, thread in enumerate(threads(session) if with_subagents else [session]):
        table = Rows.of(thread[LISTS[kind]])
        columns = [table.column(size) if size else [None] * len(table)]
        if size == "durationMs" and kind != "turn":
            columns.append(table.column("precision"))
            columns += map(table.column, ("atLeastMs", "atMostMs") if kind == "call" else ())
        own: Iterable[Item] = map(
            Item, repeat(_ThreadList(session, index, kind)), count(1), *columns
        )
        if only:
            tests = (map(test, table.column(name)) for name, test in only.items())
            own = compress(own, map(all, zip(*tests, strict=True)))
        items += own
    return items


def is_no_question(kind: str) -> bool:
    return kind != "question"


def worst(items: Iterable[Item]) -> Item | None:
    """The largest item. One that is only an upper bound comes after all others."""
    sized = [item for item in items if item.size is not None]
    sure = [item for item in sized if item.precision != "upperBound"]
    return max(sure or sized, key=attrgetter("size"), default=None)
