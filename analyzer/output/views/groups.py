"""The tables of `report --by`."""

from typing import Any

from turnclock.analyzer.metrics.overview import Grouping, Groups
from turnclock.analyzer.model.report import SessionReport
from turnclock.analyzer.output.views.document import Cell, Table
from turnclock.analyzer.output.views.parts import MARKS, cell, marked, percent, tool_table
from turnclock.analyzer.wording.units import UNKNOWN, dollars


def group_tables(by: Grouping, groups: Groups, sessions: list[SessionReport]) -> list[Table]:
    if by == "model":
        return [models_table(groups), _paces(groups)]
    if by in ("tool", "command", "server"):
        return [tool_table(f"By {by}", groups, by)]
    if by == "session":
        return [_sessions(groups, sessions), _per_request(by, groups)]
    return [_sums(by, groups), _per_request(by, groups)]


def _wait_and_pace(row: dict[str, Any]) -> list[Cell]:
    how, pace = row["modelTime"]["precision"], row["writingTokensPerSecond"]
    return [
        Cell(marked(row["waitMs"], how), row["waitMs"]),
        Cell(UNKNOWN if pace is None else f"{MARKS[how]}{pace:,.0f}/s", pace),
    ]


def _cost(row: dict[str, Any]) -> Cell:
    is_part = row["sessionsWithoutCost"] and row["costUsd"]
    return Cell(("≥" if is_part else "") + dollars(row["costUsd"]), row["costUsd"])


def models_table(groups: Groups) -> Table:
    return Table(
        "Requests by model",
        ["Model", "Requests", "p50", "p95", "Max", "Tok/s", "Failed", "Empty"],
        [
            [
                row["model"] or "(unnamed)",
                cell(row["requests"]),
                *(cell(row[key], "ms") for key in ("p50Ms", "p95Ms")),
                Cell(
                    marked(row["maxMs"], "upperBound" if row["maxIsUpperBound"] else "measured"),
                    row["maxMs"],
                ),
                cell(row["outputTokensPerSecond"], "tokens"),
                percent(row["failureRate"]),
                percent(row["emptyStopRate"]),
            ]
            for row in groups
        ],
    )


def _paces(groups: Groups) -> Table:
    rows: list[list[str | Cell]] = [
        [row["model"] or "(unnamed)", *_wait_and_pace(row)] for row in groups
    ]
    return Table(
        "Wait for each reply, and tokens written after it", ["Model", "Wait", "Pace"], rows
    )


def _sums(by: str, groups: Groups) -> Table:
    return Table(
        f"By {by}",
        [by.capitalize(), "Sessions", "Active", "Model", "Tools", "Failed", "Tokens", "Cost"],
        [
            [
                row[by] or "(unknown)",
                cell(row["sessions"]),
                cell(row["activeMs"], "ms"),
                Cell(marked(row["modelMs"], row["modelPrecision"]), row["modelMs"]),
                Cell(marked(row["toolWallMs"], row["toolWallPrecision"]), row["toolWallMs"]),
                cell(row["failedRequests"]),
                cell(row["totalTokens"], "tokens"),
                _cost(row),
            ]
            for row in groups
        ],
    )


def _per_request(by: str, groups: Groups) -> Table:
    return Table(
        "Per request",
        [by.capitalize(), "Requests", "p50", "p95", "Wait", "Pace", "Failed"],
        [
            [
                row[by] or "(unknown)",
                cell(row["requests"]),
                *(cell(row[key], "ms") for key in ("p50Ms", "p95Ms")),
                *_wait_and_pace(row),
                percent(row["failureRate"]),
            ]
            for row in groups
        ],
    )


def _sessions(groups: Groups, sessions: list[SessionReport]) -> Table:
    return Table(
        "By session",
        ["Session", "Active", "Failed", "Tokens", "Cost", "Title"],
        [
            [
                row["session"] or "(unknown)",
                cell(row["activeMs"], "ms"),
                cell(row["failedRequests"]),
                cell(row["totalTokens"], "tokens"),
                _cost(row),
                sessions[row["index"]]["session"]["title"] or "",
            ]
            for row in groups
        ],
        private_column="Title",
    )
