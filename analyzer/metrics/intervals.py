"""Arithmetic on stretches of time, and on numbers that may be unknown."""

from bisect import bisect_left, bisect_right
from collections.abc import Container, Iterable, Sequence
from heapq import heappop, heappush
from operator import itemgetter
from typing import TypeVar

from turnclock.analyzer.model.session import Interval, Precision, Span

_ESTIMATED_SHARE = 0.1
_Number = TypeVar("_Number", int, float)


def intervals_of(spans: Iterable[Span]) -> list[Interval]:
    """The times at which the spans ran. One with pauses gives several intervals."""
    intervals: list[Interval] = []
    for span in spans:
        if span.start is None or span.end is None:
            continue
        if span.pauses:
            intervals += subtract([(span.start, span.end)], list(span.pauses))
        else:
            intervals.append((span.start, span.end))
    return intervals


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


def within(merged: list[Interval], start: int, end: int) -> list[Interval]:
    """The parts of a union that lie between two times."""
    first = bisect_right(merged, start, key=itemgetter(1))
    last = bisect_left(merged, end, key=itemgetter(0))
    return [(max(a, start), min(b, end)) for a, b in merged[first:last]]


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


def percentile(ordered: Sequence[float], share: float) -> float | None:
    """The values must be sorted. The result lies between the two nearest, in proportion."""
    if not ordered:
        return None
    below, part = divmod(share * (len(ordered) - 1), 1)
    low, high = ordered[int(below)], ordered[min(int(below) + 1, len(ordered) - 1)]
    return round(low + (high - low) * part, 9)


def percentile_ms(ordered: Sequence[int], share: float) -> int | None:
    ms = percentile(ordered, share)
    return None if ms is None else round(ms)


def precision_of_sum(parts: Iterable[tuple[float | None, str]]) -> Precision:
    """How well a sum over many sessions is known, from each part's size and precision.

    It is an upper bound only if upper bounds make up nearly all of it.
    """
    listed = [(ms or 0, precision) for ms, precision in parts]
    precision = roughest({precision for _, precision in listed})
    estimated = sum([ms for ms, own in listed if own == "inferred"])
    is_mixed = estimated > _ESTIMATED_SHARE * sum([ms for ms, _ in listed])
    return "inferred" if is_mixed else precision


def roughest(precisions: Container[str]) -> Precision:
    """How well a sum is known, from how well its parts are."""
    if "upperBound" in precisions:
        return "upperBound"
    return "inferred" if "inferred" in precisions else "measured"
