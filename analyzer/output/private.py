"""Keeping files with conversation text from other users and from git."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.sources.folders import OWN_FOLDER
from turnclock.analyzer.sources.git import git_lines

IGNORE_FILE = ".gitignore"
_EVERYTHING = b"\n# turnclock keeps conversation text here.\n*\n"
_REMARK = "# turnclock wrote the next file, and it holds conversation text."


def make_private_folder(folder: Path) -> None:
    """The folder must hold nothing of the user's. Below `.turnclock`, all of that is covered."""
    folder.mkdir(parents=True, exist_ok=True)
    way_up = [folder, *folder.parents]
    top = next((index for index, own in enumerate(way_up) if own.name == OWN_FOLDER.name), 0)
    for own in way_up[: top + 1]:
        with suppress(PermissionError):  # A mounted folder may belong to another user.
            own.chmod(0o700)
    if not _ignores_all(marker := way_up[top] / IGNORE_FILE):
        marker.touch(0o600)
        marker.write_bytes(marker.read_bytes() + _EVERYTHING)


def is_unused(folder: Path) -> bool:
    return not folder.exists() or all(map(_ignores_all, folder.iterdir()))


def is_private_folder(folder: Path) -> bool:
    """Whether `make_private_folder` has been here."""
    return OWN_FOLDER.name in folder.parts or _ignores_all(folder / IGNORE_FILE)


def _ignores_all(path: Path) -> bool:
    return path.name == IGNORE_FILE and path.exists() and path.read_bytes().endswith(_EVERYTHING)


def refuse_tracked(path: Path) -> None:
    """Git ignores no file that it tracks already."""
    if path.exists() and git_lines(path.resolve().parent, "ls-files", "--", path.resolve().name):
        raise TurnclockError(
            f"{path}: git tracks it, and it would get conversation text; add --redact, "
            "or print it and redirect that with > if you mean to commit the text"
        )


def created(path: Path) -> BinaryIO:
    """A new file that only its owner can read."""
    return open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600))


def private_file(path: Path) -> BinaryIO:
    """Creates a file that only its owner can read, and that git ignores."""
    if OWN_FOLDER.name in path.parent.parts:
        make_private_folder(path.parent)
    path.parent.mkdir(parents=True, exist_ok=True)
    file = created(path)
    set_ignored(path.resolve(), True)
    return file


def set_ignored(path: Path, is_ignored: bool) -> None:
    """Lists a file in the repository's `info/exclude`, or takes our own entry out again.

    That list is never committed, so no file of the user's project changes.
    """
    folder = path.absolute().parent
    if not any((above / ".git").exists() for above in (folder, *folder.parents)):
        return
    if is_ignored and git_lines(folder, "check-ignore", "--no-index", "--", path.name):
        return
    if located := git_lines(folder, "rev-parse", "--git-path", "info/exclude", "--show-prefix"):
        exclude, prefix = folder / located[0], "".join(located[1:])
        pattern = re.sub(r"[][*?\\ ]", r"\\\g<0>", f"/{prefix}{path.name}").replace("\n", "?")
        entry = os.fsencode(f"\n{_REMARK}\n{pattern}\n")
        with suppress(OSError):  # Nobody can commit to a repository that is read-only.
            listed = exclude.read_bytes() if exclude.exists() else b""
            if is_ignored and entry not in listed:
                exclude.parent.mkdir(exist_ok=True)
                with exclude.open("ab") as file:
                    file.write(entry)
            elif not is_ignored and entry in listed:
                exclude.write_bytes(listed.replace(entry, b""))
