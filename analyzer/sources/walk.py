"""The files below the paths that a user named."""

import atexit
import os
import shutil
import stat
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from msgspec import Struct

from turnclock.analyzer.model.errors import TurnclockError, os_cause

STDIN = "-"
_NEVER_SEARCHED = {".git", "node_modules"}


class FoundFile(Struct, frozen=True):
    path: Path
    label: str
    """How reports name it."""
    named: bool = False
    """The user gave this very file, so anything wrong with it is worth saying."""
    size: int = 0
    changed_ns: int = 0
    """The time of its last change. Copying a file counts as one, and so does setting its date."""
    problem: str | None = None
    is_piped: bool = False
    written_ns: int = 0
    """The time at which its content was last written."""

    @property
    def absolute(self) -> str:
        return label_of(os.path.abspath(self.path))


def label_of(path: Path | str) -> str:
    return os.fsencode(path).decode("utf-8", "replace")


class Walker:
    """Visits each file and folder once, however many links lead to it."""

    def __init__(self, unsearched: Iterable[str] = ()) -> None:
        """`unsearched` has the names of further folders to stay out of."""
        self._unsearched = _NEVER_SEARCHED.union(unsearched)
        self._visited: set[object] = set()
        # With `report . > out.jsonl`, the shell has just made an empty file that looks like a log.
        with suppress(OSError):
            if stat.S_ISREG((output := os.fstat(1)).st_mode) and not output.st_size:
                self._visited.add((output.st_dev, output.st_ino))

    def named(self, paths: Iterable[str | os.PathLike[str]]) -> Iterator[FoundFile]:
        for given in paths:
            if given == STDIN:
                yield self._standard_input()
            elif not os.fspath(given):
                raise TurnclockError("a path is empty; is a shell variable unset?")
            else:
                yield from self.below(Path(os.path.expanduser(given)), named=True)

    def below(self, top: Path, named: bool = False) -> Iterator[FoundFile]:
        stack = [top]
        while stack:
            path = stack.pop()
            is_named, is_folder = named and path is top, False
            try:
                status = path.stat()
                is_folder = stat.S_ISDIR(status.st_mode)
                if not self._is_new(path, status):
                    continue
                if is_folder:
                    names = sorted(set(os.listdir(path)) - self._unsearched, reverse=True)
                    stack += [path / name for name in names]
                elif stat.S_ISREG(status.st_mode):
                    changed = max(status.st_mtime_ns, status.st_ctime_ns)
                    facts = path, label_of(path), is_named, status.st_size, changed
                    yield FoundFile(*facts, written_ns=status.st_mtime_ns)
                elif is_named and stat.S_ISFIFO(status.st_mode):
                    with path.open("rb") as pipe:
                        yield self._spool(pipe, label_of(path))
                else:
                    yield FoundFile(path, label_of(path), is_named, problem="is not a regular file")
            except OSError as error:
                yield FoundFile(
                    path, label_of(path), is_named or is_folder, problem=os_cause(error)
                )

    def forget(self, path: Path) -> None:
        """Lets the file be visited once more."""
        with suppress(OSError):
            self._visited.discard(_identity(path, path.stat()))

    def _is_new(self, path: Path, status: os.stat_result) -> bool:
        key = _identity(path, status)
        is_new = key not in self._visited
        self._visited.add(key)
        return is_new

    def _standard_input(self) -> FoundFile:
        if sys.stdin is None or sys.stdin.isatty():
            raise TurnclockError("`-` reads a log from standard input, but nothing is piped in")
        return self._spool(sys.stdin.buffer, STDIN)

    def _spool(self, pipe: IO[bytes], label: str) -> FoundFile:
        """A pipe can be read only once, so it is copied to a file that lasts until the exit."""
        import tempfile

        path = Path(tempfile.mkdtemp()) / "piped"
        atexit.register(shutil.rmtree, path.parent, ignore_errors=True)
        with path.open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
        return FoundFile(path, label, True, path.stat().st_size, time.time_ns(), is_piped=True)


def _identity(path: Path, status: os.stat_result) -> object:
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
