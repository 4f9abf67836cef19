"""The axes of a chart: round values up its side, and days, weeks or months along its foot."""

from calendar import monthrange
from collections.abc import Callable, Collection
from datetime import date
from math import ceil, floor, log10

from turnclock.analyzer.output.views.document import Period, Point

_MOST_DAYS, _MOST_DAYS_IN_WEEKS = 62, 730
_MOST_STEPS = 4
_ROUND_TIMES_MS = [
    seconds * 1000 for seconds in (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800)
]
_HOUR_MS = 3_600_000


def ticks(most: float, show: Callable[[float], str]) -> list[Point]:
    step = _round_step(most / _MOST_STEPS)
    values = (n * step for n in range(_steps(most, step) + 1))
    return [
        Point(own, show(own).removesuffix(".00" * (step >= 1)) if own else "0") for own in values
    ]


def time_ticks(most_ms: float) -> list[Point]:
    least = most_ms / _MOST_STEPS
    step = next((own for own in _ROUND_TIMES_MS if own >= least), None)
    step_ms = step or _HOUR_MS * max(1, _round_step(least / _HOUR_MS))
    if least < _ROUND_TIMES_MS[0] / 2:
        step_ms = max(1, _round_step(least))
    units = ((_HOUR_MS, "h"), (60_000, "min"), (1000, "s"), (1, "ms"))
    size, name = next(unit for unit in units if step_ms >= unit[0])
    values = (n * step_ms for n in range(_steps(most_ms, step_ms) + 1))
    return [Point(ms, f"{ms / size:,.0f} {name}" if ms else "0") for ms in values]


def _steps(most: float, step: float) -> int:
    return max(1, ceil(most / step))


def _round_step(least: float) -> float:
    """The smallest of 1, 2, 5, 10, 20 and so on, or of their fractions, that is at least this."""
    power: float = 10 ** floor(log10(least or 1))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)


class Calendar:
    """Puts days into periods, which are the longer the more time the days span."""

    def __init__(self, days: Collection[str], unit: str | None = None) -> None:
        first, last = date.fromisoformat(min(days)), date.fromisoformat(max(days))
        span = (last - first).days
        fitting = (
            "day" if span <= _MOST_DAYS else "week" if span <= _MOST_DAYS_IN_WEEKS else "month"
        )
        self.unit = unit or fitting
        self._start = self._ends(first)[0]
        self._length = self._ends(last)[1] + 1 - self._start
        self.periods = {day: self._period(date.fromisoformat(day)) for day in sorted(days)}

    def labels(self) -> list[Point]:
        """The first, the middle and the last day, each at its share of the axis."""
        offsets = dict.fromkeys((0, (self._length - 1) // 2, self._length - 1))
        return [Point((own + 0.5) / self._length, _iso(self._start + own)) for own in offsets]

    def _ends(self, day: date) -> tuple[int, int]:
        """The ordinals of the first and the last day of that day's period."""
        before, length = {
            "day": (0, 1),
            "week": (day.weekday(), 7),
            "month": (day.day - 1, monthrange(day.year, day.month)[1]),
        }[self.unit]
        return day.toordinal() - before, day.toordinal() - before + length - 1

    def _period(self, day: date) -> Period:
        first, last = self._ends(day)
        left, width = (first - self._start) / self._length, (last + 1 - first) / self._length
        return Period(_iso(first), _iso(last), left, width)


def _iso(ordinal: int) -> str:
    return date.fromordinal(min(ordinal, date.max.toordinal())).isoformat()
