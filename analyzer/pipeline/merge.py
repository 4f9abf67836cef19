"""Step 4: joining what a group's logs say into whole sessions, each with only its own work."""

from collections.abc import Collection, Mapping

from turnclock.analyzer.model.session import Session
from turnclock.analyzer.pipeline.copies import (
    drop_copies_in_subagents,
    drop_copies_of,
    drop_marked_copies,
)
from turnclock.analyzer.pipeline.families import Family
from turnclock.analyzer.pipeline.group import Group
from turnclock.analyzer.pipeline.read import Readings
from turnclock.analyzer.pipeline.telemetry import offer_recording, with_telemetry
from turnclock.analyzer.pipeline.waiting import separate_waits

Taken = Mapping[int, Collection[int]]
"""For a session's place in its group, the fingerprints of requests that other groups own."""


def merge(group: Group, readings: Readings, include_copied: bool, taken: Taken) -> list[Session]:
    sessions = [s for family in group.families for s in _with_subagents(family, readings)]
    for session in () if include_copied else sessions:
        drop_marked_copies(session)
        drop_copies_in_subagents(session)
    alone = with_telemetry(sessions, readings.observed)
    if any(log.asked_for for log in group.telemetry):
        sessions += [*alone, *(session.copy() for session in readings.traced)]
    for index, session in enumerate(sessions):
        if index in taken and not include_copied:
            drop_copies_of(session, taken[index])
        offer_recording(session)
        separate_waits(session)
    return sessions


def _with_subagents(family: Family, readings: Readings) -> list[Session]:
    """Subagents whose parent could not be read stand alone."""
    below = [session for child in family.subagents for session in _with_subagents(child, readings)]
    sessions = [session.copy() for session in readings.logs.get(family.log, ())]
    if sessions:
        sessions[0].subagents += sorted(below, key=lambda subagent: subagent.first_at or 0)
    return sessions or below
