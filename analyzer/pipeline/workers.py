"""Loading families on all cores. The result never depends on how many there are."""

import gc
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from turnclock.analyzer.pipeline.group import Log
from turnclock.analyzer.pipeline.reduce import Depth, Loaded, load

_WORTH_A_POOL_BYTES = 24_000_000
_BATCH_BYTES = 4_000_000
_PER_FILE_BYTES = 50_000  # Opening and summarising a file costs about as much as reading this.
_DEATH = "the process reading it died, perhaps for lack of memory"


def all_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def load_all(families: list[Log], depth: Depth, jobs: int) -> Iterator[tuple[Log, Loaded]]:
    batches = _batches(families)
    if min(jobs, len(batches)) < 2 or sum(map(_weight, families)) < _WORTH_A_POOL_BYTES:
        for family in families:
            yield family, load(family, depth)
        return
    # A death takes down the whole pool. Try the rest again, then each suspect alone.
    lost: list[Log] = []
    yield from _pooled(batches, depth, jobs, lost)
    while lost:
        waiting, lost = lost, []
        yield from _pooled([[family] for family in waiting], depth, 1, lost)
        if lost:
            culprit = lost.pop(0)
            yield culprit, Loaded(skipped=[{"path": culprit.file.label, "reason": _DEATH}])


@contextmanager
def collector_paused() -> Iterator[None]:
    """Reading makes no cycles, so the collector would only walk the results over and over."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _weight(family: Log) -> int:
    return family.size() + _PER_FILE_BYTES


def _batches(families: list[Log]) -> list[list[Log]]:
    """Large files first, so that no worker is left alone with one at the end."""
    batches: list[list[Log]] = []
    room = 0
    for family in sorted(families, key=_weight, reverse=True):
        if room <= 0:
            batches.append([])
            room = _BATCH_BYTES
        batches[-1].append(family)
        room -= _weight(family)
    return batches


def _pooled(
    batches: list[list[Log]], depth: Depth, jobs: int, lost: list[Log]
) -> Iterator[tuple[Log, Loaded]]:
    from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
    from multiprocessing import get_context

    pool = ProcessPoolExecutor(min(jobs, len(batches), 61), get_context("spawn"), _set_up_worker)
    futures: list[Future[list[Loaded]]] = []
    try:
        with _interrupts_held():
            for batch in batches:
                futures.append(pool.submit(_load_batch, batch, depth))
    except BrokenExecutor:
        pass
    try:
        futures.reverse()
        for batch in batches:
            try:
                results = futures.pop().result() if futures else None
            except BrokenExecutor:
                results = None
            if results is None:
                lost += batch
            else:
                yield from zip(batch, results, strict=True)
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Workers inherit this, so Ctrl-C during their start prints no traceback."""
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


def _load_batch(batch: list[Log], depth: Depth) -> list[Loaded]:
    return [load(family, depth) for family in batch]
