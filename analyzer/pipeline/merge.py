"""Step 4: joining what a group's logs say into whole sessions, each with only its own work."""

from collections.abc import Collection, Mapping

from turnclock.analyzer.model.session import Session
from turnclock.analyzer.pipeline.copies import drop_copies_of, drop_marked_copies
from turnclock.analyzer.pipeline.group import Group
from turnclock.analyzer.pipeline.read import Readings

Taken = Mapping[int, Collection[int]]
"""For a session's place in its group, the fingerprints of requests that other groups own."""


def merge(group: Group, readings: Readings, include_copied: bool, taken: Taken) -> list[Session]:
    sessions = _with_subagents(group, readings)
    for index, session in enumerate(() if include_copied else sessions):
        drop_marked_copies(session)
        if index in taken:
            drop_copies_of(session, taken[index])
    return sessions


def _with_subagents(group: Group, readings: Readings) -> list[Session]:
    """Subagents whose parent could not be read stand alone."""
    below = [session for child in group.subagents for session in _with_subagents(child, readings)]
    sessions = [session.copy() for session in readings.get(group.log, ())]
    if sessions:
        sessions[0].subagents += sorted(below, key=lambda subagent: subagent.first_at or 0)
    return sessions or below
