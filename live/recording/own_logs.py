"""Copying the logs that an agent wrote during a recording beside its telemetry."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from math import inf
from pathlib import Path

from turnclock.analyzer.model.errors import UnreadableLog
from turnclock.analyzer.pipeline.discover import discover, log_walker
from turnclock.analyzer.pipeline.families import Family, families_of
from turnclock.analyzer.pipeline.read import read, read_whole
from turnclock.analyzer.readers import agent_of, record_command
from turnclock.analyzer.readers.agent import Agent, Database, Launch
from turnclock.analyzer.readers.excerpts import typed_text
from turnclock.analyzer.readers.identify import is_named_like_a_log
from turnclock.analyzer.sources.files import lines_of
from turnclock.live.system.secrets import Scrubber

_DATABASES = (".db", ".sqlite")
_COARSE_CLOCK_SECONDS = 2  # Some file systems keep times only to this.


def copy_own_logs(agent: Agent | None, launch: Launch, began: float, out: Path) -> None:
    """`began` is the recording's start, in seconds."""
    observed = read(discover([out]).logs).observed
    agents = {agent_of(thread.session.format) for thread in observed}
    agents.update([agent] if agent else [])
    written = [path for known in agents for path in _written_since(known, launch, began)]
    families = families_of(discover(written).logs)
    ids = {thread.session.id for thread in observed}
    copies: dict[Path, Iterable[bytes]] = {}
    for family in families:
        if family.log.head.id in ids or (agent and _ran_here(family, launch, began)):
            copies |= _copies_of(family, out)
    Scrubber().write_logs(copies)


def _copies_of(family: Family, out: Path) -> dict[Path, Iterable[bytes]]:
    """A database holds other sessions too, and credentials, so only an export of it is kept."""
    known, path = family.log.format, family.log.file.path
    if isinstance(known, Database):
        names = {log: re.sub(r"[^\w-]", "_", log.head.id or "") for log in family.logs()}
        return {out / f"{name}.jsonl": known.export(path, log.head) for log, name in names.items()}
    places = family.copied_to(out / path.name)
    return {target: lines_of(source) for source, target in places.items()}


def _written_since(agent: Agent, launch: Launch, began: float) -> Iterator[Path]:
    tops = agent.folders(launch.home, launch.environment)
    words = [part for word in launch.arguments for part in word.split("=", 1)]
    tops += [
        launch.folder / value for option, value in pairwise(words) if option in agent.log_options
    ]
    walker = log_walker()
    for file in (file for top in tops for file in walker.below(top)):
        is_new = file.changed_ns / 1e9 >= began - _COARSE_CLOCK_SECONDS
        # A database's latest writes are in a side file, so its own time says nothing.
        if (is_new or file.path.suffix in _DATABASES) and is_named_like_a_log(file.path):
            yield file.path


def _ran_here(family: Family, launch: Launch, began: float) -> bool:
    """Whether a session of an agent that sends no session id belongs to this recording.

    It must have been prompted since the recording began: in this folder, or with a prompt that is
    among the command's arguments. Some agents work in a folder of their own.
    """
    telemetry = agent_of(family.log.format.name).telemetry
    if telemetry and not telemetry.silent_formats:
        return False
    if (family.log.head.changed_at or inf) < began * 1000:
        return False
    with suppress(UnreadableLog):
        session = read_whole(family.log, whole_text=False)[-1]
        # mini-swe-agent does not log when it was prompted.
        new = [p for p in session.prompts if (p.at or session.first_at or 0) >= began * 1000]
        is_here = session.cwd is None or Path(session.cwd).resolve() == launch.folder.resolve()
        typed = set(map(typed_text, launch.arguments[1:])) - {None}
        is_meant = is_here or any(prompt.text in typed for prompt in new)
        return bool(new) and is_meant and record_command(session.format) is None
    return False
