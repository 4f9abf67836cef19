"""Reading an agent's SQLite file while the agent may be writing to it."""

import sqlite3
from collections.abc import Container, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from turnclock.analyzer.model.errors import UnreadableLog

_LOCK_WAIT_SECONDS = 5
_CATALOGUES = ("sqlite_master", "sqlite_schema")


def side_files(path: Path) -> list[Path]:
    """Recent writes are in these files, beside the file that a link leads to."""
    return [Path(f"{path.resolve()}{suffix}") for suffix in ("-wal", "-journal")]


@contextmanager
def opened(path: Path, tables: Container[str]) -> Iterator[sqlite3.Connection]:
    """A read-only snapshot. Only `tables` can be read, since others may hold credentials."""

    def authorize(action: int, table: str | None, *_: object) -> int:
        is_other = (
            action == sqlite3.SQLITE_READ and table not in tables and table not in _CATALOGUES
        )
        return sqlite3.SQLITE_DENY if is_other else sqlite3.SQLITE_OK

    # Even a read-only connection makes the side files that are missing, unless it is told that
    # nobody writes.
    is_in_use = any(side.exists() for side in side_files(path))
    address = f"{path.resolve().as_uri()}?mode=ro{'' if is_in_use else '&immutable=1'}"
    try:
        with closing(sqlite3.connect(address, timeout=_LOCK_WAIT_SECONDS, uri=True)) as database:
            database.text_factory = lambda data: data.decode("utf-8", "replace")
            database.row_factory = sqlite3.Row
            database.set_authorizer(authorize)
            database.execute("BEGIN")
            yield database
    except sqlite3.Error as error:
        raise UnreadableLog(f"is a database that cannot be read: {error}") from error


def tables_in(database: sqlite3.Connection) -> dict[str, str]:
    """The name of each table, and the statement that made it."""
    return dict(database.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'"))
