"""Reducing groups on all cores. The result never depends on the number of cores."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from turnclock.analyzer.pipeline.group import Group
from turnclock.analyzer.pipeline.reduce import Depth, Reduced, reduce

_WORTH_A_POOL_BYTES = 16_000_000
_BATCH_BYTES = 4_000_000
_PER_FILE_BYTES = 50_000  # Opening and summarising a file costs about as much as reading this.
_DEATH = "the process reading it died, perhaps for lack of memory"


def all_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def reduce_all(groups: list[Group], depth: Depth, jobs: int) -> Iterator[tuple[Group, Reduced]]:
    batches = _batches(groups)
    if min(jobs, len(batches)) < 2 or sum(map(_weight, groups)) < _WORTH_A_POOL_BYTES:
        for group in groups:
            yield group, reduce(group, depth)
        return
    # A worker that dies takes down the whole pool. The rest is then read by a single worker, so
    # that the first group to be lost is the one that killed it.
    lost: list[Group] = []
    yield from _pooled(batches, depth, jobs, lost)
    while lost:
        waiting, lost = lost, []
        yield from _pooled([[group] for group in waiting], depth, 1, lost)
        if lost:
            culprit = lost.pop(0)
            yield culprit, Reduced([], [{"path": culprit.logs()[0].file.label, "reason": _DEATH}])


@contextmanager
def collector_paused() -> Iterator[None]:
    """Reading makes no cycles, so the garbage collector would walk the results for nothing."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _weight(group: Group) -> int:
    return group.size() + _PER_FILE_BYTES


def _batches(groups: list[Group]) -> list[list[Group]]:
    """Large files first, so that no worker is left alone with one at the end."""
    batches: list[list[Group]] = []
    room = 0
    for group in sorted(groups, key=_weight, reverse=True):
        if room <= 0:
            batches.append([])
            room = _BATCH_BYTES
        batches[-1].append(group)
        room -= _weight(group)
    return batches


def _pooled(
    batches: list[list[Group]], depth: Depth, jobs: int, lost: list[Group]
) -> Iterator[tuple[Group, Reduced]]:
    from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
    from multiprocessing import get_context

    # A forked worker has its imports already. Forking is safe only on Linux, with no other thread.
    can_fork = sys.platform == "linux" and threading.active_count() == 1
    context = get_context("fork") if can_fork else get_context("spawn")
    pool = ProcessPoolExecutor(min(jobs, len(batches), 61), context, _set_up_worker)
    futures: list[Future[list[Reduced]]] = []
    try:
        with _interrupts_held():
            for batch in batches:
                futures.append(pool.submit(_reduce_batch, batch, depth))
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


def _reduce_batch(batch: list[Group], depth: Depth) -> list[Reduced]:
    return [reduce(group, depth) for group in batch]
