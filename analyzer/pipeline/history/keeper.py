"""Which entries of the kept history stand in for a log, and which a newer reading replaces."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from turnclock.analyzer.model.record import Record
from turnclock.analyzer.model.report import threads
from turnclock.analyzer.pipeline.discover import Paths
from turnclock.analyzer.pipeline.extent import (
    Name,
    has_as_much,
    holds_all_of,
    name_of,
)
from turnclock.analyzer.pipeline.group import Group
from turnclock.analyzer.pipeline.history.entries import Entry, HistoryFolder
from turnclock.analyzer.pipeline.history.states import (
    is_current,
    log_states,
    replaces,
    sizes_of,
    without_text,
)
from turnclock.analyzer.pipeline.load import Loaded
from turnclock.analyzer.pipeline.record import Source
from turnclock.analyzer.sources.folders import RECORDINGS

_NO_LOGS = Source(Group())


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
        sizes = list(map(sizes_of, group.families))
        return all(own and self._sizes.issuperset(own.items()) for own in sizes)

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
            earlier = self._outdated_by(whole[session.source.group, session.place])
            kept = next((entry for entry in earlier if is_current(entry, session)), None)
            if kept is None:
                record, logs = without_text(session.record), log_states(session)
                kept = self._folder.add(record, logs, replaces_one=bool(earlier))
            current.add(kept)
            replaced.update(earlier)
        self._folder.remove(entry for entry in replaced if entry not in current)
        self.has_kept = any(current)

    def _outdated_by(self, session: Loaded) -> list[Entry]:
        """A subagent has an entry of its own if its parent's log was missing when it was kept."""
        record = session.record
        names = {name_of(record), (record["session"]["agent"], None)}
        own = [e for name in names for e in self._entries.get(name, ()) if replaces(session, e)]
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


def _is_to_be_kept(session: Loaded) -> bool:
    """A recording belongs to its working folder, and nothing deletes it."""
    is_recording = session.record["session"]["path"].startswith(str(RECORDINGS))
    return not (session.is_archived or is_recording)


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


def _archived(record: Record) -> Record:
    marked = record.copy()
    marked["session"] = {**record["session"], "archived": True}
    marked["subagents"] = list(map(_archived, record["subagents"]))
    return marked
