"""The terminal. The bar's parts differ by shape, so it reads without colour."""

import io
import os
import shutil
import textwrap
from collections.abc import Iterator
from itertools import zip_longest

from rich.cells import cell_len, chop_cells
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
    parts: list[Text] = [Text.assemble((title, "bold"), "  ", (subtitle, "dim"))]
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


def printed(lines: list[Text], width: int, terminal: bool) -> str:
    if terminal and not os.environ.get("NO_COLOR"):
        from rich.console import Console

        buffer = io.StringIO()
        console = Console(file=buffer, width=width, force_terminal=True, legacy_windows=False)
        console.print(Text("\n").join(lines), soft_wrap=True)
        written = buffer.getvalue().splitlines()
    else:
        written = [line.plain for line in lines]
    return without_commands("".join(line.rstrip() + "\n" for line in written))


def _draw(block: object, width: int) -> Iterator[Text]:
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
        yield from grid(block, width)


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


def grid(table: Table, width: int) -> Iterator[Text]:
    """In a table that is too wide, conversation text is cut and other text goes on further lines.

    rich's own tables take a second for a thousand rows.
    """
    rows = [[plain(text_of(cell)[:_LONGEST_CELL]) for cell in row] for row in table.rows]
    rows.insert(0, list(map(plain, table.columns)))
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    numeric = [table.is_numeric(index) for index in range(len(widths))]

    def excess() -> int:
        return sum(widths) + 2 * (len(widths) - 1) - width

    if table.private_column in table.columns:
        at = table.columns.index(table.private_column)
        widths[at] = min(widths[at], max(_NARROWEST_TEXT, widths[at] - excess()))
        for row in rows:
            row[at] = clipped(row[at], widths[at])
    textual = [index for index, is_number in enumerate(numeric) if not is_number]
    while excess() > 0 and textual:
        widest = max(textual, key=widths.__getitem__)
        if widths[widest] <= _NARROWEST_TEXT:
            break
        widths[widest] -= 1
    for number, row in enumerate(rows):
        for cells in zip_longest(*map(_folded, row, widths), fillvalue=""):
            yield Text("  ".join(map(_aligned, cells, widths, numeric)), "" if number else "dim")


def _folded(cell: str, width: int) -> list[str]:
    """Breaks at spaces, and inside a word only if that alone is too long."""
    if cell_len(cell) <= width:
        return [cell]
    lines = textwrap.wrap(cell, width, break_long_words=False, break_on_hyphens=False)
    return [part for line in lines for part in chop_cells(line, width)]


def _aligned(cell: str, width: int, is_number: bool) -> str:
    padding = " " * (width - cell_len(cell))
    return padding + cell if is_number else cell + padding
