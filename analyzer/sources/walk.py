"""The files below the paths that a user named."""

import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from turnclock.analyzer.model.errors import TurnclockError, os_cause

STDIN = "-"
# Agents keep tool output in the last three, and that output may quote a log.
_NEVER_SEARCHED = {".git", "node_modules", "tool-results", "tool-outputs", "file-history"}


@dataclass(slots=True, frozen=True)
class Found:
    path: Path
    label: str
    """How reports name it."""
    named: bool = False
    """The user gave this very file, so anything wrong with it is worth saying."""
    size: int = 0
    problem: str | None = None


def is_named_like_a_log(path: Path) -> bool:
    name = path.name.lower()
    single_document = name.startswith("session-") and ".json" in name
    plain_name = name.removesuffix(".gz").removesuffix(".zst")
    return single_document or plain_name.endswith((".jsonl", ".ndjson"))


def label_of(path: Path) -> str:
    return os.fsencode(path).decode("utf-8", "replace")


class Walker:
    """Visits each file and folder once, however many links lead to it."""

    def __init__(self, cleanup: ExitStack) -> None:
        self._cleanup = cleanup
        self._visited: set[object] = set()
        with suppress(OSError):  # The shell has just made it, as in `report . > out.jsonl`.
            if stat.S_ISREG((output := os.fstat(1)).st_mode) and not output.st_size:
                self._visited.add((output.st_dev, output.st_ino))

    def named(self, paths: Iterable[str | os.PathLike[str]]) -> Iterator[Found]:
        for given in paths:
            if given == STDIN:
                yield self._standard_input()
            elif not os.fspath(given):
                raise TurnclockError("a path is empty; is a shell variable unset?")
            else:
                yield from self.below(Path(os.path.expanduser(given)), named=True)

    def below(self, top: Path, named: bool = False) -> Iterator[Found]:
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
                    names = sorted(set(os.listdir(path)) - _NEVER_SEARCHED, reverse=True)
                    stack += [path / name for name in names]
                elif stat.S_ISREG(status.st_mode):
                    yield Found(path, label_of(path), is_named, status.st_size)
                elif is_named and stat.S_ISFIFO(status.st_mode):
                    with path.open("rb") as pipe:
                        yield self._spool(pipe, label_of(path))
                else:
                    yield Found(path, label_of(path), is_named, problem="is not a regular file")
            except OSError as error:
                yield Found(path, label_of(path), is_named or is_folder, problem=os_cause(error))

    def _is_new(self, path: Path, status: os.stat_result) -> bool:
        key = (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
        is_new = key not in self._visited
        self._visited.add(key)
        return is_new

    def _standard_input(self) -> Found:
        if sys.stdin is None or sys.stdin.isatty():
            raise TurnclockError("`-` reads a log from standard input, but nothing is piped in")
        return self._spool(sys.stdin.buffer, STDIN)

    def _spool(self, pipe: IO[bytes], label: str) -> Found:
        """A pipe can be read only once, and a log is opened more than once."""
        path = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory())) / "piped"
        with path.open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
        return Found(path, label, True, path.stat().st_size)
