"""The parts of a document. Every string is plain text, which a renderer escapes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from turnclock.analyzer.model.report import SessionReport

Tone = Literal["plain", "good", "bad", "warn", "dim"]


class Bar(Struct):
    """Shares of a total. A part is a key of `PHASES`, its ms and its caption."""

    total: str
    parts: list[tuple[str, int, str]]
    aside: str = ""
    """The wait for the user, which is no part of the total."""
    links: Mapping[str, str] = {}


class Facts(Struct):
    rows: list[tuple[str, str]]
    links: Mapping[str, str] = {}
    """Where each label leads on a page."""


class Note(Struct):
    text: str
    tone: Tone = "plain"
    label: str = ""
    advice: str = ""
    link: str | None = None
    private_text: str = ""
    """Conversation text that goes before `text`, except in what gets posted in public."""

    @property
    def full_text(self) -> str:
        return " · ".join(filter(None, (self.private_text, self.text)))


class Notes(Struct):
    title: str
    items: list[Note]
    private: bool = False
    """Holds conversation text, so it stays out of what gets posted in public."""
    may_shrink: bool = False
    """Its last items may be left out, to keep the document to its height."""


class Cell(Struct):
    text: str
    order: float | None = None
    """The number by which the cell is sorted. A column of cells is aligned right."""
    link: str | None = None


class Table(Struct):
    title: str
    columns: list[str]
    rows: list[list[str | Cell]]
    private_column: str | None = None
    links: Sequence[str | None] = ()
    """Where each row leads on a page."""
    is_list: bool = False
    """It lists sessions or runs, so a page keeps it open however long it is."""

    def is_numeric(self, index: int) -> bool:
        return any(isinstance(row[index], Cell) for row in self.rows)


class Point(NamedTuple):
    value: float
    caption: str
    link: str | None = None


class Dots(Struct):
    """Every run as a dot beside its median. Only the page draws it."""

    title: str
    series: list[tuple[str, list[Point], Point]]
    """A name, its runs and their median."""


class Chart(Struct):
    title: str
    top: Point
    series: list[list[Point | None]]
    """For each model, a point for each period."""


class Trends(Struct):
    """Only the page draws it."""

    title: str
    periods: list[str]
    models: list[str]
    charts: list[Chart]
    changes: dict[int, str]
    """The versions of agents that were first used in a period, by that period's index."""


class Stretch(NamedTuple):
    """A step on a track."""

    start_ms: int
    ms: int
    model_share: float
    mark: str
    """How it differs from the other run."""
    name: str
    caption: str
    link: str


class Tracks(Struct):
    """Two runs on one scale of active time. Only the page draws it."""

    title: str
    runs: list[tuple[str, list[Stretch]]]
    partners: list[tuple[Stretch, Stretch]]
    end_ms: int
    end: str


class Timeline(Struct):
    """Only the page draws it."""

    session: SessionReport


class Linked(Struct):
    """A session that a page's links may lead to. It is read only if the page has room for it."""

    session: SessionReport
    load: Callable[[], "Document"]


Block = Bar | Facts | Notes | Table | Dots | Trends | Tracks | Timeline


class Document(Struct):
    title: str
    subtitle: str = ""
    blocks: list[Block] = []
    wraps: bool = True
    """If false, piped output keeps each line whole, which suits CI logs."""
    topic: str = ""
    """What the session was about. It is conversation text, so it is not posted in public."""
    sessions: list[Linked] = []
    opens_at: str = ""
    """A link that the page follows when it is opened."""
    height: int | None = None
    """The most lines that it may take as text, on a screen of the usual width."""

    def filled(self) -> list[Block]:
        return [
            block
            for block in self.blocks
            if not (isinstance(block, Notes) and not block.items)
            and not (isinstance(block, Table | Facts) and not block.rows)
        ]


def text_of(cell: str | Cell) -> str:
    return cell if isinstance(cell, str) else cell.text
