"""Which entries of the kept history stand in for a log, and which a newer reading replaces."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from turnclock.analyzer.model.codes import ARGUMENT
from turnclock.analyzer.model.record import Record
from turnclock.analyzer.model.report import blank_question
from turnclock.analyzer.pipeline.discover import Paths
from turnclock.analyzer.pipeline.extent import Name, holds_all_of, is_same_session, name_of
from turnclock.analyzer.pipeline.group import Group
from turnclock.analyzer.pipeline.history.entries import Entry, HistoryFolder
from turnclock.analyzer.pipeline.load import Loaded
from turnclock.analyzer.pipeline.record import Source
from turnclock.analyzer.readers.agent import Database
from turnclock.analyzer.sources.folders import RECORDINGS

_NO_LOGS = Source(Group())
_NEVER_KEPT = ("prompt", "errorMessage", "summary", ARGUMENT, "toolUseId")
"""The columns with text. A call's id is none, but it is random, and so takes much room."""


class Keeper:
    """Make it before the logs are read.

    An entry that another command writes later could be ahead of a growing log as we read it, and
    that log would look as if it had been cut.
    """

    def __init__(self, folder: HistoryFolder, searched: Paths) -> None:
        self._folder, self._searched = folder, searched
        self.has_kept = False
        self.failure: OSError | None = None
        """Why the history could not be written. The command goes on without that."""
        entries, self.skipped = folder.read()
        self._sizes = {(entry.record["session"]["path"], entry.log_bytes) for entry in entries}
        self._entries: dict[Name, list[Entry]] = defaultdict(list)
        for entry in entries:
            self._entries[name_of(entry.record)].append(entry)

    def has(self, group: Group) -> bool:
        """Whether these logs are kept as they are now, so that they need not be read for that."""
        size = _log_bytes(group)
        return all((own.log.file.label, size) in self._sizes for own in group.families)

    def stand_ins(self, loaded: list[Loaded]) -> list[Loaded]:
        """The kept sessions of which no log among these holds everything."""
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
            earlier, size = self._outdated_by(whole[group, session.place]), _log_bytes(group)
            same = (entry for entry in earlier if (entry.log_bytes, entry.record) == (size, record))
            current.add(next(same, None) or self._folder.add(record, size, bool(earlier)))
            replaced.update(earlier)
        self._folder.remove(entry for entry in replaced if entry not in current)
        self.has_kept = any(current)

    def _outdated_by(self, session: Loaded) -> list[Entry]:
        """The new reading of an unchanged log counts, even if a later release finds less in it."""
        record, size = session.record, _log_bytes(session.source.group)
        return [
            entry
            for entry in self._entries.get(name_of(record), ())
            if (size and size == entry.log_bytes and is_same_session(record, entry.record))
            or holds_all_of(record, entry.record)
        ]

    def _is_elsewhere(self, record: Record) -> bool:
        """The log still exists, but in a folder that an agent's variable no longer names."""
        path = record["session"]["path"]
        return os.path.exists(path) and not any(map(Path(path).is_relative_to, self._searched))


def _log_bytes(group: Group) -> int | None:
    """Telemetry does not count, and the size of a database says nothing about one session in it."""
    logs = [log for family in group.families for log in family.logs()]
    in_database = any(isinstance(log.format, Database) for log in logs)
    return None if in_database else sum(log.file.size for log in logs)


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
