"""Bytes to records. Every line is read, or becomes a warning with its number."""

import codecs
import os
import re
from collections.abc import Callable, Container, Iterable, Iterator
from functools import partial
from io import BufferedReader, FileIO
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

import msgspec

from turnclock.analyzer.model.errors import EmptyLog, UnreadableLog
from turnclock.analyzer.model.session import Damage
from turnclock.analyzer.sources.files import MAX_LINE_BYTES, archive_kind, open_log
from turnclock.analyzer.sources.salvage import salvage, split_document

MAX_LISTED_DAMAGE = 1000
MAX_JUNK_LINES = 100_000
_TOO_LONG = f"longer than the limit of {MAX_LINE_BYTES // 2**20} MiB"
_FOREIGN = "from a log of another format; give each log a file of its own"
_HEAD_LINES = 500
_TIME_PREFIX = rb'[^{"\0]{0,200}\d\d:\d\d:\d\d[^{"\0]{0,80}\s\{\s?"'
_PREFIXED = (
    "has a time before each record, as `docker logs -t` and CI logs add; save the log without it, "
    "or remove it with: sed 's/^[^{]*//'"
)
_SHORTEST_OPENING = 40  # A shorter first line, such as a blank one, may recur without being a copy.
_MOST_REPEAT_CHECKS = 50
# A command may print a status, such as "Exporting session: ID", before its indented document.
_DOCUMENT = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*(?:(?P<status>[A-Z][\w ]{1,40}: [\w-]{1,80}\s*)?\{[ \t\r]*\n\s*\""
    rb"|\[\s*\{|\[\s*\]\s*$)"
)
_UTF16_STARTS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, b'{\0"\0', b'\0{\0"')
_UNDECODABLE = (msgspec.DecodeError, RecursionError, UnicodeDecodeError)


class BadRecord(Exception):
    """Raised by a reader, before it changes anything, for a record that lacks what it needs."""


class Consumer(Protocol):
    @property
    def decode(self) -> Callable[[bytes], Any]: ...

    def feed(self, record: Any, line: int) -> None: ...

    def knows(self, record: dict[str, Any]) -> bool:
        """Whether this is a kind of record that the reader uses. Others may have any shape."""


class Intake:
    """Feeds one log's lines to a reader, and keeps account of what was lost."""

    def __init__(self, consumer: Consumer, foreign: Container[str] = ()) -> None:
        self.consumer, self.foreign = consumer, foreign
        self.line = 0
        self._damage: list[Damage] = []
        self._unlisted = 0
        self._junk = (0, 0)
        """The last line without a record, and how many such lines led up to it."""

    def read(self, path: Path) -> None:
        with open_log(path) as file:
            self.feed_lines(_without_repeats(numbered(file), path))

    def feed_lines(self, lines: Iterator[tuple[int, bytes]]) -> None:
        decode, feed, foreign = self.consumer.decode, self.consumer.feed, self.foreign
        number = self.line
        try:
            for number, line in lines:
                try:
                    record = decode(line)
                    if foreign and record.type in foreign:
                        raise BadRecord
                    feed(record, number)
                except (*_UNDECODABLE, BadRecord):
                    self.take(line, number)
                    self._refuse_endless_junk(number)
        finally:
            self.line = number

    def take(self, line: bytes, number: int) -> None:
        """Read one line of any quality."""
        if len(line) >= MAX_LINE_BYTES:
            self.lose(Damage("line-too-long", number, _TOO_LONG))
            return
        records, problem = salvage(line)
        self._junk = (self._junk[0], 0) if records else self._junk
        if problem:
            self.lose(Damage("unreadable-line", number, problem))
        for record in records:
            loose = _loose(record)
            if loose and isinstance(kind := loose.get("type"), str) and kind in self.foreign:
                self.lose(Damage("invalid-record", number, _FOREIGN))
                continue
            try:
                self.consumer.feed(self.consumer.decode(record), number)
            except (*_UNDECODABLE, BadRecord) as error:
                if loose is None or self.consumer.knows(loose):
                    self.lose(invalid_record(number, error))

    def _refuse_endless_junk(self, number: int) -> None:
        last, in_a_row = self._junk
        self._junk = (number, in_a_row + 1 if number == last + 1 else 1)
        if self._junk[1] > MAX_JUNK_LINES:
            raise UnreadableLog(f"has over {MAX_JUNK_LINES:,} lines in a row without a record")

    def lose(self, damage: Damage) -> None:
        if len(self._damage) < MAX_LISTED_DAMAGE:
            self._damage.append(damage)
        else:
            self._unlisted += 1

    def damage(self) -> list[Damage]:
        more = Damage("unreadable-line", None, f"{self._unlisted:,} more lines were unreadable")
        return [*self._damage, more] if self._unlisted else list(self._damage)


