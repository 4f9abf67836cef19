"""Arithmetic on stretches of time, and on numbers that may be unknown."""

from collections.abc import Container, Iterable, Sequence
from heapq import heappop, heappush
from typing import TypeVar

from turnclock.analyzer.model.session import Precision, Span

Interval = tuple[int, int]
_Number = TypeVar("_Number", int, float)


def intervals_of(spans: Iterable[Span]) -> list[Interval]:
    return [(s.start, s.end) for s in spans if s.start is not None and s.end is not None]


def union(intervals: Iterable[Interval]) -> list[Interval]:
    """The same time as sorted intervals that do not touch."""
    ordered = sorted(intervals)
    if not ordered:
        return ordered
    merged = []
    since, until = ordered[0]
    for start, end in ordered:
        if start > until:
            merged.append((since, until))
            since, until = start, end
        elif end > until:
            until = end
    merged.append((since, until))
    return merged


def length(merged: Iterable[Interval]) -> int:
    return sum([end - start for start, end in merged])


def subtract(merged: list[Interval], holes: list[Interval]) -> list[Interval]:
    """The parts of one union that another does not cover."""
    rest, index = [], 0
    for start, end in merged:
        while index < len(holes) and holes[index][1] <= start:
            index += 1
        while index < len(holes) and holes[index][0] < end:
            if holes[index][0] > start:
                rest.append((start, holes[index][0]))
            start = holes[index][1]
            if start > end:
                break
            index += 1
        if start < end:
            rest.append((start, end))
    return rest


def lanes(intervals: Sequence[Interval]) -> list[int]:
    """For each interval the lowest lane in which it overlaps no other."""
    assigned = [0] * len(intervals)
    busy: list[tuple[int, int]] = []
    free: list[int] = []
    for index in sorted(range(len(intervals)), key=intervals.__getitem__):
        start, end = intervals[index]
        while busy and busy[0][0] <= start:
            heappush(free, heappop(busy)[1])
        assigned[index] = heappop(free) if free else len(busy)
        heappush(busy, (end, assigned[index]))
    return assigned


def known_sum(values: Iterable[_Number | None]) -> _Number | None:
    """The sum of what is known, or None if nothing is."""
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def known_max(values: Iterable[_Number | None]) -> _Number | None:
    return max([value for value in values if value is not None], default=None)


def percentile(values: Iterable[float], share: float) -> float | None:
    """It lies between the two nearest values, in proportion, as in the overview's tables."""
    if not (ordered := sorted(values)):
        return None
    below, part = divmod(share * (len(ordered) - 1), 1)
    low, high = ordered[int(below)], ordered[min(int(below) + 1, len(ordered) - 1)]
    return round(low + (high - low) * part, 9)


def percentile_ms(durations: Iterable[int], share: float) -> int | None:
    ms = percentile(durations, share)
    return None if ms is None else round(ms)


def roughest(precisions: Container[str]) -> Precision:
    """How well a sum is known, from how well its parts are."""
    return (
        "upperBound"
        if "upperBound" in precisions
        else "inferred"
        if "inferred" in precisions
        else "measured"
    )
