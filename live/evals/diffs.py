"""What a run changed in its workspace, as a unified diff."""

import os
from difflib import unified_diff
from pathlib import Path

DIFF_FILE = "workspace.diff"
_LARGEST_FILE_BYTES = 2**18
_MOST_BYTES = 2**24
_MOST_FILES = 20_000
_LEFT_OUT = {".git", "node_modules", ".venv", "__pycache__"}

Texts = dict[str, list[str]]


def texts_in(top: Path) -> Texts:
    """The lines of each file. One line with its size stands for a binary or a large file."""
    texts: Texts = {}
    room = _MOST_BYTES
    for folder, folders, names in os.walk(top):
        folders[:] = sorted(set(folders) - _LEFT_OUT) if len(texts) < _MOST_FILES else []
        for path in (Path(folder, name) for name in sorted(names)):
            try:
                size = path.lstat().st_size
                is_regular = path.is_file() and not path.is_symlink()
                is_small = is_regular and size <= min(room, _LARGEST_FILE_BYTES)
                data = path.read_bytes() if is_small else b"\0"
            except OSError:
                continue
            room -= len(data)
            text = f"[{size:,} bytes]" if b"\0" in data else data.decode("utf-8", "replace")
            texts[path.relative_to(top).as_posix()] = text.splitlines()
    return texts


def diff(before: Texts, top: Path) -> str:
    after, lines = texts_in(top), list[str]()
    for name in sorted({*before, *after}):
        if before.get(name) != after.get(name):
            old = f"a/{name}" if name in before else "/dev/null"
            new = f"b/{name}" if name in after else "/dev/null"
            hunks = unified_diff(before.get(name, []), after.get(name, []), old, new, lineterm="")
            lines += list(hunks) or [f"--- {old}", f"+++ {new}"]
    return "".join(f"{line}\n" for line in lines)