def invalid_record(line: int, cause: Exception) -> Damage:
    return Damage("invalid-record", line, f"an invalid record ({cause})")


def starts_like_json(file: BufferedReader) -> bool:
    start = file.peek(256)[:256]
    return start.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] in (b"{", b"[") or bool(_DOCUMENT.match(start))


def grows_by_lines(path: Path) -> bool:
    """A compressed file and a JSON document are written whole."""
    with open_log(path) as file:
        is_plain = isinstance(getattr(file, "raw", None), FileIO)
        return is_plain and not _DOCUMENT.match(file.peek(256)[:256])


def numbered(file: BufferedReader) -> Iterator[tuple[int, bytes]]:
    """Lines, or the values of a JSON document. A line past the limit comes cut to the limit."""
    if opening := _DOCUMENT.match(file.peek(256)[:256]):
        data = file.read(MAX_LINE_BYTES)
        if len(data) == MAX_LINE_BYTES:
            raise UnreadableLog(f"the JSON document is {_TOO_LONG}")
        return split_document(data.replace(opening["status"] or b"", b"", 1))
    raw = getattr(file, "raw", None)
    if isinstance(raw, FileIO) and 0 < os.fstat(raw.fileno()).st_size < MAX_LINE_BYTES // 2:
        return enumerate(file, 1)  # No line can be too long, and this way is much faster.
    return _cut_lines(file)


def _cut_lines(file: BufferedReader) -> Iterator[tuple[int, bytes]]:
    for pair in enumerate(iter(partial(file.readline, MAX_LINE_BYTES), b""), 1):
        yield pair
        if len(pair[1]) == MAX_LINE_BYTES:
            rest = pair[1]
            while rest and not rest.endswith(b"\n"):
                rest = file.readline(2**22)


def _without_repeats(lines: Iterator[tuple[int, bytes]], path: Path) -> Iterator[tuple[int, bytes]]:
    """Passes over a copy of the file's start, as `cat log >> all` leaves when it is run twice."""
    if (opening := next(lines, None)) is None:
        return
    yield opening
    first, kept = opening[1], 1
    checks = _MOST_REPEAT_CHECKS if len(first) >= _SHORTEST_OPENING else 0
    for pair in lines:
        if pair[1] == first and checks:
            checks -= 1
            if _repeats_start(path, pair[0], kept):
                next(islice(lines, kept - 1, kept - 1), None)  # Skip the rest of the copy.
                continue
        kept += 1
        yield pair


def _repeats_start(path: Path, at: int, count: int) -> bool:
    with open_log(path) as one, open_log(path) as other:
        later = (line for number, line in numbered(other) if number >= at)
        return all(
            line.rstrip() == next(later, b"").rstrip() for _, line in islice(numbered(one), count)
        )


def opening_records(file: BufferedReader) -> Iterable[dict[str, Any]]:
    """The first records, untyped, to tell the format by. Raises if there is none."""
    start = file.peek(1024)[:1024]
    if refusal := refusal_of(file):
        raise refusal
    if _DOCUMENT.match(start):
        # Most documents are one sound object, which needs none of the slow repairs.
        if whole := _loose(file.read(MAX_LINE_BYTES)):
            yield whole
            return
        file.seek(0)
    cause = None
    found = False
    for number, line in numbered(file):
        if len(line) >= MAX_LINE_BYTES:
            cause = f"line {number} is {_TOO_LONG}"
        elif (record := _loose(line)) is not None:
            found = True
            yield record
        elif not found and re.match(_TIME_PREFIX, line):
            cause = _PREFIXED
        else:
            pieces, problem = salvage(line)
            if problem and not cause:
                binary = b"\0" in start.strip(b"\0")
                cause = "is binary, not a log" if binary else f"line {number} is {problem}"
            for record in filter(None, map(_loose, pieces)):
                found = True
                yield record
        if number >= _HEAD_LINES and (found or cause or number > 100 * _HEAD_LINES):
            break
    if not found:
        raise UnreadableLog(cause) if cause else EmptyLog("is empty")


def refusal_of(file: BufferedReader) -> UnreadableLog | None:
    """The error for a file whose first bytes show that it cannot be read as it is."""
    start = file.peek(1024)[:1024]
    if start.startswith(_UTF16_STARTS):
        return UnreadableLog("is UTF-16 text; save it as UTF-8")
    if kind := archive_kind(start):
        return UnreadableLog(f"is a {kind} archive; unpack it, and name the folder")
    return None


def _loose(data: bytes) -> dict[str, Any] | None:
    try:
        value = msgspec.json.decode(data)
    except _UNDECODABLE:
        return None
    return value if isinstance(value, dict) else None
