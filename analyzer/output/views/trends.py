"""Figures per request over time, for each model."""

from collections import Counter, defaultdict
from collections.abc import Callable
from datetime import date, timedelta
from typing import Any

from turnclock.analyzer.metrics.overview import Grouping, per_request
from turnclock.analyzer.model.extras import Sample
from turnclock.analyzer.model.links import link
from turnclock.analyzer.model.report import SessionReport
from turnclock.analyzer.output.views.document import Chart, Point, Trends
from turnclock.analyzer.pipeline.regroup import KEYS
from turnclock.analyzer.pipeline.run import Collected
from turnclock.analyzer.wording.units import amount, dollars, duration

_MOST_DAYS = 62
_MOST_WEEKS = 156
_MOST_MODELS = 6
_CHARTS: tuple[tuple[str, str, Callable[[float], str], str], ...] = (
    ("Median request", "p50Ms", duration, "slowest"),
    ("95th percentile request", "p95Ms", duration, "slowest"),
    ("Waiting, as a share of waiting and writing", "waitShare", "{:.0%}".format, "slowest"),
    ("Failures per 100 requests", "failureRate", lambda rate: f"{100 * rate:.1f}", "failed"),
    ("Peak context", "peakContextTokens", amount, "peak"),
    ("Cost", "costUsd", dollars, "dearest"),
)


class _Cell:
    """One model in one period."""

    def __init__(self) -> None:
        self.samples: list[Sample] = []
        self.cost: float | None = None
        self.highest: dict[str, tuple[float, SessionReport]] = {}

    def add(self, session: SessionReport, samples: list[Sample], cost: float | None) -> None:
        self.samples += samples
        self.cost = self.cost if cost is None else (self.cost or 0) + cost
        sizes = {
            "slowest": max([sample.ms or 0 for sample in samples], default=0),
            "failed": sum([sample.failed for sample in samples]),
            "peak": max([sample.context or 0 for sample in samples], default=0),
            "dearest": cost or 0,
        }
        for name, size in sizes.items():
            if name not in self.highest or size > self.highest[name][0]:
                self.highest[name] = size, session

    def figures(self) -> dict[str, Any]:
        row = per_request(self.samples)
        waiting, writing = row["modelTime"]["waitingMs"], row["modelTime"]["writingMs"]
        return row | {"costUsd": self.cost, "waitShare": waiting and waiting / (waiting + writing)}


def trends(collected: Collected, by: Grouping | None) -> list[Trends]:
    sessions = collected.report["sessions"]
    days = sorted(filter(None, map(KEYS["day"], sessions)))
    if not days or days[0] == days[-1]:
        return []
    is_long = (date.fromisoformat(days[-1]) - date.fromisoformat(days[0])).days > _MOST_DAYS
    unit = "week" if by == "week" or is_long else "day"
    keys = [*map(KEYS[unit], sessions)]
    periods = _periods(sorted(filter(None, keys)), 7 if unit == "week" else 1)
    cells = _cells(collected, keys)
    used = Counter[str]()
    for (model, _), cell in cells.items():
        used[model] += len(cell.samples)
    models = [model for model, _ in used.most_common(_MOST_MODELS)]
    figures = {key: cell.figures() for key, cell in cells.items() if key[0] in models}

    def point(
        model: str, period: str, key: str, show: Callable[[float], str], most: str
    ) -> Point | None:
        if (value := figures.get((model, period), {}).get(key)) is None:
            return None
        pick = {"slowest": f"model:{model}", "dearest": "peak"}.get(most, most)
        return Point(
            value,
            f"{model}, {period}: {show(value)}",
            link(cells[model, period].highest[most][1], pick=pick),
        )

    charts = []
    for title, key, show, most in _CHARTS:
        series = [[point(model, period, key, show, most) for period in periods] for model in models]
        if values := [known.value for line in series for known in line if known]:
            charts.append(Chart(title, Point(max(values), show(max(values))), series))
    chosen = f", for the {_MOST_MODELS} most used models" if len(used) > _MOST_MODELS else ""
    return [
        Trends(
            f"Trends by {unit}{chosen}", periods, models, charts, _changes(sessions, keys, periods)
        )
    ]


def _periods(known: list[str], days: int) -> list[str]:
    """Also the periods without a session, so that the axis is even."""
    first, last = date.fromisoformat(known[0]), date.fromisoformat(known[-1])
    count = min(_MOST_WEEKS, (last - first).days // days + 1)
    return [(last - timedelta(days * back)).isoformat() for back in reversed(range(count))]


def _cells(collected: Collected, keys: list[str | None]) -> dict[tuple[str, str], _Cell]:
    cells: dict[tuple[str, str], _Cell] = defaultdict(_Cell)
    for session, extras, period in zip(
        collected.report["sessions"], collected.extras, keys, strict=True
    ):
        samples: dict[str, list[Sample]] = defaultdict(list)
        costs: dict[str, float] = defaultdict(float)
        for thread in extras.family() if period else ():
            for sample in thread.samples:
                samples[sample.model or "(unnamed model)"].append(sample)
            for model, usd in thread.costs.items():
                costs[model] += usd
        for model in {**samples, **costs}:
            cells[model, period or ""].add(session, samples[model], costs.get(model))
    return dict(cells)


def _changes(
    sessions: list[SessionReport], keys: list[str | None], periods: list[str]
) -> dict[int, str]:
    firsts: dict[str | None, str | None] = {}
    for session, period in zip(sessions, keys, strict=True):
        if period and session["session"]["agentVersion"]:
            firsts.setdefault(KEYS["version"](session), period)
    new = (
        [version or "" for version, first in firsts.items() if first == period]
        for period in periods
    )
    return {index: ", ".join(versions) for index, versions in enumerate(new) if versions and index}
