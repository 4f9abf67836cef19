"""The two screens of `top`: the list of agents, and the latest steps of one."""

from collections.abc import Sequence

from rich.text import Text

from turnclock.analyzer.model.report import shortened
from turnclock.analyzer.model.running import RunningAgent
from turnclock.analyzer.output.render.plain import plain
from turnclock.analyzer.output.render.top import headline, project_of, state_line, table
from turnclock.analyzer.output.render.waterfall import heading

_CHOSEN = "> "
_FRAME_LINES = 5
_WATCHING = "Start one in another terminal, and it will appear here."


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
    names = (row["title"], project_of(row), row["format"], shortened(row["id"] or ""))
    above = [Text(plain(" · ".join(filter(None, names))), "bold"), heading(width, "1 cell = 1s")]
    below = [totals, state_line(row), Text("Esc back · q quit", "dim")]
    room = max(1, height - len(above) - len(below))
    return _cut([*above, *steps[-room:], *below], width, height)


def _cut(lines: list[Text], width: int, height: int) -> list[Text]:
    copies = [line.copy() for line in lines[:height]]
    for line in copies:
        line.truncate(width, overflow="ellipsis")
    return copies
