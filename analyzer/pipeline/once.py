"""Counting each piece of work once, where several groups hold it."""

import re
from collections import defaultdict
from pathlib import Path

from turnclock.analyzer.model.record import Record
from turnclock.analyzer.model.report import ended_at
from turnclock.analyzer.pipeline.copies import Copies, unpack_fingerprints
from turnclock.analyzer.pipeline.extent import (
    Name,
    name_of,
)
from turnclock.analyzer.pipeline.history.cut_logs import adds_nothing, without_cut_logs
from turnclock.analyzer.pipeline.load import Loaded, Loader
from turnclock.analyzer.pipeline.record import Source
from turnclock.analyzer.readers import format_named
from turnclock.analyzer.sources.folders import RECORDINGS


def count_once(sessions: list[Loaded], loader: Loader, include_copied: bool) -> list[Loaded]:
    copies: dict[Source, Copies] = defaultdict(lambda: Copies(are_kept=include_copied))
    sessions = _without_doubled_exports(_without_conversions(_without_doubled_streams(sessions)))
    sessions = without_cut_logs(sessions, copies)
    if include_copied:
        forks = (s for s in sessions if s.record["provenance"]["hadCopies"] and not s.is_archived)
        copies = {fork.source: copies[fork.source] for fork in forks} | copies
    else:
        sessions = _shared_work(sessions, copies)
    return [own for own in _reloaded(sessions, copies, loader) if not adds_nothing(own)]


def _without_doubled_streams(sessions: list[Loaded]) -> list[Loaded]:
    """Where a session's stream and its saved log are both here, the log says more."""
    streams = {s for s in sessions if s.record["provenance"]["isStream"]}
    saved = {name_of(s.record) for s in sessions if s not in streams and s.record["session"]["id"]}
    return [s for s in sessions if s not in streams or name_of(s.record) not in saved]


def _without_conversions(sessions: list[Loaded]) -> list[Loaded]:
    """Of a conversion and its original, the original says more, unless it is a stream."""
    facts = {own: own.record["session"] for own in sessions}
    sources = {
        own: made_from(identity)
        for own, identity in facts.items()
        if (made_from := format_named(identity["format"]).made_from)
    }
    originals = {
        (folder, name): own
        for own in (sessions if sources else ())
        if own not in sources
        for folder in Path(facts[own]["path"]).parents
        for name in filter(None, (facts[own]["id"], facts[own]["agent"]))
    }
    doubled = set()
    for own, names in sources.items():
        folder = Path(facts[own]["path"]).parent
        for original in filter(None, (originals.get((folder, name or "")) for name in names)):
            doubled.add(original if original.record["provenance"]["isStream"] else own)
    return [own for own in sessions if own not in doubled]


def _without_doubled_exports(sessions: list[Loaded]) -> list[Loaded]:
    """An export names a session by its id, with a number added where ids repeat."""

    def name(record: Record) -> Name:
        began = None if record["timing"]["wallMs"] is None else record["session"]["startedAt"]
        return re.sub(r"#\d+$", "", record["session"]["id"] or "session"), began

    exports = {s for s in sessions if s.record["provenance"]["isExport"]}
    originals = {name(s.record) for s in sessions if exports and s not in exports}
    return [s for s in sessions if s not in exports or name(s.record) not in originals]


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
            not session.is_archived,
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
        if taken and not session.is_archived:
            copies[session.source].taken[session.place] = sorted(taken)
        kept.append(session)
    return kept


def _reloaded(sessions: list[Loaded], copies: dict[Source, Copies], loader: Loader) -> list[Loaded]:
    """Loads forks again, this time with or without their copied requests."""
    sources = [Source(source.group, own) for source, own in copies.items()]
    again = {(s.source.group, s.place): s for s in loader.load(sources)}
    return [again.get((s.source.group, s.place), s) for s in sessions]
