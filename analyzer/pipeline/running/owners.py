"""Which process writes which session.

The evidence is, strongest first: what the agent publishes, the files that a process has open, and
its working folder together with its start.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from turnclock.analyzer.model.running import Glance, Published
from turnclock.analyzer.pipeline.running.instances import Instance
from turnclock.analyzer.pipeline.running.session import LiveSession, Sighting
from turnclock.analyzer.readers import agent_of

_START_UP_MS = 10_000
_CLOCK_SLACK_MS = 1000


def assign(
    sessions: Sequence[LiveSession],
    instances: Sequence[Instance],
    published: Sequence[tuple[Published, Instance]],
    holders: Mapping[Path, Instance],
    now: int,
) -> list[Instance]:
    """Sets the sessions' owners, and returns the processes that are left without a session."""
    newest_first = sorted(sessions, key=lambda session: -(session.glance.last_at or 0))
    # Two processes can have the same session open, and then the one that changed last counts.
    in_order = sorted(published, key=lambda pair: pair[0].since or 0)
    unclaimed = {said.session_id: (said, instance) for said, instance in in_order}
    taken = {own.process.pid for own in (*holders.values(), *(pair[1] for pair in published))}
    free = [i for i in instances if not (i.process.pid in taken or i.is_server or i.is_live_run)]
    for session in newest_first:
        session.published, owner = unclaimed.pop(session.glance.id or "", (None, None))
        owner = client = owner or holders.get(session.path)
        if owner is None or owner.is_server:
            # The last sighting names the server, so it cannot identify the terminal's process.
            client = _likeliest(session, None if owner else session.sighting, free, sessions)
            free = [instance for instance in free if instance is not client]
        # Without its terminal, a server only finishes the turn that is under way.
        is_alive = client is not None or session.glance.step.state != "user"
        session.owner = (owner or client) if is_alive else None
        if session.owner:
            session.sighting = Sighting(session.owner.process.identity, now)
    return free


def _likeliest(
    session: LiveSession,
    sighting: Sighting | None,
    free: Sequence[Instance],
    sessions: Sequence[LiveSession],
) -> Instance | None:
    """The process last seen with the session, or else the newest that started before it."""
    glance = session.glance
    others = [other.glance for other in sessions if other is not session]

    def rank(instance: Instance) -> tuple[bool, bool, int]:
        process = instance.process
        was_seen = sighting is not None and sighting.identity == process.identity
        return was_seen, process.started_at <= (glance.first_at or 0), process.started_at

    return max(
        (own for own in free if _may_own(own, glance, sighting, others)), key=rank, default=None
    )


def _may_own(
    instance: Instance, glance: Glance, sighting: Sighting | None, others: Sequence[Glance]
) -> bool:
    process = instance.process
    if not _is_at_home(instance, glance):
        return False
    if sighting and sighting.identity == process.identity:
        return True
    # The process that it had is gone, so only a later one can have resumed it.
    if process.started_at > (glance.last_at or 0) + _CLOCK_SLACK_MS or (
        sighting and process.started_at < sighting.at
    ):
        return False
    # Rule out a process that was still writing its first session when this one began.
    firsts = (other for other in others if _is_at_home(instance, other))
    return not any(
        0 <= (first.first_at or 0) - process.started_at + _CLOCK_SLACK_MS < _START_UP_MS
        and (first.first_at or 0) < (glance.first_at or 0) < (first.last_at or 0)
        for first in firsts
    )


def _is_at_home(instance: Instance, glance: Glance) -> bool:
    """Whether the session is of the same agent and folder. Some logs do not name their folder."""
    if agent_of(glance.format) is not instance.agent:
        return False
    return glance.cwd is None or instance.cwd in (glance.cwd, os.path.realpath(glance.cwd))
