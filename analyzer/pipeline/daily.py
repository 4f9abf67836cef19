"""The telemetry that `record --history` keeps, and how a session's log finds its own.

Each run of an agent leaves one file in `telemetry/`. For each session in that file, an empty file
in `telemetry-index/` has both of their names. So finding a session's telemetry opens no other's.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

from turnclock.analyzer.sources.folders import data_folder

_SEPARATOR = "@"
_LONGEST_ID = 100


def daily_folder() -> Path:
    return data_folder() / "telemetry"


def index_folder() -> Path:
    return data_folder() / "telemetry-index"


def _safe(session_id: str) -> str:
    return quote(session_id, safe="", errors="replace")[:_LONGEST_ID]


def note_sessions(file: Path, ids: Iterable[str]) -> None:
    index_folder().mkdir(0o700, exist_ok=True)
    for session_id in ids:
        (index_folder() / f"{_safe(session_id)}{_SEPARATOR}{file.name}").touch(0o600)


def daily_files(ids: Iterable[str]) -> list[Path]:
    try:
        entries = [entry.partition(_SEPARATOR) for entry in os.listdir(index_folder())]
    except OSError:
        return []
    wanted, folder = set(map(_safe, ids)), daily_folder()
    return sorted({folder / name for own, _, name in entries if own in wanted and name})
