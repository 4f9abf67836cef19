"""Logs that have lost some of what the kept history holds of their sessions."""

from collections import defaultdict

from turnclock.analyzer.model.record import Record
from turnclock.analyzer.model.report import threads
from turnclock.analyzer.pipeline.copies import Copies
from turnclock.analyzer.pipeline.extent import (
    Name,
    has_as_much,
    is_same_session,
    lies_within,
    name_of,
    span_of,
)
from turnclock.analyzer.pipeline.load import Loaded
from turnclock.analyzer.pipeline.record import Source


def without_cut_logs(sessions: list[Loaded], copies: dict[Source, Copies]) -> list[Loaded]:
    """Leaves out a log if the kept history has more of its session.

    If the session went on after its log lost something, only the new work is taken from the log.
    """
    archived: dict[Name, list[Record]] = defaultdict(list)
    for session in (own for own in sessions if own.is_archived):
        for thread in threads(session.record):
            archived[name_of(thread)].append(thread)
        if session.record["session"]["id"]:  # Its log may lose the id together with its start.
            archived[session.record["session"]["agent"], None].append(session.record)
    kept = []
    for session in sessions:
        record = session.record
        namesakes = () if session.is_archived else archived.get(name_of(record), ())
        # A subagent whose parent's log is gone is here as a session of its own.
        subagents = [other for other in namesakes if "provenance" not in other]
        if any(has_as_much(other, record) for other in subagents):
            continue
        fuller = [o for o in namesakes if "provenance" in o and _is_state_of(o, record)]
        if any(lies_within(record, other) for other in fuller):
            continue
        if fuller:
            copies[session.source].archived[session.place] = [*filter(None, map(span_of, fuller))]
        kept.append(session)
    return kept


def _is_state_of(kept: Record, record: Record) -> bool:
    """A fork that is cut back to its copied history has no time in common with its own work."""
    is_same_log = kept["session"]["path"] == record["session"]["path"]
    return is_same_session(kept, record) or (is_same_log and record["timing"]["requests"] == 0)


def adds_nothing(session: Loaded) -> bool:
    """Whether the kept history has all the requests of this log already."""
    is_trimmed = session.place in session.source.copies.archived
    return is_trimmed and session.record["withSubagents"]["requests"] == 0
