"""Reading logs on all cores. The result never depends on the number of cores."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import repeat
from typing import TypeVar

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.pipeline.record import Source

_WORTH_A_POOL_BYTES = 16_000_000
_BATCH_BYTES = 4_000_000
_PER_FILE_BYTES = 50_000  # Opening and summarising a file costs about as much as reading this.
_MOST_WORKERS = 61  # Windows allows no more.
_DEATH = "a process that was reading logs died, perhaps for lack of memory; try again with -j 1"

_Result = TypeVar("_Result")


def all_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def read_all(
    sources: list[Source], read: Callable[[Source], _Result], jobs: int
) -> Iterator[tuple[Source, _Result]]:
    batches = _batches(sources)
    if min(jobs, len(batches)) < 2 or sum(map(_weight, sources)) < _WORTH_A_POOL_BYTES:
        return ((source, read(source)) for source in sources)
    return _pooled(batches, read, jobs)


def _weight(source: Source) -> int:
    return source.group.size() + _PER_FILE_BYTES


def _batches(sources: list[Source]) -> list[list[Source]]:
    """Large files first, so that no worker is left alone with one at the end."""
    batches: list[list[Source]] = []
    room = 0
    for source in sorted(sources, key=_weight, reverse=True):
        if room <= 0:
            batches.append([])
            room = _BATCH_BYTES
        batches[-1].append(source)
        room -= _weight(source)
    return batches


def _pooled(
    batches: list[list[Source]], read: Callable[[Source], _Result], jobs: int
) -> Iterator[tuple[Source, _Result]]:
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
    from multiprocessing import get_context

    # A forked worker has its imports already. Forking is safe only on Linux, with no other thread.
    can_fork = sys.platform == "linux" and threading.active_count() == 1
    context = get_context("fork") if can_fork else get_context("spawn")
    pool = ProcessPoolExecutor(min(jobs, len(batches), _MOST_WORKERS), context, _set_up_worker)
    try:
        with _interrupts_held():
            results = pool.map(_read_batch, batches, repeat(read))
        for batch, own in zip(batches, results, strict=True):
            yield from zip(batch, own, strict=True)
    except BrokenExecutor:
        raise TurnclockError(_DEATH) from None
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Ignores Ctrl-C. Workers inherit that, so they print no traceback while they start."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _set_up_worker() -> None:
    from multiprocessing import parent_process

    def end_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=end_with_parent, daemon=True).start()
    gc.disable()


def _read_batch(batch: list[Source], read: Callable[[Source], _Result]) -> list[_Result]:
    return list(map(read, batch))
