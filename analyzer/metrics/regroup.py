"""The rows of `report --by`: sessions, requests or calls regrouped, and their order."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from turnclock.analyzer.metrics import overview
from turnclock.analyzer.metrics.commits import (
    TRACKED,
    by_case,
    by_commit,
    has_several_arms,
    shifts,
    typical,
)
from turnclock.analyzer.metrics.overview import Grouping, Groups
from turnclock.analyzer.metrics.periods import Part, by_period, day_of, month_of, week_of
from turnclock.analyzer.metrics.tools import server_of
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.report import Commit, SessionReport, short_id
from turnclock.analyzer.wording.suggest import unknown_name

_SORTS = {
    "sessions": "sessions",
    "requests": "requests",
    "active": "activeMs",
    "model": "modelMs",
    "tools": "toolWallMs",
    "failed": "failureRate",
    "tokens": "totalTokens",
    "cost": "costUsd",
    "peak": "peakContextTokens",
    "p50": "p50Ms",
    "p95": "p95Ms",
    "wait": "waitMs",
    "pace": "writingTokensPerSecond",
    "calls": "calls",
    "total": "totalMs",
    "longest": "maxMs",
    "median": "medianMs",
    "p90": "p90Ms",
    "chars": "outputChars",
    "errors": "errors",
}


def regroup(by: Grouping, sessions: list[SessionReport], sort: str | None = None) -> Groups:
    rows = _rows(by, sessions)
    if sort is None or not rows:
        return rows
    if sort == "name":
        return sorted(rows, key=lambda row: row[by] or "")
    names = {name: key for name, key in _SORTS.items() if key in rows[0]}
    names["time"] = next(key for key in ("activeMs", "totalMs", "p50Ms") if key in rows[0])
    if (key := names.get(sort.lower().removesuffix("-time"), sort)) not in names.values():
        raise TurnclockError(unknown_name(f"order for --by {by}", sort, ["name", *names]))
    return overview.ordered(rows, key, by)


def _rows(by: Grouping, sessions: list[SessionReport]) -> Groups:
    if by == "model":
        return overview.by_model(sessions, with_pace=True)
    if by == "command":
        return overview.by_command(sessions)
    if by in ("tool", "server"):
        tools = [row | {"server": server_of(row["tool"])} for row in overview.by_tool(sessions)]
        return tools if by == "tool" else overview.by_server(tools)
    if by == "commit":
        return _commit_rows(sessions)
    if by == "session":
        rows = [_session_row(*numbered) for numbered in enumerate(sessions)]
        return overview.ordered(rows, "activeMs", by)
    members: dict[str | None, list[Part]] = defaultdict(list)
    for session in sessions:
        for key, part in parts_of(session, by).items():
            members[key].append(part)
    rows = [{by: key, **overview.of_parts(parts)} for key, parts in members.items()]
    if by in _PERIODS:
        return sorted(rows, key=lambda row: (row[by] is None, row[by]))
    # Sessions are oldest first, so versions stay in the order in which they were first used.
    return rows if by == "version" else overview.ordered(rows, "activeMs", by)


def parts_of(session: SessionReport, by: str) -> dict[str | None, Part]:
    """The session's work, under the keys of the rows in which it counts."""
    if by in _PERIODS:
        return by_period(session, _PERIODS[by])
    return {_KEYS[by](session): Part.whole(session)}


def version_of(session: SessionReport) -> str:
    identity = session["session"]
    version = identity["agentVersion"] or "(unknown)"
    return version if version.startswith("turnclock") else f"{identity['agent']} {version}"


def _commit_rows(sessions: list[SessionReport]) -> Groups:
    commits = by_commit(sessions)
    if list(commits) == [None]:
        raise TurnclockError(
            "no session here has a commit; in a git repository, save one report for each commit "
            "with `turnclock report LOGS --summary -o FILE.json`, and name those files"
        )
    moved, with_arms = shifts(commits), has_several_arms(sessions)
    return [
        {
            **{name: runs[0]["session"].get(name) for name in Commit.__annotations__},
            **overview.of_parts(list(map(Part.whole, runs))),
            "perRun": _per_run(runs),
            "cases": {
                case: _per_run(own) for case, own in by_case(runs, with_arms).items() if case
            },
            "shifts": [shift for shift in moved if shift["commit"] == commit],
        }
        for commit, runs in commits.items()
    ]


def _per_run(runs: list[SessionReport]) -> dict[str, float | None]:
    return {"runs": len(runs), **{metric: typical(metric, runs) for metric in TRACKED}}


def _session_row(index: int, session: SessionReport) -> dict[str, Any]:
    identity, figures = session["session"], overview.of_parts([Part.whole(session)])
    place = {"index": index, "path": identity["path"], "archived": identity["archived"]}
    return {"session": short_id(session) or None, **figures, **place}


_PERIODS = {"day": day_of, "week": week_of, "month": month_of}
_KEYS: dict[str, Callable[[SessionReport], str | None]] = {
    "agent": lambda session: session["session"]["agent"],
    "project": lambda session: session["session"]["project"],
    "version": version_of,
    "commit": lambda session: session["session"].get("commit"),
}
