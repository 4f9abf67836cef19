"""The folders in which turnclock keeps files for its user."""

import os
import time
from pathlib import Path

from platformdirs import user_cache_path, user_data_path

OWN_FOLDER = Path(".turnclock")
"""It lies in the working folder, and holds runs, evals and recordings."""
RECORDINGS = OWN_FOLDER / "recordings"


def cache_folder() -> Path:
    return _moved("TURNCLOCK_CACHE_DIR") or user_cache_path("turnclock", appauthor=False)


def data_folder() -> Path:
    return _moved("TURNCLOCK_DATA_DIR") or user_data_path("turnclock", appauthor=False)


def new_name() -> str:
    """A name for a run's file or folder. Such names sort by time."""
    return f"{time.strftime('%Y-%m-%dT%H-%M-%S')}_{os.urandom(3).hex()}"


def _moved(variable: str) -> Path | None:
    return Path(os.path.expanduser(moved)) if (moved := os.environ.get(variable)) else None
