"""The facts for a status line. The agent that asks for one is alive, so no process is looked at."""

from turnclock.analyzer.metrics.state import Signs, activity_of, state_of
from turnclock.analyzer.model.running import OwnStatus, Usual
from turnclock.analyzer.pipeline.running.watch import Watch
from turnclock.analyzer.pipeline.store import Store
from turnclock.analyzer.readers.agent import OwnSession
from turnclock.analyzer.sources.worktrees import repository_of


def status_of(session: OwnSession, usual: Usual, store: Store, now: int) -> OwnStatus | None:
    """None before the log has begun."""
    watches = [Watch(path, session.format, head, None, store) for path, head in session.logs]
    for watch in watches:
        watch.update()
    if (main := watches[0].glance) is None or main.last_at is None:
        return None
    step = state_of(main.step, Signs(session.published), now)
    sums = [watch.glance.sums for watch in watches if watch.glance]
    return OwnStatus(
        activity_of(step, usual, main.cwd and repository_of(main.cwd), now),
        main.sums,
        main.context,
        session.cost_usd,
        sum(own.failed_requests for own in sums),
        sum(own.empty_stops for own in sums),
    )
