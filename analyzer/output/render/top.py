"""The running agents as rows of a terminal, one line each."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from turnclock.analyzer.model.running import NEEDS_A_PERSON, RunningAgent, State
from turnclock.analyzer.output.render.plain import plain
from turnclock.analyzer.output.render.text import aligned
from turnclock.analyzer.wording.states import in_words, ticking
from turnclock.analyzer.wording.units import amount, cents, counted, duration

_STYLES: dict[State, str] = {
    "approval": "bold yellow",
    "user": "yellow",
    "retrying": "red",
    "ended": "dim",
    "unknown": "magenta",
}
_ROOMY_WIDTH = 100
_SLOW_MARK = "!"
_SLOW = "bold red"


class _Column(NamedTuple):
    heading: str
    text: Callable[[RunningAgent], str]
    is_number: bool = False
    narrowest: int | None = None
    """The width down to which it may be cut. Without one it is never cut."""
    widest: int | None = None
    style: Callable[[RunningAgent], str] = lambda row: ""


def _doing(row: RunningAgent) -> str:
    """What matters most comes first, because a narrow screen cuts the end."""
    attempt = f"#{row['attempt']}" if row["attempt"] else ""
    below = f"+{counted(row['subagents'], 'subagent')}" if row["subagents"] else ""
    if row["state"] == "subagents" and below:
        return f"{row['subagents']} running"
    names = ", ".join(filter(None, (row["doing"], *row["alsoRan"])))
    return " ".join(filter(None, (attempt, names, below)))


def _elapsed(row: RunningAgent) -> str:
    return ticking(row["stateForMs"]) + (_SLOW_MARK if row["slow"] else " ")


def _usual(row: RunningAgent) -> str:
    return "" if row["usualMs"] is None else duration(row["usualMs"])


def project_of(row: RunningAgent) -> str:
    return re.split(r"[/\\]", (row["cwd"] or "").rstrip("/\\"))[-1]


_COLUMNS = (
    _Column("State", lambda row: row["state"], style=lambda row: _STYLES.get(row["state"], "")),
    _Column("For ", _elapsed, is_number=True, style=lambda row: _SLOW if row["slow"] else ""),
    _Column("Usual", _usual, is_number=True),
    _Column("Doing", _doing, narrowest=14, widest=60),
    _Column("Agent", lambda row: row["program"]),
    _Column("Project", project_of, narrowest=8, widest=24),
    _Column("Ctx", lambda row: amount(row["contextTokens"]), is_number=True),
    _Column("Cost", lambda row: cents(row["costUsd"]), is_number=True),
    _Column(
        "Title", lambda row: row["title"] or ("" if row["path"] else "(no log yet)"), narrowest=12
    ),
)


def headline(rows: Sequence[RunningAgent]) -> Text:
    alive = [row for row in rows if row["state"] != "ended"]
    waiting = sum(row["state"] in NEEDS_A_PERSON for row in alive)
    slow = sum(bool(row["slow"]) for row in alive)
    parts = (
        counted(len(alive), "agent") if alive else "No agent is running.",
        f"{waiting} waiting for you" if waiting else "",
        f"{slow} slower than usual ({_SLOW_MARK})" if slow else "",
    )
    return Text(" · ".join(filter(None, parts)), "bold")


def state_line(row: RunningAgent) -> Text:
    style = _SLOW if row["slow"] else _STYLES.get(row["state"], "")
    return Text(plain(f"Now: {in_words(row)}"), style)


def table(rows: Sequence[RunningAgent], width: int) -> list[Text]:
    """The line of headings, and a line for each row."""
    cells = [[plain(column.text(row)) for column in _COLUMNS] for row in rows]
    cells.insert(0, [column.heading for column in _COLUMNS])
    gap = 2 if width >= _ROOMY_WIDTH else 1
    wanted = tuple(max(map(cell_len, column)) for column in zip(*cells, strict=True))
    widths = _fitted(wanted, width - gap * (len(_COLUMNS) - 1))
    lines = []
    for row, own in zip([None, *rows], cells, strict=True):
        parts = [
            (_padded(column, cell, room) + " " * gap, column.style(row) if row else "")
            for column, cell, room in zip(_COLUMNS, own, widths, strict=True)
        ]
        line = Text.assemble(*parts, style="dim" if row is None or row["state"] == "ended" else "")
        line.rstrip()
        line.truncate(width)
        lines.append(line)
    return lines


def _padded(column: _Column, cell: str, room: int) -> str:
    cell = cell if cell_len(cell) <= room else set_cell_size(cell, room - 1) + "…"
    return aligned(cell, room, column.is_number)


@lru_cache(maxsize=16)
def _fitted(wanted: tuple[int, ...], room: int) -> list[int]:
    """The widths of the columns. The widest text gives way first."""
    widths = [min(own, c.widest or room) for own, c in zip(wanted, _COLUMNS, strict=True)]

    def slack(index: int) -> int:
        return widths[index] - (_COLUMNS[index].narrowest or widths[index])

    for _ in range(sum(widths) - room):
        if slack(index := max(range(len(widths)), key=slack)) > 0:
            widths[index] -= 1
    return widths
