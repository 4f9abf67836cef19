"""Finding the session of the agent that has started this very process."""

import os
from collections.abc import Mapping
from pathlib import Path

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.pipeline.discover import FoundLog
from turnclock.analyzer.pipeline.running.recent import RecentLogs, files_below
from turnclock.analyzer.pipeline.running.watch import Watch
from turnclock.analyzer.pipeline.store import Store
from turnclock.analyzer.readers import agents, usual_folders

# The agent has logged the prompt, or the call that started us, within this time.
_RECENT_MS = 1_800_000


def own_log(environment: Mapping[str, str], folder: Path, now: int) -> FoundLog:
    """An agent that does not name its session is taken to be the last that worked in the folder."""
    names = (name for agent in agents() for name in agent.running.session_variables)
    ids = [environment[name] for name in names if environment.get(name)]
    files = files_below(usual_folders(Path.home(), environment))
    latest: dict[FoundLog, int] = {}
    for log in RecentLogs().sessions(files, now - _RECENT_MS, ids):
        if log.head.id in ids:
            latest[log] = log.file.written_ns
        elif not ids:
            watch = Watch(log.file.path, log.format, log.head, None, Store())
            watch.update()
            if (own := watch.glance) and folder.is_relative_to(os.path.realpath(own.cwd or "/")):
                latest[log] = own.last_at or 0
    if not latest:
        wanted = f"session {ids[0]}" if ids else "a session that is working in this folder"
        raise TurnclockError(f"--current found no log of {wanted}; name a log, or use --last")
    return max(latest, key=latest.__getitem__)
