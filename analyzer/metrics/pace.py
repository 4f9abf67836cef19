"""Fitting `duration = wait + output tokens × ms per token` to one model's requests."""

from collections.abc import Sequence
from math import sqrt

from msgspec import Struct

Point = tuple[int, int]
"""A request's output tokens and its duration in ms."""

FEWEST_POINTS = 8
_MOST_POINTS = 600  # Further points make the line no better, only slower to find.
_MOST_PAIRS = 300
_WORST_ERROR = 0.35
_WIDEST_DOUBT = 0.4  # Of the total time, between the least and the most that writing may be.
_Z_FOR_80_PERCENT = 1.28
_STALL_IN_ERRORS = 6
_SMALLEST_STALL = 0.5


class Line(Struct, frozen=True):
    wait: float
    per_token: float
    stall: float
    """A request that takes more than this many times its expected duration has stalled."""


def fit(points: Sequence[Point]) -> Line | None:
    """None if the points lie too far from any line, or do not tell waiting from writing.

    A Theil-Sen line, which no stall can bend, finds the stalls. Least squares on the other points
    then gives a closer line.
    """
    some = sorted(points)[:: -(-len(points) // _MOST_POINTS)]
    slopes, count = _slopes(some), len(some)
    if not slopes or (slope := _middle(slopes)) <= 0:
        return None
    wait = max(0.0, _middle(sorted([ms - slope * output for output, ms in some])))
    ratios = [ms / (wait + slope * output or 1) for output, ms in some]
    error = _middle(sorted([abs(ratio - 1) for ratio in ratios]))
    stall = 1 + max(_SMALLEST_STALL, _STALL_IN_ERRORS * error)
    calm = [point for point, ratio in zip(some, ratios, strict=True) if ratio <= stall]
    # This is Sen's confidence interval for the slope.
    reach = _Z_FOR_80_PERCENT * sqrt((2 * count + 5) / (18 * count * (count - 1)))
    doubt = slopes[int(len(slopes) * (0.5 + reach))] - slopes[int(len(slopes) * (0.5 - reach))]
    tokens, total = sum([p[0] for p in calm]), sum([p[1] for p in calm])
    if error > _WORST_ERROR or doubt * tokens > _WIDEST_DOUBT * total:
        return None
    rough = Line(wait, slope, stall)
    return _least_squares(calm, rough) or rough


def _slopes(points: list[Point]) -> list[float]:
    """The slopes of all pairs, or of evenly chosen pairs where there are very many."""
    count = len(points)
    lags = max(4, 2 * _MOST_PAIRS // count)
    step = -(-count // lags)
    return sorted(
        [
            (later[1] - early[1]) / (later[0] - early[0])
            for lag in range((step + 1) // 2, count, step)
            for early, later in zip(points, points[lag:], strict=False)
            if later[0] > early[0]
        ]
    )


def _least_squares(points: list[Point], rough: Line) -> Line | None:
    """Longer requests vary more, so each counts by its relative error."""
    weights = sum_x = sum_y = sum_xx = sum_xy = 0.0
    for x, y in points:
        weight = (rough.wait + rough.per_token * x or 1) ** -2
        weights += weight
        sum_x += weight * x
        sum_y += weight * y
        sum_xx += weight * x * x
        sum_xy += weight * x * y
    spread = weights * sum_xx - sum_x * sum_x
    slope = (weights * sum_xy - sum_x * sum_y) / spread if spread > 0 else 0
    wait = (sum_y - slope * sum_x) / weights
    return Line(wait, slope, rough.stall) if slope > 0 and wait >= 0 else None


def _middle(ordered: list[float]) -> float:
    return (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2
