"""The parts of a document. Every string is plain text, which a renderer escapes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from turnclock.analyzer.model.extras import SpanRef
from turnclock.analyzer.model.report import SessionReport

Tone = Literal["plain", "good", "bad", "warn", "dim"]


@dataclass(slots=True)
class Bar:
    """Shares of a total. A part is a key of `PHASES`, its ms and its caption."""

    total: str
    parts: list[tuple[str, int, str]]


@dataclass(slots=True)
class Facts:
    rows: list[tuple[str, str]]


@dataclass(slots=True)
class Note:
    text: str
    tone: Tone = "plain"
    label: str = ""
    advice: str = ""
    targets: Sequence[str] = ()
    """The spans on the timeline that it is about, by `span_id`. A click goes to the first."""
    private_text: str = ""
    """Conversation text that goes before `text`, except in what gets posted in public."""

    @property
    def full_text(self) -> str:
        return " · ".join(filter(None, (self.private_text, self.text)))


@dataclass(slots=True)
class Notes:
    title: str
    items: list[Note]
    private: bool = False
    """Holds conversation text, so it stays out of what gets posted in public."""


@dataclass(slots=True)
class Cell:
    text: str
    order: float | None = None
    """The number by which the cell is sorted. A column of cells is aligned right."""


@dataclass(slots=True)
class Table:
    title: str
    columns: list[str]
    rows: list[list[str | Cell]]
    private_column: str | None = None

    def is_numeric(self, index: int) -> bool:
        return any(isinstance(row[index], Cell) for row in self.rows)


@dataclass(slots=True)
class Dots:
    """Every run as a dot beside its median. Only the page draws it."""

    title: str
    series: list[tuple[str, list[tuple[float, str]], tuple[float, str]]]
    """A name, its runs and their median. Each point is a value and its caption."""


@dataclass(slots=True)
class Timeline:
    """Only the page draws it."""

    session: SessionReport


Block = Bar | Facts | Notes | Table | Dots | Timeline


@dataclass(slots=True)
class Document:
    title: str
    subtitle: str = ""
    blocks: list[Block] = field(default_factory=list)
    wraps: bool = True
    """If false, piped output keeps each line whole, which suits CI logs."""
    topic: str = ""
    """What the session was about. It is conversation text, so it is not posted in public."""

    def filled(self) -> list[Block]:
        return [
            block
            for block in self.blocks
            if not (isinstance(block, Notes) and not block.items)
            and not (isinstance(block, Table | Facts) and not block.rows)
        ]


def span_id(thread: int, ref: SpanRef) -> str:
    """Names a request or call on a page. `thread` is an index into `report.threads`."""
    return f"{thread}-{ref[0]}-{ref[1]}"


def text_of(cell: str | Cell) -> str:
    return cell if isinstance(cell, str) else cell.text
