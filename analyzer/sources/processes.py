"""The processes on this machine. Times are epoch ms."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

import psutil

# A new process often takes another name in its first seconds, as it starts its real program.
_YOUNG_MS = 3000
# An old shell can become an agent too, with `exec`.
_RENEWAL_MS = 30_000
_Value = TypeVar("_Value")


class _Boot(NamedTuple):
    """Linux dates a process from the boot, and states the time of the boot only to the second."""

    at: int = 0
    stated_at: int = 0


class Process:
    """What cannot be read, as of another user's process or one that has gone, is empty."""

    def __init__(self, pid: int, boot: _Boot) -> None:
        self._handle = handle = psutil.Process(pid)
        self._status = ""
        with handle.oneshot():
            self.pid, self.parent, self.name = pid, handle.ppid(), handle.name()
            self.identity = pid, round(handle.create_time() * 1000) - boot.stated_at
            """It differs for a later process that gets the same id."""
            self.started_at = boot.at + self.identity[1]

    def start_ticks(self) -> int | None:
        if sys.platform != "linux":
            return None
        return round(self.identity[1] * os.sysconf("SC_CLK_TCK") / 1000)

    def words(self) -> list[str]:
        return _or(self._handle.cmdline, [])

    def variables(self) -> dict[str, str]:
        return _or(self._handle.environ, {})

    def cwd(self) -> str | None:
        return _or(self._handle.cwd, None) or None

    def open_files(self) -> list[Path]:
        return _or(lambda: [Path(file.path) for file in self._handle.open_files()], [])

    def has_terminal(self) -> bool:
        return sys.platform == "win32" or _or(self._handle.terminal, None) is not None

    def is_alive(self) -> bool:
        """A killed process stays in the table until its parent has asked for its exit code."""
        self._status = _or(self._handle.status, psutil.STATUS_ZOMBIE)
        return self._status != psutil.STATUS_ZOMBIE

    def is_suspended(self) -> bool:
        """As of the last call of `is_alive`."""
        return self._status == psutil.STATUS_STOPPED


class Processes:
    """The table of processes. Each update reads only those that are new."""

    def __init__(self) -> None:
        self.by_pid: dict[int, Process] = {}
        self._renewed_at = 0

    def update(self, now: int) -> None:
        known = self.by_pid
        if abs(now - self._renewed_at) > _RENEWAL_MS:
            known, self._renewed_at = {}, now
        self.by_pid, boot = {}, _boot()
        for pid in psutil.pids():
            if pid in known and now - known[pid].started_at > _YOUNG_MS:
                self.by_pid[pid] = known[pid]
            else:
                with suppress(psutil.Error, OSError):
                    self.by_pid[pid] = Process(pid, boot)

    def ancestors(self, process: Process) -> Iterator[Process]:
        seen = {process.pid}
        while process.parent in self.by_pid and process.parent not in seen:
            process = self.by_pid[process.parent]
            seen.add(process.pid)
            yield process

    def started_by(self, ancestor: Process, since: int) -> list[Process]:
        """The living processes below one, at any depth, that began at or after a time."""
        recent = (process for process in self.by_pid.values() if process.started_at >= since)
        below = (p for p in recent if ancestor.pid in (above.pid for above in self.ancestors(p)))
        return [process for process in below if process.is_alive()]


def _or(read: Callable[[], _Value], otherwise: _Value) -> _Value:
    try:
        return read()
    except (psutil.Error, OSError):
        return otherwise


def _boot() -> _Boot:
    if sys.platform != "linux":
        return _Boot()
    seconds = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
    return _Boot(round(seconds * 1000), round(psutil.boot_time() * 1000))
