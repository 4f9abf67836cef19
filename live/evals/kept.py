"""A kept run's folders as they were before and after the agent, so that it can be judged again."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.live.evals.isolation import FOLDERS, Sandbox, remove

BEFORE, AFTER = "before", "after"
_KEPT, _STATE, _SET_ASIDE = "kept", "state.json", "set-aside"


class State(msgspec.Struct):
    """It is written last, and so proves that both copies are whole."""

    values: dict[str, str]
    had_helpers: bool
    """Setup had left a process running, such as a database."""


def keep_before(box: Sandbox) -> None:
    """A workspace that is used in place is not ours to copy."""
    if not box.cell.case.workspace:
        try:
            _copy(box.root, box.root / _KEPT / BEFORE)
        except OSError:
            remove(box.root / _KEPT)


def keep_after(box: Sandbox, had_helpers: bool) -> None:
    if (box.root / _KEPT / BEFORE).exists():
        with suppress(OSError):
            _copy(box.root, box.root / _KEPT / AFTER)
            state = msgspec.json.encode(State(box.values, had_helpers))
            (box.root / _KEPT / _STATE).write_bytes(state)


def state_in(root: Path) -> State | None:
    """None if the run was not kept whole."""
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((root / _KEPT / _STATE).read_bytes(), type=State)
    return None


@contextmanager
def restored(root: Path, moment: str) -> Iterator[None]:
    """Puts a copy of the run's folders in their old place, since files may hold their own paths.

    What is there now may have the user's changes. It is moved aside meanwhile, and then moved back.
    """
    aside = root / _SET_ASIDE
    if aside.exists():
        raise TurnclockError(
            f"{aside}: holds the run's folders from a --rejudge that was killed; move them back "
            f"into {root}, and remove {aside.name}"
        )
    aside.mkdir()
    moved = []
    try:
        for name in FOLDERS:
            with suppress(FileNotFoundError):
                (root / name).rename(aside / name)
            moved.append(name)
        _copy(root / _KEPT / moment, root)
        yield
    finally:
        for name in moved:
            remove(root / name)
            with suppress(FileNotFoundError):
                (aside / name).rename(root / name)
        aside.rmdir()


def _copy(source: Path, target: Path) -> None:
    for name in FOLDERS:
        if (source / name).exists():  # The agent may have removed it.
            shutil.copytree(source / name, target / name, symlinks=True)
