"""Which process writes which session.

The evidence is, strongest first: what the agent publishes, the files that a process has open, and
its working folder together with its start.
"""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from turnclock.analyzer.model.running import Published
from turnclock.analyzer.pipeline.running.instances import Instance
from turnclock.analyzer.pipeline.running.session import LiveSession
from turnclock.analyzer.readers import agent_of

_CLOCK_SLACK_MS = 1000
_START_UP_MS = 15_000


def assign(
    sessions: Sequence[LiveSession],
    instances: Sequence[Instance],
    published: Sequence[tuple[Published, Instance]],
    holders: Mapping[Path, Instance],
    now: int,
) -> list[Instance]:
    """Gives the sessions their processes, and returns those that are left without a session."""
    # Two processes can have the same session open, and then the one that changed last counts.
    in_order = sorted(published, key=lambda pair: pair[0].since or 0)
    unclaimed = {said.session_id: (said, instance) for said, instance in in_order}
    writers: dict[LiveSession, Instance | None] = {}
    for session in sorted(sessions, key=lambda session: -session.last_at):
        session.published, writer = unclaimed.pop(session.glance.id or "", (None, None))
        writers[session] = writer or holders.get(session.path)
    taken = {own.process.pid for own in (*holders.values(), *(pair[1] for pair in published))}
    free = [i for i in instances if not (i.process.pid in taken or i.is_server or i.is_live_run)]
    terminals = _by_folder_and_time([s for s in writers if _needs_match(s, writers[s])], free)
    for session, writer in writers.items():
        terminal = writer if writer and not writer.is_server else terminals.get(session)
        # Without its terminal, a server only finishes the turn that is under way.
        is_alive = terminal is not None or session.glance.step.state != "user"
        session.belongs_to((writer or terminal) if is_alive else None, terminal, now)
    return [instance for instance in free if instance not in terminals.values()]


def _needs_match(session: LiveSession, writer: Instance | None) -> bool:
    """A server does not say which terminal a session is for. If it dies, so does the session."""
    if writer:
        return writer.is_server
    return not (session.sighting and session.sighting.was_served)


def _by_folder_and_time(
    newest_first: Sequence[LiveSession], free: Sequence[Instance]
) -> dict[LiveSession, Instance]:
    current: dict[Instance, LiveSession] = {}
    for session in newest_first:
        for instance in free:
            if session.sighting and session.sighting.identity == instance.process.identity:
                current.setdefault(instance, session)
    # The first session of a process begins after that process, and before the next one, started.
    for session in sorted(newest_first, key=lambda session: session.began_at):
        started = (own for own in free if _started_by(own, session, session.began_at))
        last = max(started, key=lambda own: own.process.started_at, default=None)
        if last and not session.sighting:
            current.setdefault(last, session)
    # Any other session was resumed, or its process has gone on to it from an earlier one.
    for session in (own for own in newest_first if own not in current.values()):
        able = (own for own in free if _can_take(own, current.get(own), session, free))
        if best := max(able, key=lambda o: (o not in current, o.process.started_at), default=None):
            current[best] = session
    return _in_order_of_start({session: instance for instance, session in current.items()})


def _in_order_of_start(pairs: dict[LiveSession, Instance]) -> dict[LiveSession, Instance]:
    """Of two agents that start together, the first may open its session after both started."""
    together: dict[object, list[LiveSession]] = defaultdict(list)
    for session, instance in pairs.items():
        if 0 <= session.began_at - instance.process.started_at < _START_UP_MS:
            together[instance.agent.name, instance.cwd].append(session)
    for sessions in together.values():
        instances = sorted((pairs[own] for own in sessions), key=lambda i: i.process.started_at)
        pairs |= zip(sorted(sessions, key=lambda own: own.began_at), instances, strict=True)
    return pairs


def _can_take(
    instance: Instance, current: LiveSession | None, session: LiveSession, free: Sequence[Instance]
) -> bool:
    if not _started_by(instance, session, session.last_at):
        return False
    seen = session.sighting
    # If the process that it had is gone, only a later one can have resumed it.
    is_gone = seen and not any(own.process.identity == seen.identity for own in free)
    if seen and is_gone and instance.process.started_at < seen.at:
        return False
    # A process writes one session at a time.
    return current is None or (
        current.last_at < session.last_at
        and not current.began_at < session.began_at < current.last_at
    )


def _started_by(instance: Instance, session: LiveSession, at: int) -> bool:
    """Whether the process is of the session's agent and folder, and had started by that time."""
    glance = session.glance
    if agent_of(glance.format) is not instance.agent:
        return False
    # Some logs do not name their folder.
    is_here = glance.cwd is None or instance.cwd in (glance.cwd, os.path.realpath(glance.cwd))
    return is_here and instance.process.started_at <= at + _CLOCK_SLACK_MS
