"""The cache: values by key, in one private SQLite file. Whatever goes wrong with it is a miss."""

import os
import sqlite3
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from xxhash import xxh3_64_digest, xxh3_128_digest

from turnclock.analyzer.sources.listing import COARSE_TICK_NS

MOST_BYTES = 256 * 2**20
_FILE = "reduced.sqlite"
_LOCK_WAIT_SECONDS = 0.25
_MOST_UNSAVED_BYTES = 4 * 2**20
_DAY_SECONDS = 86_400
_CHECKSUM_BYTES = 8
_ROW_BYTES = 64  # A row's key, date and share of the index.
# A file that changes twice within one tick of its file system's clock keeps its times. Some file
# systems tick every few milliseconds, and those that store whole seconds every one or two.
_FINE_TICK_NS = 50_000_000
_TABLE = "CREATE TABLE IF NOT EXISTS kept (key BLOB PRIMARY KEY, day INT, value BLOB)"
_EVICTION = f"""DELETE FROM kept WHERE rowid IN (SELECT rowid FROM (
    SELECT rowid, sum(length(value) + {_ROW_BYTES}) OVER (ORDER BY day DESC, rowid DESC) AS total
    FROM kept) WHERE total > ?)"""


class Store:
    """Without a folder it keeps nothing. Writes are gathered, so that the lock is held briefly."""

    def __init__(self, folder: Path | None = None) -> None:
        self._path = folder and folder / _FILE
        self._today = int(time.time() // _DAY_SECONDS)
        self._database: sqlite3.Connection | None = None
        self._unsaved: dict[bytes, bytes] = {}
        self._unsaved_bytes = 0
        self._used: list[tuple[int, bytes]] = []

    def key(self, facts: object, files: Iterable[Path] = ()) -> bytes | None:
        """A key that changes with the facts, with any of the files, and with turnclock's code.

        It is None if a file changed so recently that a further change might not show.
        """
        if self._path is None:
            return None
        states: list[object] = [_build(), facts]
        for path in files:
            try:
                status = os.stat(path)
            except OSError as error:
                states.append(error.errno)
                continue
            # A program can set a file's mtime back, but not its ctime.
            changed = status.st_ctime_ns
            if abs(time.time_ns() - changed) < (
                _FINE_TICK_NS if changed % 10**9 else COARSE_TICK_NS
            ):
                return None
            states.append((status.st_ino, status.st_size, status.st_mtime_ns, changed))
        return xxh3_128_digest(ascii(states).encode())

    def get(self, key: bytes | None) -> bytes | None:
        if key is None or key in self._unsaved:
            return key and self._unsaved[key]
        with self._guarded():
            query = "SELECT day, value FROM kept WHERE key = ? AND typeof(value) = 'blob'"
            for day, stored in self._opened().execute(query, [key]).fetchall():
                value: bytes = stored[_CHECKSUM_BYTES:]
                # SQLite does not notice damage inside a value.
                if stored[:_CHECKSUM_BYTES] == _checksum(key, value):
                    if day != self._today:
                        self._used.append((self._today, key))
                    return value
        return None

    def put(self, key: bytes | None, value: bytes) -> None:
        if key is not None:
            self._unsaved[key] = value
            self._unsaved_bytes += len(value)
            if self._unsaved_bytes > _MOST_UNSAVED_BYTES:
                self.save()

    def close(self) -> None:
        if self._unsaved or self._used:
            self.save()
        if self._database:
            self._database.close()
        self._path = None

    def save(self) -> None:
        """Past the size limit, the entries that were used longest ago are dropped."""
        unsaved, self._unsaved, self._unsaved_bytes = self._unsaved, {}, 0
        rows = ((key, self._today, _checksum(key, value) + value) for key, value in unsaved.items())
        with self._guarded(), self._opened() as database:
            database.executemany("INSERT OR REPLACE INTO kept VALUES (?, ?, ?)", rows)
            database.executemany("UPDATE kept SET day = ? WHERE key = ?", self._used)
            size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            if database.execute(size).fetchone()[0] > MOST_BYTES:
                database.execute(_EVICTION, [MOST_BYTES // 2])
        self._used = []

    def _opened(self) -> sqlite3.Connection:
        if self._path is None:
            raise FileNotFoundError
        if self._database is None:
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with suppress(FileExistsError):
                self._path.touch(0o600, exist_ok=False)
            # Another user's file could hold any figures.
            if self._path.stat().st_uid != getattr(os, "geteuid", lambda: 0)():
                raise PermissionError
            self._database = sqlite3.connect(self._path, timeout=_LOCK_WAIT_SECONDS)
            self._database.execute("PRAGMA synchronous = OFF")  # Checksums reveal a torn write.
            if not self._path.stat().st_size:
                self._database.execute("PRAGMA auto_vacuum = FULL")
            self._database.execute(_TABLE)
        return self._database

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """After a failure, the command goes on without the cache. A corrupt file is deleted."""
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if self._path and code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                with suppress(OSError):
                    self._path.unlink()
            self._path = None


def clear(folder: Path) -> None:
    (folder / _FILE).unlink(missing_ok=True)


def _checksum(key: bytes, value: bytes) -> bytes:
    return xxh3_64_digest(value, seed=int.from_bytes(key[:8]))


@cache
def _build() -> bytes:
    """Two builds may share a version number, so this goes by the files of the code itself."""
    # Installing a library writes all of its files, so one of them stands for the rest.
    libraries = (find_spec(name) for name in ("genai_prices", "msgspec"))
    paths = [spec.origin for spec in libraries if spec and spec.origin]
    for folder, below, names in os.walk(os.path.normpath(__file__ + "/../..")):
        below[:] = sorted(set(below) - {"__pycache__"})
        paths += [f"{folder}/{name}" for name in sorted(names) if name.endswith(".py")]
    states = [(status.st_size, status.st_mtime_ns) for status in map(os.stat, paths)]
    return xxh3_128_digest(ascii((sys.version, states)).encode())
