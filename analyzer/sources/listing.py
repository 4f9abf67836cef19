"""Searching a folder once for all the logs in it."""

import time
from functools import lru_cache
from pathlib import Path

COARSE_TICK_NS = 2_500_000_000
"""Some file systems give two changes within this time the same stamp."""


def globbed(folder: Path, pattern: str) -> list[Path]:
    """The sorted matches. They are searched for again only if the folder may have changed."""
    try:
        status = folder.stat()
    except OSError:
        return []
    changed = max(status.st_mtime_ns, status.st_ctime_ns)
    search = _matches if time.time_ns() - changed > COARSE_TICK_NS else _matches.__wrapped__
    return list(search(folder, pattern, (status.st_dev, status.st_ino, changed)))


@lru_cache(maxsize=64)
def _matches(folder: Path, pattern: str, state: tuple[int, int, int]) -> tuple[Path, ...]:
    return tuple(sorted(folder.glob(pattern)))
