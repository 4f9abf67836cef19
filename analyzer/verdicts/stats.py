"""The rank test behind comparisons, and outliers."""

from collections import Counter
from collections.abc import Sequence
from math import comb
from statistics import NormalDist, median

LARGEST_EXACT = 120
"""With more runs than this on both sides together, the normal approximation is used."""


def p_greater(base: Sequence[float], new: Sequence[float]) -> float:
    """One-sided Mann-Whitney p-value that `new` tends to be greater. Exact, also with ties."""
    counts = Counter([*base, *new])
    doubled_rank, seen = {}, 0
    for value in sorted(counts):
        doubled_rank[value] = 2 * seen + counts[value] + 1
        seen += counts[value]
    observed = sum(doubled_rank[value] for value in new)
    if seen > LARGEST_EXACT:
        ties = sum(count**3 - count for count in counts.values()) / (seen * (seen - 1))
        spread = (len(base) * len(new) * (seen + 1 - ties) / 12) ** 0.5
        excess = (observed - len(new) * (seen + 1)) / 2 - 0.5
        return 1 - NormalDist().cdf(excess / spread) if spread else 1.0
    ranks = [doubled_rank[value] for value in counts.elements()]
    return _subsets_reaching(ranks, len(new), observed) / comb(seen, len(new))


def smallest_p(base_runs: int, new_runs: int) -> float:
    return 1 / comb(base_runs + new_runs, new_runs)


def smallest_p_with(base: Sequence[float], new: Sequence[float]) -> float:
    """The smallest p-value that any split of these values could give. Ties make it larger."""
    values = sorted([*base, *new])
    return p_greater(values[: len(base)], values[len(base) :])


def _subsets_reaching(ranks: list[int], size: int, total: int) -> int:
    """How many subsets of `size` ranks sum to `total` or more.

    `by_size[n]` packs a table into one large integer: each field of `width` bits counts the subsets
    of n ranks with one sum. The remainder at the end adds up the fields from `total` on.
    """
    width = len(ranks) + 1
    by_size = [1] + [0] * size
    for done, rank in enumerate(ranks):
        for taken in range(min(done + 1, size), 0, -1):
            by_size[taken] += by_size[taken - 1] << (rank * width)
    return (by_size[size] >> (total * width)) % ((1 << width) - 1)


def outliers(values: Sequence[float]) -> list[int]:
    """Indexes of values over twice the median and far outside the spread of the rest."""
    if len(values) < 3:
        return []
    middle = median(values)
    spread = median(abs(value - middle) for value in values)
    limit = max(2 * middle, middle + 5 * spread)
    return [index for index, value in enumerate(values) if middle and value > limit]
