"""One metric on two sides: its difference, its mark, and a limit on it."""

import re
from collections.abc import Iterable, Mapping
from statistics import fmean, median

from msgspec import Struct

from turnclock.analyzer.metrics.catalog import PASS_RATE, Figure
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.report import SessionReport, has_passed
from turnclock.analyzer.verdicts.budgets import Budget
from turnclock.analyzer.verdicts.compare.shapes import Mark, Row
from turnclock.analyzer.verdicts.stats import p_greater, smallest_p
from turnclock.analyzer.wording.units import parse

MARK_LEVEL = 0.025  # In each direction: 5% two-sided.
_TIME_FLOOR_MS = 50
_ROUNDING = 1e-9

Noise = Mapping[str, float]
"""Noise floors by metric name. Under "ms" is the one for all times."""


def parse_noise(texts: Iterable[str]) -> Noise:
    floors = {}
    for text in texts:
        if "=" in text:
            budget = Budget.typed(text)
            floors[budget.figure.name] = budget.limit
        else:
            floors["ms"] = parse(text, "ms")
    return floors


def floor_of(noise: Noise, name: str, unit: str) -> float:
    return noise.get(name, noise.get("ms", _TIME_FLOOR_MS) if unit == "ms" else 0)


class Gate(Struct, frozen=True):
    """How much worse a metric may get. Without a figure, it is the pass rate's."""

    figure: Figure | None
    limit: float
    is_relative: bool
    text: str

    @classmethod
    def typed(cls, text: str) -> "Gate":
        name, equals, limit = (part.strip() for part in text.rpartition("="))
        if not equals:
            raise TurnclockError(f"{text!r} is not NAME=LIMIT, such as tokens=+10%")
        percent = re.fullmatch(r"([+-]?)(\d+(?:\.\d+)?)\s*%", limit)
        if name == PASS_RATE:
            if not percent or percent[1] == "+":
                raise TurnclockError(f"{PASS_RATE} takes a fall in points, such as -10%")
            return cls(None, float(percent[2]) / 100, False, limit)
        figure = Figure.named(name, also=[PASS_RATE])
        if limit.startswith("-"):
            raise TurnclockError(f"{name} takes a rise, such as +10%")
        if percent:
            return cls(figure, float(percent[2]) / 100, True, limit)
        unit = "usd" if figure.metric.is_rate else figure.metric.unit  # A rate may be a fraction.
        try:
            return cls(figure, parse(limit.removeprefix("+"), unit), False, limit)
        except TurnclockError:
            example = "+5s" if unit == "ms" else "+2"
            raise TurnclockError(
                f"{name}: {limit!r} is not a rise such as +10% or {example}"
            ) from None

    @property
    def name(self) -> str:
        return self.figure.name if self.figure else PASS_RATE

    def is_exceeded(self, row: Row, noise: Noise) -> bool:
        worsening = (row["diff"] or 0) * (1 if self.figure else -1)
        allowed = self.limit * (row["base"] or 0) if self.is_relative else self.limit
        return worsening > allowed + _ROUNDING and worsening >= floor_of(
            noise, self.name, row["unit"]
        )


def compare_passes(base: list[SessionReport], new: list[SessionReport]) -> Row:
    row = _blank(PASS_RATE, "Pass rate", *([float(has_passed(r)) for r in s] for s in (base, new)))
    _measure(row, floor=0, more_is_worse=False)
    return row


def compare_figure(
    figure: Figure,
    base: list[SessionReport],
    new: list[SessionReport],
    noise: Noise,
    fails_more: bool,
) -> Row:
    known = (
        [v for run in side if (v := figure.as_in(run, []).read(run)) is not None]
        for side in (base, new)
    )
    row = _blank(figure.name, figure.label, *known)
    row["unit"], row["isRate"] = figure.metric.unit, figure.metric.is_rate
    row["runsWithout"] = len(base) + len(new) - len(row["baseValues"]) - len(row["newValues"])
    before, after = (
        {spot["code"] for run in side for spot in figure.blind_spots(run)} for side in (base, new)
    )
    row["underBlindSpot"] = bool(before or after)
    row["isUpperBound"] = any(figure.is_upper_bound(run) for run in (*base, *new))
    _measure(row, floor_of(noise, figure.name, figure.metric.unit), more_is_worse=True)
    if (fails_more or after - before) and row["mark"] == "better":
        row["mark"] = "withheld"
    return row


def _blank(name: str, label: str, base: list[float], new: list[float]) -> Row:
    return {
        "metric": name,
        "label": label,
        "unit": "share",
        "isRate": True,
        "base": None,
        "new": None,
        "diff": None,
        "change": None,
        "mark": "unknown",
        "pWorse": None,
        "baseValues": base,
        "newValues": new,
        "runsWithout": 0,
        "underBlindSpot": False,
        "isUpperBound": False,
    }


def _measure(row: Row, floor: float, more_is_worse: bool) -> None:
    base, new = row["baseValues"], row["newValues"]
    before, after = ((fmean(v) if row["isRate"] else median(v)) if v else None for v in (base, new))
    row["base"], row["new"] = before, after
    if before is None or after is None:
        return
    diff = row["diff"] = round(after - before, 9)
    row["change"] = diff / before if before else (None if diff else 0.0)
    low, high = (base, new) if more_is_worse else (new, base)
    p_worse = row["pWorse"] = p_greater(low, high)
    mark: Mark = "worse" if (diff > 0) == more_is_worse else "better"
    if not diff or abs(diff) < floor:
        mark = "same"
    elif smallest_p(len(base), len(new)) > MARK_LEVEL:
        mark = "tooFewRuns"
    elif (p_worse if mark == "worse" else p_greater(high, low)) > MARK_LEVEL:
        mark = "noise"
    row["mark"] = mark
