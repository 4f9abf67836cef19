"""Writing files whole or not at all."""

import os
import shutil
import signal
import sys
import threading
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from turnclock.analyzer.model.errors import TurnclockError, os_cause
from turnclock.analyzer.output.private import created, set_ignored

_TERMINATING = [signal.Signals[name] for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def check_writable(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise TurnclockError(f"{path}: cannot write: it is not a regular file")
    with _drafts([path]) as drafts, _blamed_on(path):
        drafts[path].touch(exist_ok=False)


def write_atomically(contents: Mapping[Path, Iterable[bytes]], private: Container[Path]) -> None:
    """No file is replaced until all are written, so a full disk leaves the old ones together.

    `private` has the files with conversation text, which only their owner may read.
    """
    with _drafts(contents) as drafts:
        for path, chunks in contents.items():
            draft, is_private = drafts[path], path in private
            with _blamed_on(path), created(draft) if is_private else draft.open("xb") as file:
                if path.exists() and not is_private:
                    shutil.copymode(path, draft)
                file.writelines(chunks)
        for path, draft in drafts.items():
            with _blamed_on(path):
                draft.replace(path.resolve())


def write_named(contents: Mapping[Path, Iterable[bytes]], private: Container[Path]) -> None:
    """For files that the user named, and that may lie in a repository."""
    write_atomically(contents, private)
    for path in contents:
        set_ignored(path.resolve(), path in private)


@contextmanager
def _blamed_on(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TurnclockError(f"{path}: cannot write: {os_cause(error)}") from error


@contextmanager
def _drafts(paths: Iterable[Path]) -> Iterator[dict[Path, Path]]:
    """A temporary name beside each path. Those files are removed again, also on SIGTERM."""
    drafts = {
        p: p.resolve().with_name(f".turnclock-{os.getpid()}-{n}.tmp") for n, p in enumerate(paths)
    }
    is_main = threading.current_thread() is threading.main_thread()
    fatal = [n for n in _TERMINATING if is_main and signal.getsignal(n) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, lambda received, frame: sys.exit(128 + received))
    try:
        yield drafts
    finally:
        for draft in drafts.values():
            with suppress(OSError):
                draft.unlink()
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
