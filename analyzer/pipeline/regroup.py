"""The rows of `report --by`: sessions, requests or calls regrouped, and their order."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import date, timedelta

from turnclock.analyzer.metrics import overview
from turnclock.analyzer.metrics.overview import Grouping, Groups
from turnclock.analyzer.metrics.tools import with_spread
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.extras import Extras, Sample
from turnclock.analyzer.model.report import SessionReport, short_id
from turnclock.analyzer.pipeline.run import Collected
from turnclock.analyzer.readers import agent_name, project_of, server_of
from turnclock.analyzer.wording.suggest import unknown_name
from turnclock.analyzer.wording.units import local_time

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


def regroup(by: Grouping, collected: Collected, sort: str | None = None) -> Groups:
    rows = _rows(by, collected)
    if sort is None or not rows:
        return rows
    if sort == "name":
        return sorted(rows, key=lambda row: row[by] or "")
    names = {name: key for name, key in _SORTS.items() if key in rows[0]}
    names["time"] = next(key for key in ("activeMs", "totalMs", "p50Ms") if key in rows[0])
    if (key := names.get(sort.lower().removesuffix("-time"), sort)) not in names.values():
        raise TurnclockError(unknown_name(f"order for --by {by}", sort, ["name", *names]))
    return overview.ordered(rows, key, by)


def _rows(by: Grouping, collected: Collected) -> Groups:
    sessions = collected.report["sessions"]
    if by == "model":
        return overview.by_model(samples_of_all(collected.extras))
    if by == "command":
        return with_spread(overview.by_command(sessions), by, collected.extras)
    if by in ("tool", "server"):
        tools = [row | {"server": server_of(row["tool"])} for row in overview.by_tool(sessions)]
        served = ((row["server"], row) for row in tools if row["server"])
        return (
            with_spread(tools, by, collected.extras)
            if by == "tool"
            else overview.summed_calls(by, served)
        )
    members: dict[object, list[int]] = defaultdict(list)
    for index, session in enumerate(sessions):
        members[index if by == "session" else KEYS[by](session)].append(index)
    rows = []
    for indexes in members.values():
        own = [sessions[index] for index in indexes]
        samples = samples_of_all(collected.extras[index] for index in indexes)
        place = {"index": indexes[0], "path": own[0]["session"]["path"]} if by == "session" else {}
        rows.append({by: KEYS[by](own[0]), **overview.of_sessions(own, samples), **place})
    if by in ("day", "week"):
        return sorted(rows, key=lambda row: (row[by] is None, row[by]))
    # Sessions are oldest first, so versions stay in the order in which they were first used.
    return rows if by == "version" else overview.ordered(rows, "activeMs", by)


def samples_of_all(extras: Iterable[Extras]) -> list[Sample]:
    return [sample for its in extras for thread in its.family() for sample in thread.samples]


def _day(session: SessionReport) -> str | None:
    began = session["session"]["startedAt"]
    return local_time(began)[:10] if began else None


def _week(session: SessionReport) -> str | None:
    """A week goes by the date of its Monday."""
    day = date.fromisoformat(text) if (text := _day(session)) else None
    return (day - timedelta(days=day.weekday())).isoformat() if day else None


def _version(session: SessionReport) -> str:
    version = session["session"]["agentVersion"] or "(unknown)"
    return version if version.startswith("turnclock") else f"{agent_name(session)} {version}"


KEYS: dict[str, Callable[[SessionReport], str | None]] = {
    "day": _day,
    "week": _week,
    "agent": agent_name,
    "version": _version,
    "project": project_of,
    "session": lambda session: short_id(session) or None,
}
