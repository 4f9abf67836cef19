"""Where a series of noisy values moves to another level, and stays there."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import log1p
from statistics import fmean
from typing import NamedTuple

_LEAST_STANDARD_ERRORS = 3.6  # The bar is high, since the best of many splits is chosen.
_FEWEST_VALUES_PER_LEVEL = 3
_MOST_LEVELS = 12


class Scatter(NamedTuple):
    """The least variance of one value, known from elsewhere than the series itself."""

    variance: float
    freedom: int = 0
    """The degrees of freedom of the measurements behind it."""


def levels(values: Sequence[float], least: Scatter) -> list[range]:
    """The stretches of the series, each at a level that is clearly not that of the one before.

    The series is split again and again where that explains most of it. The finest division counts
    in which every step is beyond the noise that is left. A lone value between two stretches is an
    outlier, and belongs to neither.
    """
    sums, cuts = [0, *accumulate(values)], [0, len(values)]
    found = [range(len(values))]
    most = min(_MOST_LEVELS, len(values), max(2, len(values) // _FEWEST_VALUES_PER_LEVEL))
    for _ in range(most - 1):
        splits = ((a, cut, b) for a, b in pairwise(cuts) for cut in range(a + 1, b))
        cuts = sorted([*cuts, max(splits, key=lambda split: _gain(sums, *split))[1]])
        stretches = [range(a, b) for a, b in pairwise(cuts)]
        steady = [own for own in stretches if len(own) > 1 or own in (stretches[0], stretches[-1])]
        noise = _noise(values, stretches, least)
        if all(_differ(values, *pair, noise) for pair in pairwise(stretches)):
            found = _joined(values, steady, noise)
    return found


def _gain(sums: list[float], start: int, cut: int, end: int) -> float:
    """How much of the squared deviation a cut explains."""
    before, after = cut - start, end - cut
    step = (sums[end] - sums[cut]) / after - (sums[cut] - sums[start]) / before
    return step**2 * before * after / (before + after)


def _noise(values: Sequence[float], stretches: list[range], least: Scatter) -> Scatter:
    parts = [values[own.start : own.stop] for own in stretches]
    squares = sum((v - mean) ** 2 for part in parts for mean in [fmean(part)] for v in part)
    freedom = len(values) - len(stretches)
    if freedom and squares / freedom > least.variance:
        return Scatter(squares / freedom, freedom)
    return Scatter(least.variance, freedom + least.freedom)


def _differ(values: Sequence[float], one: range, other: range, noise: Scatter) -> bool:
    """A t-test. The logarithm turns Student's t into standard errors of a normal distribution."""
    if not noise.freedom:
        return False
    step = fmean(values[index] for index in other) - fmean(values[index] for index in one)
    t_squared = step**2 / (noise.variance * (1 / len(one) + 1 / len(other)))
    return (noise.freedom - 0.5) * log1p(t_squared / noise.freedom) >= _LEAST_STANDARD_ERRORS**2


def _joined(values: Sequence[float], steady: list[range], noise: Scatter) -> list[range]:
    """The stretches on both sides of an outlier may be at the same level."""
    joined = steady[:1]
    for before, own in pairwise(steady):
        if _differ(values, before, own, noise):
            joined.append(own)
        else:
            joined[-1] = range(joined[-1].start, own.stop)
    return joined
