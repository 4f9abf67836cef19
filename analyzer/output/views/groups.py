"""The tables of `report --by`."""

from collections.abc import Callable
from typing import Any

from turnclock.analyzer.metrics.overview import Grouping, Groups
from turnclock.analyzer.model.report import SessionReport
from turnclock.analyzer.output.views.commits import commit_tables
from turnclock.analyzer.output.views.document import Cell, Table
from turnclock.analyzer.output.views.parts import MARKS, cell, marked, percent, title_of, tool_table
from turnclock.analyzer.wording.units import UNKNOWN, Unit, dollars

_Row = dict[str, Any]
_Column = Callable[[_Row], str | Cell]


def group_tables(by: Grouping, groups: Groups, sessions: list[SessionReport]) -> list[Table]:
    if by in ("tool", "command", "server"):
        return [tool_table(f"By {by}", groups, by)]
    if by == "commit":
        return commit_tables(groups)
    if by == "model":
        paces = _table("Wait for each reply, and tokens written after it", by, groups, "Wait Pace")
        return [models_table(groups), paces]
    per_request = _table(
        "Per request", by, groups, "Requests p50 p95 Wait Pace", Failed=_failure_rate
    )
    if by != "session":
        return [
            _table(f"By {by}", by, groups, "Sessions Active Model Tools Failed Tokens Cost"),
            per_request,
        ]

    def title(row: _Row) -> str:
        return title_of(sessions[row["index"]]) or ""

    sums = _table("By session", by, groups, "Active Failed Tokens Cost", Title=title)
    sums.private_column = "Title"
    return [sums, per_request]


def models_table(groups: Groups) -> Table:
    rates = {"Failed": _failure_rate, "Empty": lambda row: percent(row["emptyStopRate"])}
    return _table("Requests by model", "model", groups, "Requests p50 p95 Max Tok/s", **rates)


def _table(title: str, by: str, groups: Groups, headings: str, **more: _Column) -> Table:
    """`headings` names columns of `_COLUMNS`, and `more` has further ones."""
    columns = {heading: _COLUMNS[heading] for heading in headings.split()} | more
    unknown = "(unnamed)" if by == "model" else "(unknown)"
    rows = [[row[by] or unknown, *(draw(row) for draw in columns.values())] for row in groups]
    return Table(title, [by.capitalize(), *columns], rows)


def _figure(key: str, unit: Unit = "count") -> _Column:
    return lambda row: cell(row[key], unit)


def _time(ms: int | None, precision: str) -> Cell:
    return Cell(marked(ms, precision), ms)


def _failure_rate(row: _Row) -> Cell:
    return percent(row["failureRate"])


def _pace(row: _Row) -> Cell:
    mark, pace = MARKS[row["modelTime"]["precision"]], row["writingTokensPerSecond"]
    return Cell(UNKNOWN if pace is None else f"{mark}{pace:,.0f}/s", pace)


def _cost(row: _Row) -> Cell:
    is_part = row["sessionsWithoutCost"] and row["costUsd"]
    return Cell(("≥" if is_part else "") + dollars(row["costUsd"]), row["costUsd"])


_COLUMNS: dict[str, _Column] = {
    "Sessions": _figure("sessions"),
    "Requests": _figure("requests"),
    "Failed": _figure("failedRequests"),
    "Active": _figure("activeMs", "ms"),
    "Model": lambda row: _time(row["modelMs"], row["modelPrecision"]),
    "Tools": lambda row: _time(row["toolWallMs"], row["toolWallPrecision"]),
    "Tokens": _figure("totalTokens", "tokens"),
    "Cost": _cost,
    "p50": _figure("p50Ms", "ms"),
    "p95": _figure("p95Ms", "ms"),
    "Max": lambda row: _time(row["maxMs"], "upperBound" if row["maxIsUpperBound"] else "measured"),
    "Tok/s": _figure("outputTokensPerSecond", "tokens"),
    "Wait": lambda row: _time(row["waitMs"], row["modelTime"]["precision"]),
    "Pace": _pace,
}
