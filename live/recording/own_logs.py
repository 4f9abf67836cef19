"""Copying the logs that an agent wrote during a recording beside its telemetry."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from turnclock.analyzer.model.errors import UnreadableLog
from turnclock.analyzer.pipeline.discover import discover, log_walker
from turnclock.analyzer.pipeline.families import Family, families_of
from turnclock.analyzer.pipeline.read import read, read_whole
from turnclock.analyzer.readers import agent_of
from turnclock.analyzer.readers.agent import Agent, Launch
from turnclock.analyzer.readers.identify import is_named_like_a_log
from turnclock.live.system.secrets import Scrubber

_COARSE_CLOCK_SECONDS = 2  # Some file systems keep times only to this.


def copy_own_logs(agent: Agent | None, launch: Launch, began: float, out: Path) -> None:
    """`began` is the recording's start, in seconds."""
    observed = read(discover([out]).logs).observed
    agents = {agent_of(thread.session.format) for thread in observed}
    agents.update([agent] if agent else [])
    written = [path for known in agents for path in _written_since(known, launch, began)]
    families = families_of(discover(written).logs)
    ids = {thread.session.id for thread in observed}
    # An agent without telemetry sends no session id, so the time and the folder must decide.
    by_time = agent is not None and agent.telemetry is None
    own = [f for f in families if f.log.head.id in ids or (by_time and _ran_here(f, launch, began))]
    places = (family.copied_to(out / family.log.file.path.name) for family in own)
    Scrubber().copy_logs({source: target for own in places for source, target in own.items()})


def _written_since(agent: Agent, launch: Launch, began: float) -> Iterator[Path]:
    tops = agent.folders(launch.home, launch.environment)
    words = [part for word in launch.arguments for part in word.split("=", 1)]
    tops += [
        launch.folder / value for option, value in pairwise(words) if option in agent.log_options
    ]
    walker = log_walker()
    for file in (file for top in tops for file in walker.below(top)):
        is_new = file.changed_ns / 1e9 >= began - _COARSE_CLOCK_SECONDS
        if is_new and is_named_like_a_log(file.path):
            yield file.path


def _ran_here(family: Family, launch: Launch, began: float) -> bool:
    """Whether the session was prompted in this folder since the recording began."""
    with suppress(UnreadableLog):
        session = read_whole(family.log, whole_text=False)[-1]
        is_here = session.cwd is None or Path(session.cwd).resolve() == launch.folder.resolve()
        return is_here and any((prompt.at or 0) >= began * 1000 for prompt in session.prompts)
    return False
