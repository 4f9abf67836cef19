"""Bytes by key, in one private SQLite file. Whatever goes wrong with it, the caller gets a miss."""

import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from xxhash import xxh3_64_digest

MOST_BYTES = 256 * 2**20
_FILE = "reduced.sqlite"
_LOCK_WAIT_SECONDS = 0.25
_KEYS_PER_QUERY = 500
_DAY_SECONDS = 86_400
_CHECKSUM_BYTES = 8
_ROW_BYTES = 64  # A row's key, date and share of the index.
_TABLE = "CREATE TABLE IF NOT EXISTS kept (key BLOB PRIMARY KEY, day INT, value BLOB)"
_EVICTION = f"""DELETE FROM kept WHERE rowid IN (SELECT rowid FROM (
    SELECT rowid, sum(length(value) + {_ROW_BYTES}) OVER (ORDER BY day DESC, rowid DESC) AS total
    FROM kept) WHERE total > ?)"""


class Store:
    """Writes wait in memory until `save`, so that the file is locked only for a moment."""

    def __init__(self, folder: Path) -> None:
        self._path, self._today = folder / _FILE, int(time.time() // _DAY_SECONDS)
        self._new: dict[bytes, bytes] = {}
        self._used: list[bytes] = []

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found = {key: self._new[key][_CHECKSUM_BYTES:] for key in keys if key in self._new}
        with suppress(OSError, sqlite3.Error), self._opened(create=False) as database:
            for start in range(0, len(keys), _KEYS_PER_QUERY):
                some = keys[start : start + _KEYS_PER_QUERY]
                query = f"SELECT * FROM kept WHERE key IN ({','.join('?' * len(some))})"
                for key, day, value in database.execute(query, some):
                    # SQLite does not notice damage inside a value.
                    if isinstance(value, bytes) and value == _checked(key, value[_CHECKSUM_BYTES:]):
                        found[key] = value[_CHECKSUM_BYTES:]
                        self._used += [key] * (day != self._today)
        return found

    def put(self, key: bytes, value: bytes) -> None:
        self._new[key] = _checked(key, value)

    def save(self) -> None:
        """Past the size limit, the entries that were used longest ago are dropped."""
        if not self._new and not self._used:
            return
        with suppress(OSError, sqlite3.Error), self._opened(create=True) as database, database:
            database.execute(_TABLE)
            rows = ((key, self._today, value) for key, value in self._new.items())
            database.executemany("INSERT OR REPLACE INTO kept VALUES (?, ?, ?)", rows)
            database.executemany(
                "UPDATE kept SET day = ? WHERE key = ?", ((self._today, key) for key in self._used)
            )
            (size,) = database.execute(
                "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            ).fetchone()
            if size > MOST_BYTES:
                database.execute(_EVICTION, (MOST_BYTES // 2,))

    @contextmanager
    def _opened(self, create: bool) -> Iterator[sqlite3.Connection]:
        if create:
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._path.touch(0o600)
        # Another user's file could hold any figures.
        if self._path.stat().st_uid != getattr(os, "geteuid", lambda: 0)():
            raise PermissionError
        try:
            with closing(sqlite3.connect(self._path, _LOCK_WAIT_SECONDS)) as database:
                if create:
                    database.execute("PRAGMA auto_vacuum = FULL")
                    database.execute("PRAGMA synchronous = OFF")  # Checksums reveal a torn write.
                yield database
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in (
                sqlite3.SQLITE_CORRUPT,
                sqlite3.SQLITE_NOTADB,
            ):
                self._path.unlink()
            raise


def _checked(key: bytes, value: bytes) -> bytes:
    return xxh3_64_digest(key + value) + value
