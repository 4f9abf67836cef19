"""The figures of saved runs from commit to commit, and where they shifted."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from math import asin, log, sqrt
from statistics import fmean, median, variance
from typing import TypedDict

from turnclock.analyzer.metrics.catalog import PASS_RATE, Figure
from turnclock.analyzer.metrics.shifts import Scatter, levels
from turnclock.analyzer.model.report import SessionReport, has_passed, is_lost

Runs = list[SessionReport]
TRACKED = (
    *(PASS_RATE, "active-time", "model-time", "tool-time", "requests", "tokens", "peak-context"),
    *("cost", "failed-requests", "empty-stops"),
)
_SMALLEST_SHIFT = 0.05
_FINEST_NOISE = 0.01
_ROUNDING_NOISE = 0.3  # The standard deviation of what rounding to a whole number adds.
_MEDIAN_VARIANCE = 1.5  # A median varies about this much more than a mean.
_NEGLIGIBLE = {"ms": 500, "count": 1, "tokens": 100, "chars": 100, "usd": 0.001}
"""Values are compared by their ratios after this is added, so that 1 ms to 2 ms is no shift."""


class Shift(TypedDict):
    commit: str
    metric: str
    case: str | None
    before: float
    after: float


def by_commit(sessions: Iterable[SessionReport]) -> dict[str | None, Runs]:
    """The oldest commit comes first, however late it was run."""
    commits: dict[str | None, Runs] = defaultdict(list)
    for session in sessions:
        commits[session["session"].get("commit")].append(session)

    def age(item: tuple[str | None, Runs]) -> tuple[bool, str]:
        identity = item[1][0]["session"]
        return item[0] is not None, identity.get("committedAt") or identity["startedAt"] or ""

    return dict(sorted(commits.items(), key=age))


def by_case(sessions: Iterable[SessionReport], with_arms: bool) -> dict[str | None, Runs]:
    """Each of an eval's cases has figures of its own. Lost runs say nothing about the agent."""
    cases: dict[str | None, Runs] = defaultdict(list)
    for session in (own for own in sessions if not is_lost(own)):
        run = session.get("evalRun")
        cases[run and (f"{run['arm']}/{run['case']}" if with_arms else run["case"])].append(session)
    return cases


def has_several_arms(sessions: Iterable[SessionReport]) -> bool:
    return len({session["evalRun"]["arm"] for session in sessions if "evalRun" in session}) > 1


def values_of(metric: str, runs: Runs) -> list[float]:
    """The figure of each run that shows it."""
    if metric == PASS_RATE:
        return [float(has_passed(run)) for run in runs]
    figure = Figure.named(metric)
    return [value for run in runs if (value := figure.as_in(run, []).read(run)) is not None]


def typical(metric: str, runs: Runs) -> float | None:
    """The median run's figure. For rates it is the mean, as in a comparison."""
    values = values_of(metric, [run for run in runs if not is_lost(run)])
    return (fmean if _is_rate(metric) else median)(values) if values else None


def shifts(commits: dict[str | None, Runs], metrics: Sequence[str] = TRACKED) -> list[Shift]:
    """Each is at the first commit of the new level."""
    with_arms = has_several_arms(run for runs in commits.values() for run in runs)
    series: dict[str | None, dict[str, Runs]] = defaultdict(dict)
    for commit, runs in commits.items():
        for case, own in by_case(runs, with_arms).items():
            if commit:
                series[case][commit] = own
    return [s for case, own in series.items() for m in metrics for s in _shifts(m, case, own)]


def _shifts(metric: str, case: str | None, commits: dict[str, Runs]) -> Iterator[Shift]:
    known = {name: own for name, runs in commits.items() if (own := values_of(metric, runs))}
    if len(known) < 2:
        return
    names, samples = list(known), list(known.values())
    middle: Callable[[Iterable[float]], float] = fmean if _is_rate(metric) else median
    series = _as_rates(metric, samples) if _is_rate(metric) else _as_ratios(metric, samples)
    for stretches in pairwise(levels(*series)):
        before, after = (middle(middle(samples[index]) for index in own) for own in stretches)
        if abs(after - before) > _SMALLEST_SHIFT * before:
            commit = names[stretches[1].start]
            yield Shift(commit=commit, metric=metric, case=case, before=before, after=after)


def _is_rate(metric: str) -> bool:
    return metric == PASS_RATE or Figure.named(metric).metric.is_rate


def _as_ratios(metric: str, samples: list[list[float]]) -> tuple[list[float], Scatter]:
    """Logarithms. A commit's figure is at least as noisy as its own runs say."""
    unit = Figure.named(metric).metric.unit
    logs = [[log(max(0, value) + _NEGLIGIBLE[unit]) for value in own] for own in samples]
    spreads = [_MEDIAN_VARIANCE * variance(own) / len(own) for own in logs if len(own) > 1]
    rounding = _ROUNDING_NOISE / (1 + median(map(median, samples))) if unit == "count" else 0
    least = max(_FINEST_NOISE**2, rounding**2, fmean(spreads or [0]))
    return list(map(median, logs)), Scatter(least, sum(len(own) - 1 for own in logs))


def _as_rates(metric: str, samples: list[list[float]]) -> tuple[list[float], Scatter]:
    """The square root of a count of rare events has a variance of a quarter, at any rate.

    For a share, the same is true of the arcsine of its square root.
    """
    roots = [sqrt(fmean(own)) for own in samples]
    least = fmean(0.25 / len(own) for own in samples)
    return list(map(asin, roots)) if metric == PASS_RATE else roots, Scatter(
        least, sum(len(own) - 1 for own in samples)
    )
