"""Counting each piece of work once, where several groups hold it."""

import re
from collections import defaultdict

from turnclock.analyzer.model.record import Record
from turnclock.analyzer.model.report import ended_at
from turnclock.analyzer.pipeline.copies import Copies, unpack_fingerprints
from turnclock.analyzer.pipeline.load import Loaded, Loader
from turnclock.analyzer.pipeline.record import Source
from turnclock.analyzer.sources.folders import RECORDINGS

_Name = tuple[str, str | None]


def count_once(sessions: list[Loaded], loader: Loader, include_copied: bool) -> list[Loaded]:
    sessions = _without_doubled_exports(_without_doubled_streams(sessions))
    if include_copied:
        forks = (s.source for s in sessions if s.record["provenance"]["hadCopies"])
        return _reloaded(sessions, dict.fromkeys(forks, Copies(are_kept=True)), loader)
    sessions, copies = _shared_work(sessions)
    return _reloaded(sessions, copies, loader)


def _name(record: Record) -> _Name:
    return record["session"]["agent"], record["session"]["id"]


def _without_doubled_streams(sessions: list[Loaded]) -> list[Loaded]:
    """Where a session's stream and its saved log are both here, the log says more."""
    streams = {s for s in sessions if s.record["provenance"]["isStream"]}
    saved = {_name(s.record) for s in sessions if s not in streams and s.record["session"]["id"]}
    return [s for s in sessions if s not in streams or _name(s.record) not in saved]


def _without_doubled_exports(sessions: list[Loaded]) -> list[Loaded]:
    """An export names a session by its id, with a number added where ids repeat."""

    def name(record: Record) -> _Name:
        began = None if record["timing"]["wallMs"] is None else record["session"]["startedAt"]
        return re.sub(r"#\d+$", "", record["session"]["id"] or "session"), began

    exports = {s for s in sessions if s.record["provenance"]["isExport"]}
    originals = {name(s.record) for s in sessions if exports and s not in exports}
    return [s for s in sessions if s not in exports or name(s.record) not in originals]


def _shared_work(sessions: list[Loaded]) -> tuple[list[Loaded], dict[Source, Copies]]:
    """The sessions that did work of their own, and the requests in them that others own.

    Shared work belongs to the log that is no fork, or else to the session that ended first.
    """
    last_end: dict[_Name, int] = defaultdict(int)
    for record in (session.record for session in sessions):
        last_end[_name(record)] = max(last_end[_name(record)], ended_at(record))

    def claim(session: Loaded) -> tuple[object, ...]:
        record, facts = session.record, session.record["provenance"]
        # Of two files of one session, the longer is the later state.
        longest_first = -len(facts["fingerprints"])
        # The agent's own log comes before a recording's copy, since only that one can still grow.
        path = record["session"]["path"]
        place = path.startswith(str(RECORDINGS)), path, session.place
        return facts["isFork"], last_end[_name(record)], longest_first, place

    owned: set[int] = set()
    kept: list[Loaded] = []
    copies: dict[Source, Copies] = defaultdict(Copies)
    for session in sorted(sessions, key=claim):
        prints = unpack_fingerprints(session.record["provenance"]["fingerprints"])
        taken = owned.intersection(prints)
        owned.update(prints)
        if taken and taken.issuperset(prints):
            continue
        if taken:
            copies[session.source].taken[session.place] = sorted(taken)
        kept.append(session)
    return kept, copies


def _reloaded(sessions: list[Loaded], copies: dict[Source, Copies], loader: Loader) -> list[Loaded]:
    """Loads forks again, this time with or without their copied requests."""
    sources = [Source(source.group, own) for source, own in copies.items()]
    again = {(s.source.group, s.place): s for s in loader.load(sources)}
    return [again.get((s.source.group, s.place), s) for s in sessions]
