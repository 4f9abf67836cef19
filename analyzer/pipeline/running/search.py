"""Where to look for the logs of running agents, and how often."""

import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from glob import escape
from pathlib import Path
from typing import Generic, TypeVar

from msgspec import Struct

from turnclock.analyzer.pipeline.discover import FoundLog
from turnclock.analyzer.pipeline.running.instances import Instance, overlap
from turnclock.analyzer.pipeline.running.recent import RecentLogs, files_below
from turnclock.analyzer.readers import usual_folders

# Each search is repeated only so often that it takes this share of a core.
_SHARE = 0.002
# The folder of an agent that has no log yet is about to get one, so it is worth more.
_EAGER_SHARE = 0.01
# Each session has a search for its subagents, so together those must stay cheap.
_SMALL_SHARE = 0.0001
_LONGEST_PAUSE_MS = 30_000
_Value = TypeVar("_Value")


class Wanted(Struct):
    """Which logs a look needs."""

    since: int
    """All logs that changed from this time on."""
    unmatched: list[Instance]
    """These processes do not name their log, so they may own any written since they started."""
    ids: set[str]
    logs: set[tuple[Path, str | None]]
    """Files, each with the id of one session in it, or None for all."""
    expected_in: list[Path]
    """The folders in which a new log is likely to appear soon."""


class Paced(Generic[_Value]):
    """A value that is worked out again only as often as its cost allows."""

    def __init__(self, work: Callable[[], _Value]) -> None:
        self._work, self._done_at, self._cost_ms = work, 0, 0.0
        self._value: _Value | None = None

    def get(self, now: int, share: float = _SHARE) -> _Value:
        pause_ms = min(self._cost_ms / share, _LONGEST_PAUSE_MS)
        if self._value is None or not 0 <= now - self._done_at < pause_ms:
            began = time.process_time()
            self._value = self._work()
            self._done_at, self._cost_ms = now, (time.process_time() - began) * 1000
        return self._value


class Search:
    def __init__(self, paths: Sequence[Path]) -> None:
        """Without paths, it looks in the usual folders, and where each process keeps its logs."""
        self._paths, self._logs = paths, RecentLogs()
        self._usual = Paced(_usual_places)
        self._places: dict[Path, Paced[list[FoundLog]]] = {}
        self._sizes: dict[Path, int] = {}
        self._open: dict[Instance, Paced[list[Path]]] = {}
        self._subagents: dict[FoundLog, Paced[list[FoundLog]]] = {}
        self._wanted = Wanted(0, [], set(), set(), [])

    def size(self) -> int:
        """The bytes of all the files in the folders that were searched."""
        return sum(self._sizes.values())

    def holders(self, instances: Sequence[Instance], now: int) -> dict[Path, Instance]:
        """The logs that these processes have open."""
        known = self._open
        self._open = {own: known.get(own) or Paced(own.open_logs) for own in instances}
        return {path: own for own, paths in self._open.items() for path in paths.get(now)}

    def sessions(self, instances: Sequence[Instance], wanted: Wanted, now: int) -> list[FoundLog]:
        if wanted.ids - self._wanted.ids:
            self._places = {}  # Every place may hold a log that was of no interest so far.
        self._wanted = wanted
        folders = [folder for instance in instances for folder in instance.folders]
        tops = self._paths or [*self._usual.get(now, _SMALL_SHARE), *folders]
        known = self._places
        self._places = {top: known.get(top) or Paced(partial(self._look_in, top)) for top in tops}
        found = []
        for top, place in self._places.items():
            is_eager = any(overlap(top, folder) for folder in wanted.expected_in)
            found += place.get(now, _EAGER_SHARE if is_eager else _SHARE)
        paths = {log.file.path for log in found if log.head.changed_at is None}
        unfound = {path for path, _ in wanted.logs} - paths
        return found + [
            log
            for log in self._logs.sessions(files_below(unfound), 0, ())
            if wanted.logs & {(log.file.path, None), (log.file.path, log.head.id)}
        ]

    def subagents(self, log: FoundLog, are_expected: bool, now: int) -> list[FoundLog]:
        """The list is the same object until it has been searched for again."""
        if log not in self._subagents:
            self._subagents[log] = Paced(lambda: self._logs.family_of(log).logs()[1:])
        return self._subagents[log].get(now, _SHARE if are_expected else _SMALL_SHARE)

    def _look_in(self, top: Path) -> list[FoundLog]:
        named = [top] if top in self._paths else []
        # The process that wrote a named log may since have gone on to another one beside it.
        beside = top.parent.glob(f"*{escape(top.suffix)}") if named and top.is_file() else [top]
        files = list(files_below(beside, named))
        self._sizes[top] = sum(file.size for file in files)
        wanted = self._wanted
        writers = (own for own in wanted.unmatched if named or top in own.folders)
        since = min([wanted.since, *(own.process.started_at for own in writers)])
        return self._logs.sessions(files, since, wanted.ids)


def _usual_places() -> list[Path]:
    """A folder that is new is also found through the process of its agent, without delay."""
    return [own.resolve() for own in usual_folders(Path.home(), os.environ) if own.exists()]
