"""Reading the lines that were appended to a file since the last look."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from io import BufferedReader
from math import inf
from pathlib import Path

from msgspec import Struct
from xxhash import xxh3_64_intdigest

from turnclock.analyzer.sources.files import MAX_LINE_BYTES, open_log
from turnclock.analyzer.sources.records import Intake

_SAMPLE_BYTES = 512
FileStates = list[tuple[int, int, int]]


def file_states(paths: Iterable[Path | str]) -> FileStates:
    """A value that changes when one of the files does."""
    states = []
    for path in paths:
        with suppress(OSError):
            status = os.stat(path)
            states.append((status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return states


class Mark(Struct, frozen=True):
    """How far a file was read, with enough to tell that it is still the same file."""

    size: int = 0
    digest: int = xxh3_64_intdigest(b"")

    @classmethod
    def at(cls, file: BufferedReader, size: int) -> "Mark":
        sample = b""
        for start in (0, max(0, size - _SAMPLE_BYTES)):
            file.seek(start)
            sample += file.read(min(size, _SAMPLE_BYTES))
        return cls(size, xxh3_64_intdigest(sample))

    def holds_for(self, path: Path) -> bool:
        with open_log(path) as file:
            return Mark.at(file, self.size) == self


class Window(Struct, frozen=True):
    """The end of a file, with the few earlier lines that a reader needs to understand it."""

    start: int = 0
    lines_before: int = 0
    carried: dict[str, tuple[int, int]] = {}
    """For each pattern, the number and the offset of the last earlier line that has it."""

    def moved_to(self, line: int, path: Path, patterns: Sequence[str]) -> "Window":
        """The file's first line is always carried along."""
        searches = {pattern: re.compile(pattern.encode()).search for pattern in patterns}
        offset, number, carried = self.start, self.lines_before, {"": (1, 0)} | self.carried
        with open_log(path) as file:
            file.seek(offset)
            while number < line - 1 and (text := file.readline(MAX_LINE_BYTES)):
                number += text.endswith(b"\n")
                carried |= {p: (number, offset) for p, search in searches.items() if search(text)}
                offset += len(text)
        return Window(offset, number, carried)


class Tail:
    def __init__(self, path: Path, intake: Intake, window: Window | None = None) -> None:
        self.path, self.intake, self._window = path, intake, window or Window()
        self.mark = Mark()
        self._half_line = b""

    def read_more(self, until: float = inf) -> bool:
        """Feeds the new whole lines to the intake, and returns whether there were any.

        It stops at the offset `until`.
        """
        before = self.intake.line
        with open_log(self.path) as file:
            if self.mark.size < self._window.start:
                self.intake.feed_lines(self._carried_lines(file))
                self.intake.line = self._window.lines_before
            file.seek(max(self.mark.size, self._window.start))
            self.intake.feed_lines(enumerate(self._whole_lines(file, until), self.intake.line + 1))
            self.mark = Mark.at(file, file.tell())
        return self.intake.line > before

    def _carried_lines(self, file: BufferedReader) -> Iterator[tuple[int, bytes]]:
        for number, offset in sorted(set(self._window.carried.values())):
            file.seek(offset)
            yield number, file.readline(MAX_LINE_BYTES)

    def _whole_lines(self, file: BufferedReader, until: float) -> Iterator[bytes]:
        while piece := file.readline(int(min(MAX_LINE_BYTES, until - file.tell()))):
            self._half_line = (self._half_line + piece)[:MAX_LINE_BYTES]
            if piece.endswith(b"\n"):
                yield self._half_line
                self._half_line = b""
