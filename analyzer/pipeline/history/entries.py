"""The files of the kept history. Each holds one session, as MessagePack under gzip.

No file is ever changed. A newer state of a session gets a new file, and the older file is deleted
only after that. So commands need no lock, and a crash loses nothing.

These files are user data, and every later release must open them. If `Record` or the details of a
finding change, raise `VERSION` and convert the older entries in `_opened`. A new column of a list
needs neither, since it reads as nulls where it is missing.
"""

import os
import tempfile
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct, msgpack
from xxhash import xxh3_64_hexdigest

from turnclock.analyzer.model.errors import UnreadableLog, os_cause
from turnclock.analyzer.model.record import Record
from turnclock.analyzer.model.report import Skipped, threads
from turnclock.analyzer.sources.ci import in_ci
from turnclock.analyzer.sources.folders import data_folder
from turnclock.analyzer.sources.walk import label_of

VERSION = 2
_TIERS_BY_FACTOR = {0.5: "batch", 2: "fast", 6: "fast"}
_ENTRY, _DRAFT, _FORGOTTEN = ".msgpack.gz", ".tmp", ".forgotten"
_OFF, _ANNOUNCED = "off", "announced"
_GZIP = 31  # With this window size, zlib writes gzip's header and checksum.
_ABANDONED_SECONDS = 3600
_DAMAGED = "is a damaged entry of the kept history; restore it from a backup, or delete it"


class LogState(NamedTuple):
    path: str
    size: int
    digest: bytes
    """Of its first `size` bytes, to tell later whether the log has only grown."""


class Entry(Struct, eq=False):
    file: Path
    record: Record
    logs: list[LogState]
    """The logs that it was made from. A session in a database has none."""


class _Stored(Struct, rename="camel"):
    history_version: int
    record: dict[str, Any] = {}
    logs: list[LogState] = []


class HistoryFolder:
    def __init__(self) -> None:
        self.path = data_folder() / "history"

    @property
    def is_off(self) -> bool:
        return os.path.exists(self.path / _OFF)

    @property
    def is_used(self) -> bool:
        return not (self.is_off or in_ci())

    @property
    def has_entries(self) -> bool:
        return any(self.path.glob(f"*{_ENTRY}"))

    def switch(self, off: bool) -> None:
        if off:
            self._mark(_OFF)
        else:
            (self.path / _OFF).unlink(missing_ok=True)

    def claim_announcement(self) -> bool:
        """True until it has been noted that the user was told of the history."""
        is_first = not os.path.exists(self.path / _ANNOUNCED)
        with suppress(OSError):
            if is_first:
                self._mark(_ANNOUNCED)
        return is_first

    def read(self) -> tuple[list[Entry], list[Skipped]]:
        """The entries, and the files that cannot be opened. Those are left where they are."""
        entries: list[Entry] = []
        skipped: list[Skipped] = []
        try:
            files = self._files(_ENTRY)
        except OSError as error:
            return [], [{"path": label_of(self.path), "reason": os_cause(error)}]
        for file in files:
            try:
                entries.append(_opened(file))
            except FileNotFoundError:
                continue  # Another command has just replaced it.
            except (OSError, UnreadableLog) as error:
                reason = os_cause(error) if isinstance(error, OSError) else str(error)
                skipped.append({"path": label_of(file), "reason": reason})
        return entries, skipped

    def add(self, record: Record, logs: list[LogState], replaces_one: bool) -> Entry | None:
        """None if the user has asked to forget the session."""
        stem = _stem(record)
        if (self.path / f"{stem}{_FORGOTTEN}").exists():
            return None
        self._make()
        data = zlib.compress(msgpack.encode(_Stored(VERSION, {**record}, logs)), wbits=_GZIP)
        number, draft = tempfile.mkstemp(_DRAFT, f"{stem}-", self.path)
        try:
            with open(number, "wb") as file:
                file.write(data)
                if replaces_one:  # After a power cut, one of the two entries must be on the disk.
                    file.flush()
                    os.fsync(number)
            return Entry(Path(draft).rename(Path(draft).with_suffix(_ENTRY)), record, logs)
        finally:
            Path(draft).unlink(missing_ok=True)

    def remove(self, replaced: Iterable[Entry]) -> None:
        """Also removes the drafts that a killed command left behind."""
        for entry in replaced:
            entry.file.unlink(missing_ok=True)
        for draft in self._files(_DRAFT):
            with suppress(FileNotFoundError):
                if time.time() - draft.stat().st_mtime > _ABANDONED_SECONDS:
                    draft.unlink()

    def forget(self, record: Record) -> None:
        """The session is not kept again, even while its log exists."""
        self._mark(f"{_stem(record)}{_FORGOTTEN}")
        for file in self.path.glob(f"{_stem(record)}-*"):
            file.unlink(missing_ok=True)

    def forget_all(self) -> None:
        for file in (*self._files(_ENTRY), *self._files(_DRAFT)):
            file.unlink(missing_ok=True)

    def _files(self, suffix: str) -> list[Path]:
        try:
            return [self.path / n for n in sorted(os.listdir(self.path)) if n.endswith(suffix)]
        except (FileNotFoundError, NotADirectoryError):
            return []

    def _make(self) -> None:
        self.path.mkdir(0o700, parents=True, exist_ok=True)

    def _mark(self, name: str) -> None:
        self._make()
        (self.path / name).touch(0o600)


def _stem(record: Record) -> str:
    """The start of the names of a session's files."""
    identity = record["session"]
    return xxh3_64_hexdigest(
        ascii((identity["agent"], identity["id"] or identity["path"])).encode()
    )


def _opened(file: Path) -> Entry:
    try:
        stored = msgpack.decode(zlib.decompress(file.read_bytes(), _GZIP), type=_Stored)
    except (zlib.error, msgspec.DecodeError):
        raise UnreadableLog(_DAMAGED) from None
    if stored.history_version > VERSION:
        raise UnreadableLog(
            "is an entry of the kept history from a later release; upgrade turnclock"
        )
    record: Any = stored.record
    if not record.keys() >= Record.__required_keys__:
        raise UnreadableLog(_DAMAGED)
    if stored.history_version == 1:
        _name_tiers(record)
    return Entry(file, record, stored.logs)


def _name_tiers(record: Any) -> None:
    """Version 1 has the multiplier of a service tier in the place of its name."""
    for thread in threads(record):
        billing = thread["billing"]
        for bill in (*billing["bills"], *(billing["sums"] or ())):
            bill["tier"] = _TIERS_BY_FACTOR.get(bill.pop("factor"))
        savings = (finding["savedTokens"] for finding in thread["findings"])
        for tally in (*thread["spentTokens"].values(), *savings):
            for entry in tally:
                entry[1] = _TIERS_BY_FACTOR.get(entry[1])
