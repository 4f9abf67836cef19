"""The terminal. The bar's parts differ by shape, so it reads without colour."""

import io
import shutil
import textwrap
from collections.abc import Iterator

from msgspec.structs import replace
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.table import Table as Grid
from rich.text import Text

from turnclock.analyzer.output.render.plain import plain, without_commands
from turnclock.analyzer.output.views.document import Bar, Document, Facts, Notes, Table, text_of
from turnclock.analyzer.output.views.parts import MARK_LEGEND, clipped

PIPED_WIDTH = 80
GLYPHS = {
    "modelMs": ("█", "blue"),
    "toolsMs": ("▒", "green"),
    "bothMs": ("▓", "cyan"),
    "retryWaitMs": ("×", "red"),
    "compactionMs": ("▚", "magenta"),
    "hooksMs": ("▞", "bright_magenta"),
    "backgroundMs": ("≡", "yellow"),
    "userMs": ("░", "bright_black"),
    "otherMs": ("·", "bright_black"),
}
_STYLES = {"plain": "", "good": "green", "bad": "red", "warn": "yellow", "dim": "dim"}
_UNLIMITED = 100_000
_LONGEST_CELL = 120
_NARROWEST_TEXT = 10


def screen_width(terminal: bool) -> int:
    return max(40, shutil.get_terminal_size().columns) if terminal else PIPED_WIDTH


def text(document: Document, terminal: bool) -> str:
    width = screen_width(terminal) if terminal or document.wraps else _UNLIMITED
    title, subtitle = plain(document.title), plain(document.subtitle)
    parts: list[RenderableType] = [Text.assemble((title, "bold"), "  ", (subtitle, "dim"))]
    if cell_len(title) + cell_len(subtitle) + 2 > min(width, PIPED_WIDTH):
        parts = [*_wrapped("", title, width, "bold"), *_wrapped("", subtitle, width, "dim")]
    gap = [Text(plain(document.topic))]  # The topic takes the place of the first empty line.
    gap[0].truncate(width, overflow="ellipsis")
    for block in document.filled():
        if drawn := list(_draw(block, width)):
            parts += [*gap, *drawn]
            gap = [] if isinstance(block, Bar) else [Text()]
    body = printed(parts, width, terminal)
    legend = [f"{mark} {meaning}" for mark, meaning in MARK_LEGEND.items() if mark in body]
    return body + (printed([Text("  ".join(legend), "dim")], width, terminal) if legend else "")


def printed(parts: list[RenderableType], width: int, terminal: bool) -> str:
    buffer = io.StringIO()
    console = Console(file=buffer, width=width, force_terminal=terminal, legacy_windows=False)
    if console.no_color:
        console = Console(file=buffer, width=width, color_system=None)
    for part in parts:
        console.print(part, soft_wrap=isinstance(part, Text))
    return without_commands(
        "".join(line.rstrip() + "\n" for line in buffer.getvalue().splitlines())
    )


def _draw(block: object, width: int) -> Iterator[RenderableType]:
    if isinstance(block, Bar):
        yield from _bar(block, min(width, PIPED_WIDTH))
    elif isinstance(block, Facts):
        indent = max(len(label) for label, _ in block.rows) + 2
        for label, value in block.rows:
            yield from _wrapped(label.ljust(indent), value, width, "", "bold")
    elif isinstance(block, Notes):
        yield from _notes(block, width)
    elif isinstance(block, Table):
        yield from _wrapped("", block.title, width, "bold")
        yield grid(_fitted(block, width))


def _wrapped(label: str, body: str, width: int, style: str, label_style: str = "") -> list[Text]:
    """Breaks only at spaces, so that a path stays whole."""
    room = max(20, width - cell_len(label))
    lines = textwrap.wrap(plain(body), room, break_long_words=False, break_on_hyphens=False)
    return [
        Text.assemble((" " * cell_len(label) if index else label, label_style), (line, style))
        for index, line in enumerate(lines)
    ]


def _bar(bar: Bar, width: int) -> Iterator[Text]:
    line = Text.assemble((bar.total, "bold"), "  ")
    room, total = width - len(line), sum(ms for _, ms, _ in bar.parts) or 1
    cells = [ms and max(1, round(room * ms / total)) for _, ms, _ in bar.parts]
    cells[cells.index(max(cells))] += room - sum(cells)
    for (key, _, _), count in zip(bar.parts, cells, strict=True):
        line.append(GLYPHS[key][0] * count, GLYPHS[key][1])
    for index, (key, _, caption) in enumerate(bar.parts):
        if index == 0 or len(line) + len(caption) + 4 > width:
            yield line
            line = Text()
        line.append_text(Text.assemble("  " if line else "", GLYPHS[key], f" {caption}"))
    if bar.aside and len(line) + len(bar.aside) + 2 > width:
        yield line
        line = Text()
    yield line.append(f"{'  ' if line else ''}{bar.aside}" if bar.aside else "", "dim")


def _notes(notes: Notes, width: int) -> Iterator[Text]:
    yield from _wrapped("", notes.title, width, "bold")
    margin = "  " if notes.title else ""
    widest = max(cell_len(plain(note.label)) for note in notes.items)
    for note in notes.items:
        label = margin + (plain(note.label).ljust(widest + 2) if widest else "")
        style = _STYLES[note.tone]
        yield from _wrapped(
            label, note.full_text, width, "" if note.label else style, style or "dim"
        )
        if note.advice:
            yield from _wrapped(" " * len(label) + "→ ", note.advice, width, "dim", "dim")


def _fitted(table: Table, width: int) -> Table:
    """Conversation text is cut to the room that the other columns leave, so each row is one
    line.
    """
    if table.private_column not in table.columns:
        return table
    at = table.columns.index(table.private_column)
    columns = zip(table.columns, *table.rows, strict=True)
    widths = [max(cell_len(plain(text_of(cell))) for cell in column) + 2 for column in columns]
    room = max(_NARROWEST_TEXT, width - sum(widths) + widths[at])
    rows = [[*row[:at], clipped(text_of(row[at]), room), *row[at + 1 :]] for row in table.rows]
    return replace(table, rows=rows)


def grid(table: Table) -> Grid:
    drawn = Grid(box=None, pad_edge=False, header_style="dim")
    for index, name in enumerate(table.columns):
        numeric = table.is_numeric(index)
        drawn.add_column(
            Text(plain(name)),
            justify="right" if numeric else "left",
            no_wrap=numeric,
            overflow="fold",
        )
    for row in table.rows:
        drawn.add_row(*(Text(plain(text_of(cell)[:_LONGEST_CELL])) for cell in row))
    return drawn
