"""Finding the logs that changed lately, again and again, without opening any twice."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from turnclock.analyzer.model.errors import UnreadableLog
from turnclock.analyzer.pipeline.discover import FoundLog, log_walker
from turnclock.analyzer.pipeline.families import Family, families_of
from turnclock.analyzer.readers.agent import Database, JsonLines
from turnclock.analyzer.readers.identify import identify, is_named_like_a_log, starts_like_a_log
from turnclock.analyzer.sources import database
from turnclock.analyzer.sources.walk import FoundFile


class RecentLogs:
    def __init__(self) -> None:
        self._known: dict[Path, tuple[object, list[FoundLog]]] = {}
        """For each file, its state when it was opened, and the sessions that it held."""

    def sessions(
        self, files: Iterable[FoundFile], since: int, ids: Collection[str]
    ) -> list[FoundLog]:
        """The main logs that changed since a time, were named, or have an id in their name."""
        found = []
        for file in files:
            is_due = file.named or any(own in file.path.name for own in ids)
            if is_due or _changed_at(file) >= since:
                logs = (log for log in self._logs_in(file) if log.head.parent_id is None)
                found += [log for log in logs if _is_recent(log, since)]
        return found

    def family_of(self, log: FoundLog) -> Family:
        others = self._known[log.file.path][1][:]
        with suppress(OSError):
            searches = log.format.relatives(log.file.path, log.head)
            paths = [path for folder, pattern in searches for path in folder.glob(pattern)]
            others += [own for file in files_below(paths) for own in self._logs_in(file)]
        subagents = dict.fromkeys(own for own in others if own.head.parent_id)
        return families_of([log, *subagents])[0]

    def _logs_in(self, file: FoundFile) -> list[FoundLog]:
        before, logs = self._known.get(file.path, (None, []))
        is_settled = logs and isinstance(logs[0].format, JsonLines)
        if not is_settled and (state := (file.size, _changed_at(file))) != before:
            logs = []
            with suppress(UnreadableLog):  # A young log may not show its format yet.
                if is_named_like_a_log(file.path) or starts_like_a_log(file.path):
                    known, heads = identify(file.path)
                    logs = [FoundLog(file, known, h) for h in heads if not h.is_telemetry]
            self._known[file.path] = state, logs
        return logs


def files_below(paths: Iterable[Path], named: Iterable[Path] = ()) -> Iterator[FoundFile]:
    """The paths are resolved, as those of a process's open files are."""
    walker = log_walker()
    tops = [*((path, True) for path in named), *((path, False) for path in paths)]
    files = (file for top, is_named in tops for file in walker.below(top.resolve(), is_named))
    return (file for file in files if not file.problem)


def _is_recent(log: FoundLog, since: int) -> bool:
    """A database holds a whole history, so each session must show its own time."""
    return not isinstance(log.format, Database) or (log.head.changed_at or 0) >= since


def _changed_at(file: FoundFile) -> int:
    """A database's latest writes are in a side file."""
    changes = [file.written_ns]
    for side in () if is_named_like_a_log(file.path) else database.side_files(file.path):
        with suppress(OSError):
            changes.append(os.stat(side).st_mtime_ns)
    return max(changes) // 10**6
