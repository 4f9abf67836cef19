"""A kept run's folders as they were before and after the agent, so that it can be judged again."""

import shutil
from contextlib import suppress
from pathlib import Path

import orjson

from turnclock.live.evals.isolation import Sandbox, remove

BEFORE, AFTER = "before", "after"
_FOLDER, _VALUES = "kept", "values.json"


def set_aside(box: Sandbox, moment: str) -> None:
    """A workspace that is used in place is not ours to copy or put back."""
    if not box.cell.case.workspace:
        with suppress(OSError):
            shutil.copytree(box.workspace.parent, box.root / _FOLDER / moment, symlinks=True)
            if moment == AFTER:
                (box.root / _FOLDER / _VALUES).write_bytes(orjson.dumps(box.values))


def values_of(root: Path) -> dict[str, str] | None:
    """None if the run was not kept whole."""
    with suppress(OSError, ValueError):
        return dict(orjson.loads((root / _FOLDER / _VALUES).read_bytes()))
    return None


def put_back(box: Sandbox, moment: str) -> None:
    remove(box.workspace.parent)
    shutil.copytree(box.root / _FOLDER / moment, box.workspace.parent, symlinks=True)
