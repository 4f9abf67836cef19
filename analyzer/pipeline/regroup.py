"""The rows of `report --by`: sessions regrouped by day, agent, model, project or tool."""

from collections.abc import Callable
from datetime import datetime

from turnclock.analyzer.metrics import overview
from turnclock.analyzer.metrics.overview import Grouping, Groups
from turnclock.analyzer.model.report import SessionReport
from turnclock.analyzer.pipeline.run import Collected
from turnclock.analyzer.readers import agent_name, project_of


def regroup(by: Grouping, collected: Collected) -> Groups:
    sessions = collected.report["sessions"]
    if by == "model":
        threads = (thread for extras in collected.extras for thread in extras.family())
        return overview.by_model([sample for thread in threads for sample in thread.samples])
    if by == "tool":
        return overview.by_tool(sessions)
    return overview.by_key(by, [_KEYS[by](session) for session in sessions], sessions)


def _day(session: SessionReport) -> str | None:
    began = session["session"]["startedAt"]
    return datetime.fromisoformat(began).astimezone().date().isoformat() if began else None


_KEYS: dict[str, Callable[[SessionReport], str | None]] = {
    "day": _day,
    "agent": agent_name,
    "project": project_of,
}
