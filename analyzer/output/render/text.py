"""The terminal. The bar's parts differ by shape, so it reads without colour."""

import io
import os
import re
import shutil
import textwrap
from collections.abc import Iterator
from itertools import zip_longest

from msgspec.structs import replace
from rich.cells import cell_len
from rich.text import Text

from turnclock.analyzer.output.render.plain import plain, without_commands
from turnclock.analyzer.output.views.document import Bar, Document, Facts, Notes, Table, text_of
from turnclock.analyzer.output.views.parts import MARK_LEGEND
from turnclock.analyzer.wording.clip import clipped

USUAL_WIDTH = 100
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
_LONGEST_CELL = 200
_QUOTED = re.compile("`[^`]+`")
_TIE = "\0"  # `plain` leaves none of these in a text.
_WORD = re.compile(r"[^ /\\]*[ /\\]+|[^ /\\]+")
_NARROWEST_TEXT = 10


def screen_width(terminal: bool) -> int:
    """`COLUMNS` sets the width of piped output too."""
    if terminal or os.environ.get("COLUMNS", "").isdecimal():
        return max(40, shutil.get_terminal_size((USUAL_WIDTH, 0)).columns)
    return USUAL_WIDTH


def text(document: Document, terminal: bool) -> str:
    width = screen_width(terminal) if terminal or document.wraps else _UNLIMITED
    return _text(_fitted(document), width, terminal)


def _fitted(document: Document) -> Document:
    """Leaves out the last items that may go, until the document fits its height."""
    if (height := document.height) is None:
        return document
    blocks = document.blocks[:]
    fitted = replace(document, blocks=blocks)

    def is_too_tall() -> bool:
        return _text(fitted, USUAL_WIDTH, False).count("\n") > height

    for index, block in enumerate(blocks):
        while isinstance(block, Notes) and block.may_shrink and block.items[1:] and is_too_tall():
            blocks[index] = block = replace(block, items=block.items[:-1])
    return fitted


def _text(document: Document, width: int, terminal: bool) -> str:
    title, subtitle = plain(document.title), plain(document.subtitle)
    parts: list[Text] = [Text.assemble((title, "bold"), "  ", (subtitle, "dim"))]
    if cell_len(title) + cell_len(subtitle) + 2 > min(width, USUAL_WIDTH):
        parts = [*_wrapped("", title, width, "bold"), *_wrapped("", subtitle, width, "dim")]
    # The topic takes the place of the first empty line.
    gap = [Text(clipped(plain(document.topic), width))]
    gap[0].truncate(width, overflow="ellipsis")
    for block in document.filled():
        if drawn := list(_draw(block, width)):
            parts += [*gap, *drawn]
            gap = [] if isinstance(block, Bar) else [Text()]
    body = printed(parts, width, terminal)
    # Everyone reads ≈ as "about", so it is not worth a line of a short answer.
    marks = [mark for mark in MARK_LEGEND if mark in body and not (document.height and mark == "≈")]
    legend = [f"{mark} {MARK_LEGEND[mark]}" for mark in marks]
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
        yield from _bar(block, min(width, USUAL_WIDTH))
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
    """Breaks only at spaces, so that a path stays whole, and not in what is quoted for typing."""
    room = max(20, width - cell_len(label))
    tied = _QUOTED.sub(lambda m: m[0].replace(" ", _TIE) if len(m[0]) < room else m[0], plain(body))
    wrapped = textwrap.wrap(tied, room, break_long_words=False, break_on_hyphens=False)
    lines = [line.replace(_TIE, " ") for line in wrapped]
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
    rows = [[plain(clipped(text_of(cell), _LONGEST_CELL)) for cell in row] for row in table.rows]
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
    narrowest = {
        index: max(
            [_NARROWEST_TEXT, *(cell_len(w) for row in rows for w in _WORD.findall(row[index]))]
        )
        for index, is_number in enumerate(numeric)
        if not is_number and excess() > 0
    }
    while excess() > 0 and (wide := [i for i, least in narrowest.items() if widths[i] > least]):
        widths[max(wide, key=widths.__getitem__)] -= 1
    for number, row in enumerate(rows):
        for cells in zip_longest(*map(_folded, row, widths), fillvalue=""):
            yield Text("  ".join(map(aligned, cells, widths, numeric)), "" if number else "dim")


def _folded(cell: str, width: int) -> list[str]:
    """Breaks only after a space or a slash, and never inside a name."""
    if cell_len(cell) <= width:
        return [cell]
    lines = [""]
    for word in _WORD.findall(cell):
        if lines[-1] and cell_len(lines[-1] + word.rstrip()) > width:
            lines.append("")
        lines[-1] += word
    return [line.rstrip() for line in lines]


def aligned(cell: str, width: int, is_number: bool) -> str:
    padding = " " * (width - cell_len(cell))
    return padding + cell if is_number else cell + padding
