"""Which entries of the kept history stand in for a log, and which a newer reading replaces."""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from xxhash import xxh3_64

from turnclock.analyzer.model.codes import ARGUMENT
from turnclock.analyzer.model.record import Record
from turnclock.analyzer.model.report import blank_question, threads
from turnclock.analyzer.pipeline.discover import Paths
from turnclock.analyzer.pipeline.extent import (
    Name,
    has_as_much,
    holds_all_of,
    is_same_session,
    name_of,
)
from turnclock.analyzer.pipeline.group import Group
from turnclock.analyzer.pipeline.history.entries import Entry, HistoryFolder, LogState
from turnclock.analyzer.pipeline.load import Loaded
from turnclock.analyzer.pipeline.record import Source
from turnclock.analyzer.readers.agent import Database
from turnclock.analyzer.sources.folders import RECORDINGS

_PIECE_BYTES = 2**20
_NO_LOGS = Source(Group())
_NEVER_KEPT = ("prompt", "errorMessage", "summary", ARGUMENT, "toolUseId")
"""The columns with text. Calls' ids hold no text, but are left out because they compress badly."""


class Keeper:
    """Reads the history for one command, and then adds that command's sessions to it.

    It must be created before the logs are read. Otherwise another command could keep a later state
    of a growing log in between, and our reading would look as if the log had been cut.
    """

    def __init__(self, folder: HistoryFolder, searched: Paths) -> None:
        self._folder, self._searched = folder, searched
        self.has_kept = False
        self.failure: OSError | None = None
        """Why the history could not be written. The command goes on without that."""
        entries, self.skipped = folder.read()
        self._sizes = {(log.path, log.size) for entry in entries for log in entry.logs}
        self._entries: dict[Name, list[Entry]] = defaultdict(list)
        for entry in entries:
            self._entries[name_of(entry.record)].append(entry)

    def has(self, group: Group) -> bool:
        """Whether these logs are kept as they are now, so that they need not be read for that."""
        return bool(sizes := _sizes(group)) and self._sizes.issuperset(sizes.items())

    def stand_ins(self, loaded: list[Loaded]) -> list[Loaded]:
        """The kept sessions whose logs are missing from these, or have lost something."""
        outdated = {entry for session in loaded for entry in self._outdated_by(session)}
        entries = (entry for own in self._entries.values() for entry in own)
        records = kept_sessions(entry for entry in entries if entry not in outdated)
        return [
            Loaded(_archived(own), _NO_LOGS, 0) for own in records if not self._is_elsewhere(own)
        ]

    def keep(self, counted: list[Loaded], loaded: list[Loaded]) -> None:
        """`counted` has each piece of work once, and is what is kept.

        `loaded` has the same sessions before shared work was taken out of them.
        """
        try:
            self._write(counted, loaded)
        except OSError as error:
            self.failure = error

    def _write(self, counted: list[Loaded], loaded: list[Loaded]) -> None:
        whole = {(session.source.group, session.place): session for session in loaded}
        replaced: set[Entry] = set()
        current: set[Entry | None] = set()
        for session in filter(_is_to_be_kept, counted):
            group, record = session.source.group, without_text(session.record)
            earlier, sizes = self._outdated_by(whole[group, session.place]), _sizes(group)
            kept = next((e for e in earlier if (_sizes_in(e), e.record) == (sizes, record)), None)
            if kept is None:
                logs = [LogState(path, size, _digest(path, size)) for path, size in sizes.items()]
                kept = self._folder.add(record, logs, replaces_one=bool(earlier))
            current.add(kept)
            replaced.update(earlier)
        self._folder.remove(entry for entry in replaced if entry not in current)
        self.has_kept = any(current)

    def _outdated_by(self, session: Loaded) -> list[Entry]:
        """A subagent has an entry of its own if its parent's log was missing when it was kept."""
        record = session.record
        names = {name_of(record), (record["session"]["agent"], None)}
        own = [e for name in names for e in self._entries.get(name, ()) if _replaces(session, e)]
        return own + [
            entry
            for subagent in threads(record)[1:]
            for entry in self._entries.get(name_of(subagent), ())
            if has_as_much(subagent, entry.record)
        ]

    def _is_elsewhere(self, record: Record) -> bool:
        """The log still exists, but in a folder that an agent's variable no longer names."""
        path = record["session"]["path"]
        return os.path.exists(path) and not any(map(Path(path).is_relative_to, self._searched))


def _replaces(session: Loaded, entry: Entry) -> bool:
    """Whether a new reading has all that the entry has.

    If the logs have only grown, the new reading counts even if it has less. Later records can show
    that a request was a compaction's, and a later release may read a log differently.
    """
    record, sizes = session.record, _sizes(session.source.group)
    if _sizes_in(entry) == sizes and entry.record == without_text(record):
        return True
    has_same_logs = entry.logs and all(log.path in sizes for log in entry.logs)
    if has_same_logs and any(sizes[log.path] < log.size for log in entry.logs):
        return False
    if has_same_logs and all(_digest(log.path, log.size) == log.digest for log in entry.logs):
        # One file may hold several sessions, and a young fork's start moves with its first reply.
        return is_same_session(record, entry.record) or entry.record["timing"]["requests"] == 0
    return holds_all_of(record, entry.record)


def _sizes(group: Group) -> dict[str, int]:
    """Telemetry does not count, and the size of a database says nothing about one session in it."""
    logs = (log for family in group.families for log in family.logs())
    return {log.file.label: log.file.size for log in logs if not isinstance(log.format, Database)}


def _sizes_in(entry: Entry) -> dict[str, int]:
    return {log.path: log.size for log in entry.logs}


def _digest(path: str, size: int) -> bytes:
    digest = xxh3_64()
    with suppress(OSError), open(path, "rb") as file:
        while size and (piece := file.read(min(size, _PIECE_BYTES))):
            digest.update(piece)
            size -= len(piece)
    return digest.digest()


def _is_to_be_kept(session: Loaded) -> bool:
    """A recording belongs to its working folder, and nothing deletes it."""
    is_recording = session.record["session"]["path"].startswith(str(RECORDINGS))
    return session.source is not _NO_LOGS and not is_recording


def kept_sessions(entries: Iterable[Entry]) -> list[Record]:
    """Two commands at once, or a killed one, may leave several states of one session.

    Only the fullest counts.
    """
    fullest: dict[Name, list[Record]] = defaultdict(list)
    for record in (entry.record for entry in entries):
        others = fullest[name_of(record)]
        if not any(holds_all_of(other, record) for other in others):
            others[:] = [*(other for other in others if not holds_all_of(record, other)), record]
    return [record for records in fullest.values() for record in records]


def without_text(record: Record) -> Record:
    """A copy without titles, and without what `metrics.text.add_text` adds."""
    bare = record.copy()
    bare["session"] = {**record["session"], "title": None}
    for name in ("requests", "toolEvents", "turns"):
        bare[name] = {key: own for key, own in record[name].items() if key not in _NEVER_KEPT}
    bare["questions"] = [
        blank_question(len(q["options"]), q["answer"]) for q in record["questions"]
    ]
    bare["subagents"] = list(map(without_text, record["subagents"]))
    return bare


def _archived(record: Record) -> Record:
    marked = record.copy()
    marked["session"] = {**record["session"], "archived": True}
    marked["subagents"] = list(map(_archived, record["subagents"]))
    return marked
