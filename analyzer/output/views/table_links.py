"""Links for the tables that regroup sessions. Each figure leads to a span of its own row."""

from collections import defaultdict
from collections.abc import Sequence

from turnclock.analyzer.metrics.overview import Grouping, Groups, commands_of
from turnclock.analyzer.metrics.periods import Part
from turnclock.analyzer.metrics.regroup import parts_of
from turnclock.analyzer.metrics.spans import largest, link_of, nearest, rows_of
from turnclock.analyzer.metrics.tools import server_of
from turnclock.analyzer.model.links import link
from turnclock.analyzer.model.report import SessionReport, threads
from turnclock.analyzer.model.table import Rows
from turnclock.analyzer.output.views.document import Cell, Table

_LARGEST: dict[str, tuple[str, dict[str, object]]] = {
    "Longest": ("durationMs", {}),
    "Max": ("durationMs", {}),
    "Chars": ("outputChars", {}),
    "Cost": ("costUsd", {}),
    "Errors": ("durationMs", {"isError": True}),
    "Failed": ("durationMs", {"stopReason": "error"}),
    "Empty": ("durationMs", {"emptyStop": True}),
}
"""For the heading of a column, the size that chooses a span, and what that span must have."""
_MAXIMA = ("Longest", "Max")
_PERCENTILES = ("Median", "p50", "p90", "p95")
_Members = dict[object, Rows]


def add_links(
    tables: Sequence[Table], by: Grouping, groups: Groups, sessions: list[SessionReport]
) -> None:
    """Each table has a row for each group. Its name leads to its longest request or call."""
    members = _members(by, sessions)
    own = [members.get(row["index" if by == "session" else by]) for row in groups]
    own = [None if rows is None else rows.kept() for rows in own]
    for table in tables:
        table.links = [
            None if rows is None else link_of(largest(rows, "durationMs")) for rows in own
        ]
        if by == "session":
            table.links = [link(sessions[row["index"]]) for row in groups]
        for rows, cells in zip(own, table.rows, strict=True):
            for heading, cell in zip(table.columns, cells, strict=True):
                if rows is not None and isinstance(cell, Cell) and cell.order:
                    cell.link = _link(rows, heading, cell.order)


def _link(rows: Rows, heading: str, value: float) -> str | None:
    if heading in _PERCENTILES:
        return nearest(rows, "durationMs", value).link
    if heading not in _LARGEST:
        return None
    size, only = _LARGEST[heading]
    chosen = largest(rows, size, **only)
    # A maximum may come from a session that was saved without its rows.
    is_another = chosen and heading in _MAXIMA and chosen.size != value
    return None if is_another else link_of(chosen)


def _members(by: Grouping, sessions: list[SessionReport]) -> _Members:
    """The requests or the calls of each group."""
    if by in ("tool", "command", "server"):
        return _calls(by, sessions)
    if by == "model":
        requests = Rows.joined([Part.whole(session).requests for session in sessions])
        return requests.grouped(requests.column("model"))
    if by == "session":
        return {index: Part.whole(session).requests for index, session in enumerate(sessions)}
    parts: dict[object, list[Rows]] = defaultdict(list)
    for session in sessions:
        for key, part in parts_of(session, by).items():
            parts[key].append(part.requests)
    return {key: Rows.joined(own) for key, own in parts.items()}


def _calls(by: Grouping, sessions: list[SessionReport]) -> _Members:
    calls = rows_of(sessions, "call")
    names = calls.column("toolName")
    if by == "command":
        names = [name for s in sessions for thread in threads(s) for name in commands_of(thread)]
    elif by == "server":
        servers = {name: server_of(name) for name in set(names)}
        names = [servers[name] for name in names]
    # A call that waited for the user has no time in its tool's totals.
    pairs = zip(names, calls.column("isWork"), strict=True)
    return calls.grouped([name if is_work else None for name, is_work in pairs])
