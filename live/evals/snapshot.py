"""The state of a file or folder, to tell later whether anything changed."""

import os
import stat
from hashlib import file_digest
from pathlib import Path

Snapshot = dict[str, str]


def snapshot(top: Path) -> Snapshot:
    """Links are not followed. Empty if there is nothing."""
    states: Snapshot = {}
    stack = [top] if os.path.lexists(top) else []
    while stack:
        path = stack.pop()
        try:
            state = _state(path)
            if path.is_dir() and not path.is_symlink():
                stack += sorted(path.iterdir())
        except OSError as error:
            state = f"unreadable {error.errno}"
        states[path.relative_to(top).as_posix()] = state
    return states


def _state(path: Path) -> str:
    mode = path.lstat().st_mode
    if stat.S_ISLNK(mode):
        return f"link {path.readlink()}"
    if not stat.S_ISREG(mode):
        return f"{mode:o}"
    with path.open("rb") as file:
        return f"{mode:o} {file_digest(file, 'sha256').hexdigest()}"


def changes(before: Snapshot, after: Snapshot) -> dict[str, list[str]]:
    kinds = {
        "changed": [name for name in before if name in after and before[name] != after[name]],
        "added": [name for name in after if name not in before],
        "removed": [name for name in before if name not in after],
    }
    return {kind: sorted(names) for kind, names in kinds.items() if names}


def digest_of(path: Path) -> str:
    return snapshot(path).get(".", "missing").rpartition(" ")[2]
