"""Writing a file whole or not at all."""

import os
from collections.abc import Iterable
from pathlib import Path

from turnclock.analyzer.model.errors import TurnclockError, os_cause


def check_writable(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise TurnclockError(f"{path}: cannot write: it is not a regular file")
    try:
        _draft_of(path).touch(exist_ok=False)
        _draft_of(path).unlink()
    except OSError as error:
        raise TurnclockError(f"{path}: cannot write: {os_cause(error)}") from error


def write_atomically(path: Path, chunks: Iterable[bytes]) -> None:
    draft = _draft_of(path)
    try:
        with draft.open("xb") as file:
            file.writelines(chunks)
        draft.replace(path.resolve())
    except OSError as error:
        raise TurnclockError(f"{path}: cannot write: {os_cause(error)}") from error
    finally:
        draft.unlink(missing_ok=True)


def _draft_of(path: Path) -> Path:
    return path.resolve().with_name(f".turnclock-{os.getpid()}.tmp")
