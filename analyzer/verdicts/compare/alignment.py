"""Matching the items of two sequences in order, so that as many as possible have a partner."""

from collections.abc import Hashable, Sequence

from rapidfuzz.distance import LCSseq

Pair = tuple[int, int]
Item = tuple[Hashable, int]
"""What must be equal in two partners, and a size by which to choose among equal items."""
_MOST_CELLS = 150_000


def matches(base: Sequence[Item], new: Sequence[Item]) -> list[Pair]:
    """The indexes of the partners.

    If `make test` ran once on one side and twice on the other, either run could be the partner.
    The one that is closest in size is taken, unless there are too many ways to try.
    """
    numbers: dict[Hashable, int] = {}
    left, right = ([numbers.setdefault(key, len(numbers)) for key, _ in own] for own in (base, new))
    blocks = LCSseq.editops(left, right).as_matching_blocks()
    pairs = [(block.a + step, block.b + step) for block in blocks for step in range(block.size)]
    dropped, added = len(base) - len(pairs), len(new) - len(pairs)
    if not pairs or len(base) * (dropped + added + 1) > _MOST_CELLS:
        return pairs
    sizes = [size for _, size in base], [size for _, size in new]
    return _closest(left, right, sizes, dropped, added)


def _closest(
    left: list[int], right: list[int], sizes: tuple[list[int], list[int]], dropped: int, added: int
) -> list[Pair]:
    """Of the longest matchings, the one whose partners differ least in size.

    In each of them, a partner is at most `dropped` places earlier or `added` places later. So the
    table needs only that band: `best[i][t]` is the score of `left[i:]` and `right[j:]`, where j is
    i + t - dropped - 1. The first and the last cell of a row are padding.
    """
    reward, width = 1 + sum(sizes[0]) + sum(sizes[1]), dropped + added + 1
    best = [[0] * (width + 2) for _ in range(len(left) + 1)]

    def matched(i: int, j: int, t: int) -> int:
        return best[i + 1][t] + reward - abs(sizes[0][i] - sizes[1][j])

    for i in reversed(range(len(left))):
        row, below, key, offset = best[i], best[i + 1], left[i], i - dropped - 1
        for t in range(min(width, len(right) - 1 - offset), max(0, -offset - 1), -1):
            score = row[t + 1] if row[t + 1] > below[t - 1] else below[t - 1]
            row[t] = max(score, matched(i, t + offset, t)) if key == right[t + offset] else score
    pairs, i, j = [], 0, 0
    while i < len(left) and j < len(right):
        t = j - i + dropped + 1
        if left[i] == right[j] and best[i][t] == matched(i, j, t):
            pairs.append((i, j))
            i, j = i + 1, j + 1
        elif t > 1 and best[i][t] == best[i + 1][t - 1]:
            i += 1
        else:
            j += 1
    return pairs
