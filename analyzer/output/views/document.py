"""The parts of a document. Every string is plain text, which a renderer escapes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from turnclock.analyzer.model.report import SessionReport
from turnclock.analyzer.verdicts.shapes import Status

Tone = Literal["plain", "good", "bad", "warn", "dim"]


class Lead(NamedTuple):
    """A link whose text says what it opens."""

    text: str
    link: str


class Bar(Struct):
    """Shares of a total. A part is a key of `PHASES`, its ms and its caption."""

    total: str
    parts: list[tuple[str, int, str]]
    aside: str = ""
    """The wait for the user, which is no part of the total."""
    links: Mapping[str, str] = {}


class Facts(Struct):
    rows: list[tuple[str, str]]
    leads: Mapping[str, Sequence[Lead]] = {}
    """The links that follow a row on a page, by its label."""


class Note(Struct):
    text: str
    tone: Tone = "plain"
    label: str = ""
    advice: str = ""
    private_text: str = ""
    """Conversation text that goes before `text`, except in what gets posted in public."""
    heading: str = ""
    """A page puts it before the text."""
    detail: str = ""
    """A page puts it below the text, and keeps its layout."""
    leads: Sequence[Lead] = ()
    """The links that follow it on a page."""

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
    is_text: bool = False
    """It is a cell only for its link, so it is aligned and sorted as text."""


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
        cells = (row[index] for row in self.rows)
        return any(isinstance(cell, Cell) and not cell.is_text for cell in cells)


class Point(NamedTuple):
    value: float
    caption: str
    link: str | None = None


class Dots(Struct):
    """Every run as a dot beside its median. Only the page draws it."""

    title: str
    series: list[tuple[str, list[Point], Point]]
    """A name, its runs and their median."""


class Period(NamedTuple):
    """A day, a week or a month on a chart. `left` and `width` are shares of the axis."""

    first_day: str
    last_day: str
    left: float
    width: float


class Mark(NamedTuple):
    """A point on a chart, or the part of a bar from `base` up to its value."""

    period: Period
    point: Point
    base: float = 0


class Chart(Struct):
    title: str
    ticks: list[Point]
    """The labels of the vertical axis, from zero to its top."""
    series: dict[str, list[Mark]]
    """They go by the name of a model, or by a key of `PHASES`."""
    has_bars: bool = False


class Trends(Struct):
    """Only the page draws it."""

    title: str
    periods: list[Period]
    dates: list[Point]
    """The labels of the horizontal axis, at shares of its length."""
    models: dict[str, int]
    """Each model has a number, which decides its colour and shape."""
    charts: list[Chart]
    versions: dict[Period, str]
    """The versions of agents that were first used in a period."""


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


class Verbatim(Struct):
    """Lines that keep their layout, such as a diff. Only the page draws it."""

    title: str
    text: str
    remark: str = ""


class Choices(Struct):
    """The controls that narrow a history. Only the page of `view` draws it."""

    agents: list[str]
    projects: list[str]
    models: list[str]


class Folded(Struct):
    """Blocks that the reader must open. Only the page draws it."""

    title: str
    blocks: "list[Block]"


class Later(Struct):
    """Blocks that take long to work out. `view` sends them after the rest of the page."""

    blocks: "Callable[[], list[Block]]"


class Linked(Struct):
    """A document that a page's links may lead to. It is made only if the page has room for it."""

    key: str
    load: Callable[[], "Document"]
    session: SessionReport | None = None
    """The session that it shows, if it shows one."""


Block = (
    Bar
    | Facts
    | Notes
    | Table
    | Dots
    | Trends
    | Tracks
    | Timeline
    | Verbatim
    | Choices
    | Folded
    | Later
)


class Document(Struct):
    title: str
    subtitle: str = ""
    blocks: list[Block] = []
    wraps: bool = True
    """If false, piped output keeps each line whole, which suits CI logs."""
    topic: str = ""
    """What the session was about. It is conversation text, so it is not posted in public."""
    linked: list[Linked] = []
    opens_at: str = ""
    """A link that the page follows when it is opened."""
    height: int | None = None
    """The most lines that it may take as text, on a screen of the usual width."""
    status: Status | None = None
    """The verdict that the title states."""

    def filled(self) -> list[Block]:
        return filled(self.blocks)


def filled(blocks: list[Block]) -> list[Block]:
    return [
        block
        for block in blocks
        if not (isinstance(block, Notes) and not block.items)
        and not (isinstance(block, Table | Facts) and not block.rows)
        and not (isinstance(block, Folded) and not filled(block.blocks))
    ]


def text_of(cell: str | Cell) -> str:
    return cell if isinstance(cell, str) else cell.text
