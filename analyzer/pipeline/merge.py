"""Joining what a group's logs say into whole sessions, each with only its own work."""

from turnclock.analyzer.model.codes import MISSING_PARENT
from turnclock.analyzer.model.session import Damage, Session
from turnclock.analyzer.pipeline.copies import (
    Copies,
    drop_copies_in_subagents,
    drop_copies_of,
    drop_marked_copies,
    drop_work_within,
)
from turnclock.analyzer.pipeline.families import Family
from turnclock.analyzer.pipeline.group import Group
from turnclock.analyzer.pipeline.read import Contents
from turnclock.analyzer.pipeline.telemetry import offer_recording, with_telemetry
from turnclock.analyzer.pipeline.waiting import separate_waits

_NO_PARENT = Damage(MISSING_PARENT, None, "this is a subagent, and its parent's log is missing")


def merge(group: Group, contents: Contents, copies: Copies) -> list[Session]:
    sessions = [s for family in group.families for s in _with_subagents(family, contents)]
    for session in () if copies.are_kept else sessions:
        drop_marked_copies(session)
        drop_copies_in_subagents(session)
    alone = with_telemetry(sessions, contents.observed)
    if any(log.asked_for for log in group.telemetry):
        sessions += [*alone, *(session.copy() for session in contents.traced)]
    for index, session in enumerate(sessions):
        if index in copies.taken:
            drop_copies_of(session, set(copies.taken[index]))
        if index in copies.archived:
            drop_work_within(session, copies.archived[index])
        if session.is_subagent:
            session.damage.append(_NO_PARENT)
        _drop_the_asking_call(session)
        offer_recording(session)
        separate_waits(session)
    return sessions


def _drop_the_asking_call(session: Session) -> None:
    """An agent that asks for a report on its own session has that call open at the end."""
    last = session.requests[-1].calls if session.requests else []
    alone = (call for call in last if call.command == "turnclock" and not call.also_ran)
    if asking := [call for call in alone if not call.finished and b" report" in call.args]:
        session.calls = [call for call in session.calls if call not in asking]


def _with_subagents(family: Family, contents: Contents) -> list[Session]:
    """Subagents whose parent could not be read stand alone."""
    below = [session for child in family.subagents for session in _with_subagents(child, contents)]
    sessions = [session.copy() for session in contents.logs.get(family.log, ())]
    if sessions:
        sessions[0].subagents += sorted(below, key=lambda subagent: subagent.first_at or 0)
    return sessions or below
