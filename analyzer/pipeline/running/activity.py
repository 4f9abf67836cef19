"""What the agent of one reported session is doing, if it is still at work."""

from pathlib import Path
from typing import Any, cast

from turnclock.analyzer.model.clock import now_ms
from turnclock.analyzer.model.running import Activity
from turnclock.analyzer.pipeline.running.monitor import Monitor
from turnclock.analyzer.pipeline.running.usual_times import UsualTimes
from turnclock.analyzer.pipeline.store import Store
from turnclock.analyzer.sources.processes import Processes


def activity_in(log: Path, session_id: str | None, store: Store) -> Activity | None:
    monitor = Monitor([log], None, store, Processes())
    # With no agent running, the log need not be read again.
    if not monitor.sees_any_agent(now := now_ms()):
        return None
    row: Any
    for row in monitor.look(UsualTimes.stored(store, []).usual, now):
        is_idle = row["state"] == "user" and row["doing"] is None
        if row["id"] == session_id and row["pid"] is not None and not is_idle:
            return cast(Activity, {name: row[name] for name in Activity.__annotations__})
    return None
