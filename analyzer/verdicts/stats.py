"""The rank test behind comparisons, and outliers."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import count
from math import ceil, comb
from statistics import NormalDist, fmean, median, pvariance, variance

LARGEST_EXACT = 120
"""With more runs than this on both sides together, the normal approximation is used."""
_POWER = 0.8
_RANK_TEST_EFFICIENCY = 0.955  # Against the t-test, on normal values.


Stratum = tuple[Sequence[float], Sequence[float]]
"""The base and the new values of one case."""


def p_greater(base: Sequence[float], new: Sequence[float]) -> float:
    """One-sided Mann-Whitney p-value that `new` tends to be greater. Exact, also with ties."""
    return p_greater_pooled([(base, new)])


def p_greater_pooled(strata: Sequence[Stratum]) -> float:
    """The same over several cases, each ranked by itself: van Elteren's stratified rank test."""
    largest = max(len(base) + len(new) for base, new in strata)
    scored = []
    for base, new in strata:
        weight = round((largest + 1) / (len(base) + len(new) + 1))
        scored.append(([weight * rank for rank in _doubled_ranks([*base, *new])], len(new)))
    observed = sum(sum(ranks[-size:]) for ranks, size in scored)
    if sum(len(ranks) for ranks, _ in scored) > LARGEST_EXACT:
        mean = sum(size * fmean(ranks) for ranks, size in scored)
        spread = (
            sum(pvariance(r) * size * (len(r) - size) / (len(r) - 1) for r, size in scored) ** 0.5
        )
        return 1 - NormalDist().cdf((observed - mean - 1) / spread) if spread else 1.0
    return _tail(scored)(observed)


def false_alarm_rate(base: Sequence[float], new: Sequence[float], level: float) -> float:
    """How often a test at this level fails these values by chance.

    With few runs, the real rate of false alarms is far below `level`.
    """
    ranks = _doubled_ranks([*base, *new])
    if len(ranks) > LARGEST_EXACT:
        return level
    tail, totals = _tail([(ranks, len(new))]), range(sum(ranks) + 2)
    return tail(bisect_left(totals, True, key=lambda total: tail(total) <= level))


def _doubled_ranks(values: Sequence[float]) -> list[int]:
    """Equal values share their mean rank. Doubling keeps that a whole number."""
    ordered = sorted(values)
    return [bisect_left(ordered, value) + bisect_right(ordered, value) + 1 for value in values]


def _tail(scored: list[tuple[list[int], int]]) -> Callable[[int], float]:
    """The chance that the new runs' ranks sum to a total or more, if they were drawn at random.

    A table of counts is packed into one large integer, in which the field of `width` bits at place
    n counts the draws that sum to n. A shift then adds a rank to every sum, a product joins two
    cases, and a remainder adds up the fields.
    """
    width, table, draws = sum(len(ranks) for ranks, _ in scored) + 1, 1, 1
    for ranks, size in scored:
        by_size = [1] + [0] * size
        for done, rank in enumerate(ranks):
            for taken in range(min(done + 1, size), 0, -1):
                by_size[taken] += by_size[taken - 1] << (rank * width)
        table, draws = table * by_size[size], draws * comb(len(ranks), size)
    return lambda total: (table >> (total * width)) % ((1 << width) - 1) / draws


def smallest_p(base_runs: int, new_runs: int) -> float:
    return 1 / comb(base_runs + new_runs, new_runs)


def fewest_runs(level: float) -> int:
    """The fewest runs a side with which the rank test can reach this level."""
    return next(runs for runs in count(1) if smallest_p(runs, runs) <= level)


def runs_to_tell(base: Sequence[float], new: Sequence[float], diff: float, level: float) -> int:
    """The runs a side that would show this difference four times in five, at this spread."""
    spread = sum(variance(side) for side in (base, new) if len(side) > 1)
    quantiles = NormalDist().inv_cdf(1 - level) + NormalDist().inv_cdf(_POWER)
    needed = ceil(spread * (quantiles / diff) ** 2 / _RANK_TEST_EFFICIENCY)
    return max(needed, fewest_runs(level), min(len(base), len(new)) + 1)


def outliers(values: Sequence[float]) -> list[int]:
    """Indexes of values over twice the median and far outside the spread of the rest."""
    if len(values) < 3:
        return []
    middle = median(values)
    spread = median(abs(value - middle) for value in values)
    limit = max(2 * middle, middle + 5 * spread)
    return [index for index, value in enumerate(values) if middle and value > limit]
