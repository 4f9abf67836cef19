"""Counting each piece of work once, where several groups hold it."""

import re
from collections import defaultdict

from turnclock.analyzer.model.record import Record
from turnclock.analyzer.model.report import ended_at, threads
from turnclock.analyzer.pipeline.copies import Copies, unpack_fingerprints
from turnclock.analyzer.pipeline.extent import (
    Name,
    has_as_much,
    is_same_session,
    lies_within,
    name_of,
    span_of,
)
from turnclock.analyzer.pipeline.load import Loaded, Loader
from turnclock.analyzer.pipeline.record import Source
from turnclock.analyzer.sources.folders import RECORDINGS


def count_once(sessions: list[Loaded], loader: Loader, include_copied: bool) -> list[Loaded]:
    copies: dict[Source, Copies] = defaultdict(lambda: Copies(are_kept=include_copied))
    sessions = _without_doubled_exports(_without_doubled_streams(sessions))
    sessions = _without_cut_logs(sessions, copies)
    if include_copied:
        forks = (s for s in sessions if s.record["provenance"]["hadCopies"] and not _is_archived(s))
        copies = {fork.source: copies[fork.source] for fork in forks} | copies
    else:
        sessions = _shared_work(sessions, copies)
    return [own for own in _reloaded(sessions, copies, loader) if not _adds_nothing(own)]


def _adds_nothing(session: Loaded) -> bool:
    """Whether the kept history has all the requests of this log already."""
    is_trimmed = session.place in session.source.copies.archived
    return is_trimmed and session.record["withSubagents"]["requests"] == 0


def _is_archived(session: Loaded) -> bool:
    return session.record["session"]["archived"]


def _without_doubled_streams(sessions: list[Loaded]) -> list[Loaded]:
    """Where a session's stream and its saved log are both here, the log says more."""
    streams = {s for s in sessions if s.record["provenance"]["isStream"]}
    saved = {name_of(s.record) for s in sessions if s not in streams and s.record["session"]["id"]}
    return [s for s in sessions if s not in streams or name_of(s.record) not in saved]


def _without_doubled_exports(sessions: list[Loaded]) -> list[Loaded]:
    """An export names a session by its id, with a number added where ids repeat."""

    def name(record: Record) -> Name:
        began = None if record["timing"]["wallMs"] is None else record["session"]["startedAt"]
        return re.sub(r"#\d+$", "", record["session"]["id"] or "session"), began

    exports = {s for s in sessions if s.record["provenance"]["isExport"]}
    originals = {name(s.record) for s in sessions if exports and s not in exports}
    return [s for s in sessions if s not in exports or name(s.record) not in originals]


def _without_cut_logs(sessions: list[Loaded], copies: dict[Source, Copies]) -> list[Loaded]:
    """Leaves out a log if the kept history has more of its session.

    If the session went on after its log lost something, only the new work is taken from the log.
    """
    archived: dict[Name, list[Record]] = defaultdict(list)
    for session in filter(_is_archived, sessions):
        for thread in threads(session.record):
            archived[name_of(thread)].append(thread)
        if session.record["session"]["id"]:  # Its log may lose the id together with its start.
            archived[session.record["session"]["agent"], None].append(session.record)
    kept = []
    for session in sessions:
        record = session.record
        namesakes = () if _is_archived(session) else archived.get(name_of(record), ())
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


def _shared_work(sessions: list[Loaded], copies: dict[Source, Copies]) -> list[Loaded]:
    """The sessions that did work of their own. `copies` gets the requests in them that others own.

    Shared work belongs to the log that is no fork, or else to the session that ended first. An
    archived session comes before all, since it cannot be read again without that work.
    """
    last_end: dict[Name, int] = defaultdict(int)
    for record in (session.record for session in sessions):
        last_end[name_of(record)] = max(last_end[name_of(record)], ended_at(record))

    def claim(session: Loaded) -> tuple[object, ...]:
        record, facts = session.record, session.record["provenance"]
        # Of two files of one session, the longer is the later state.
        longest_first = -len(facts["fingerprints"])
        # The agent's own log comes before a recording's copy, since only that one can still grow.
        path = record["session"]["path"]
        place = path.startswith(str(RECORDINGS)), path, session.place
        return (
            not _is_archived(session),
            facts["isFork"],
            last_end[name_of(record)],
            longest_first,
            place,
        )

    owned: set[int] = set()
    kept: list[Loaded] = []
    for session in sorted(sessions, key=claim):
        prints = unpack_fingerprints(session.record["provenance"]["fingerprints"])
        taken = owned.intersection(prints)
        owned.update(prints)
        if taken and taken.issuperset(prints):
            continue
        if taken and not _is_archived(session):
            copies[session.source].taken[session.place] = sorted(taken)
        kept.append(session)
    return kept


def _reloaded(sessions: list[Loaded], copies: dict[Source, Copies], loader: Loader) -> list[Loaded]:
    """Loads forks again, this time with or without their copied requests."""
    sources = [Source(source.group, own) for source, own in copies.items()]
    again = {(s.source.group, s.place): s for s in loader.load(sources)}
    return [again.get((s.source.group, s.place), s) for s in sessions]
