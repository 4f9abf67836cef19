"""The running agents as rows of a terminal, one line each."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text

from turnclock.analyzer.model.report import shortened
from turnclock.analyzer.model.running import RunningAgent, State
from turnclock.analyzer.output.render.plain import plain
from turnclock.analyzer.output.render.waterfall import heading
from turnclock.analyzer.wording.clip import clipped
from turnclock.analyzer.wording.states import in_words, ticking
from turnclock.analyzer.wording.units import amount, counted, dollars, duration

_STYLES: dict[State, str] = {
    "approval": "bold yellow",
    "user": "yellow",
    "retrying": "red",
    "ended": "dim",
    "unknown": "magenta",
}
_SLOW_MARK = "!"
_CHOSEN = "> "
_FRAME_LINES = 5
_WATCHING = "Start one in another terminal, and it will appear here."


class _Column(NamedTuple):
    heading: str
    text: Callable[[RunningAgent], str]
    is_number: bool = False
    narrowest: int | None = None
    """The width down to which it may be cut. Without one it is never cut."""
    widest: int = 200


def _doing(row: RunningAgent) -> str:
    """What matters most comes first, because a narrow screen cuts the end."""
    attempt = f"#{row['attempt']}" if row["attempt"] else ""
    below = f"+{counted(row['subagents'], 'subagent')}" if row["subagents"] else ""
    if row["state"] == "subagents" and below:
        return f"{row['subagents']} running"
    return " ".join(filter(None, (attempt, row["doing"], below)))


def _usual(row: RunningAgent) -> str:
    if row["usualMs"] is None:
        return ""
    return f"{_SLOW_MARK if row['slow'] else ''}{duration(row['usualMs'])}"


def _cost(usd: float | None) -> str:
    return dollars(usd) if usd is None else "<$0.01" if 0 < usd < 0.005 else f"${usd:,.2f}"


def _project(row: RunningAgent) -> str:
    return re.split(r"[/\\]", (row["cwd"] or "").rstrip("/\\"))[-1]


_COLUMNS = (
    _Column("State", lambda row: row["state"]),
    _Column("For", lambda row: ticking(row["stateForMs"]), is_number=True),
    _Column("Usual", _usual, is_number=True),
    _Column("Doing", _doing, narrowest=14, widest=40),
    _Column("Agent", lambda row: row["format"].partition("-")[0]),
    _Column("Project", _project, narrowest=8, widest=24),
    _Column("Ctx", lambda row: amount(row["contextTokens"]), is_number=True),
    _Column("Cost", lambda row: _cost(row["costUsd"]), is_number=True),
    _Column("Title", lambda row: row["title"] or ("" if row["path"] else "(no log yet)"), False, 8),
)


def headline(rows: Sequence[RunningAgent]) -> Text:
    alive = [row for row in rows if row["state"] != "ended"]
    waiting = sum(row["state"] in ("approval", "user") for row in alive)
    slow = sum(bool(row["slow"]) for row in alive)
    parts = (
        counted(len(alive), "agent") if alive else "No agent is running.",
        f"{waiting} waiting for you" if waiting else "",
        f"{slow} slower than usual ({_SLOW_MARK})" if slow else "",
    )
    return Text(" · ".join(filter(None, parts)), "bold")


def state_line(row: RunningAgent) -> Text:
    style = "bold red" if row["slow"] else _STYLES.get(row["state"], "")
    return Text(plain(f"Now: {in_words(row)}"), style)


def list_screen(
    rows: Sequence[RunningAgent], chosen: int, is_reading: bool, width: int, height: int
) -> list[Text]:
    """`is_reading` says that the usual times are still being worked out."""
    headings, *lines = table(rows, width - len(_CHOSEN))
    lines = [Text.assemble(_CHOSEN if at == chosen else "  ", own) for at, own in enumerate(lines)]
    room = max(1, height - _FRAME_LINES)
    first = max(0, chosen + 1 - room)
    more = f"{len(lines[first + room :])} more below · " if lines[first + room :] else ""
    reading = " · reading your history for the usual times" if is_reading else ""
    body = (
        [Text.assemble("  ", headings), *lines[first : first + room]] if rows else [Text(_WATCHING)]
    )
    keys = Text(f"{more}↑↓ choose · Enter latest steps · q quit{reading}", "dim")
    return _cut([headline(rows), Text(), *body, Text(), keys], width, height)


def steps_screen(
    row: RunningAgent, steps: list[Text], totals: Text, width: int, height: int
) -> list[Text]:
    names = (row["title"], _project(row), row["format"], shortened(row["id"] or ""))
    above = [Text(plain(" · ".join(filter(None, names))), "bold"), heading(width, "1 cell = 1s")]
    below = [totals, state_line(row), Text("Esc back · q quit", "dim")]
    room = max(1, height - len(above) - len(below))
    return _cut([*above, *steps[-room:], *below], width, height)


def _cut(lines: list[Text], width: int, height: int) -> list[Text]:
    copies = [line.copy() for line in lines[:height]]
    for line in copies:
        line.truncate(width, overflow="ellipsis")
    return copies


def table(rows: Sequence[RunningAgent], width: int) -> list[Text]:
    """The line of headings, and a line for each row."""
    cells = [[plain(column.text(row)) for column in _COLUMNS] for row in rows]
    cells.insert(0, [column.heading for column in _COLUMNS])
    widths, gap = _fitted(cells, width)
    lines = []
    for row, own in zip([None, *rows], cells, strict=True):
        line = Text(style="dim" if row is None or row["state"] == "ended" else "")
        for column, cell, room in zip(_COLUMNS, own, widths, strict=True):
            text = Text(clipped(cell, room) if column.heading == "Title" else cell)
            text.truncate(room, overflow="ellipsis")
            text.align("right" if column.is_number else "left", room)
            line.append(text.plain + " " * gap, _style(column, row) if row else "")
        line.rstrip()
        line.truncate(width)
        lines.append(line)
    return lines


def _style(column: _Column, row: RunningAgent) -> str:
    if column.heading in ("For", "Usual") and row["slow"]:
        return "bold red"
    return _STYLES.get(row["state"], "") if column.heading == "State" else ""


def _fitted(cells: list[list[str]], width: int) -> tuple[list[int], int]:
    """The widths of the columns, and the gap between them. The widest text gives way first."""
    pairs = zip(_COLUMNS, zip(*cells, strict=True), strict=True)
    widths = [min(column.widest, max(map(cell_len, own))) for column, own in pairs]
    gap = 2 if width >= 100 else 1

    def slack(index: int) -> int:
        return widths[index] - (_COLUMNS[index].narrowest or widths[index])

    for _ in range(sum(widths) + gap * (len(widths) - 1) - width):
        if slack(index := max(range(len(widths)), key=slack)) > 0:
            widths[index] -= 1
    return widths, gap
