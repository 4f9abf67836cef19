"""The facts for a status line. The agent that asks for one is alive, so no process is looked at."""

import os
from pathlib import Path

from turnclock.analyzer.metrics.state import Signs, state_of
from turnclock.analyzer.metrics.usual import Usual, activity_of
from turnclock.analyzer.model.running import OwnStatus
from turnclock.analyzer.pipeline.running.watch import Watch
from turnclock.analyzer.pipeline.store import Store
from turnclock.analyzer.readers.agent import Agent, OwnSession
from turnclock.analyzer.sources.worktrees import repository_of


def status_of(
    agent: Agent, session: OwnSession, usual: Usual, store: Store, now: int
) -> OwnStatus | None:
    """None before the log has begun."""
    watches = [Watch(path, agent.formats[0], head, None, store) for path, head in session.logs]
    for watch in watches:
        watch.update()
    if (main := watches[0].glance) is None or main.last_at is None:
        return None
    # A killed process of the same session has left its status behind, so the latest counts.
    own = (s for s in agent.running.published(Path.home(), os.environ) if s.session_id == main.id)
    signs = Signs(max(own, key=lambda said: said.since or 0, default=None))
    step = state_of(main.step, signs, now)
    sums = [watch.glance.sums for watch in watches if watch.glance]
    return OwnStatus(
        activity_of(step, usual, main.cwd and repository_of(main.cwd), now),
        main.sums,
        main.context,
        session.cost_usd,
        sum(own.failed_requests for own in sums),
        sum(own.empty_stops for own in sums),
    )
