"""Figures per request over time, for each model."""

from collections import Counter, defaultdict
from collections.abc import Callable
from datetime import date, timedelta
from typing import Any

from turnclock.analyzer.metrics.overview import Grouping, per_request, wait_and_pace
from turnclock.analyzer.metrics.periods import (
    Part,
    by_period,
    cost_weights,
    day_of,
    divided,
    week_of,
)
from turnclock.analyzer.metrics.regroup import version_of
from turnclock.analyzer.model.links import link
from turnclock.analyzer.model.report import SessionReport, ended_at, started_at
from turnclock.analyzer.model.table import Rows
from turnclock.analyzer.output.views.document import Chart, Point, Trends
from turnclock.analyzer.wording.units import amount, dollars, duration

_DAY_MS = 86_400_000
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
        self.requests: list[Rows] = []
        self.cost: float | None = None
        self.highest: dict[str, tuple[float, SessionReport]] = {}

    def add(self, session: SessionReport, requests: Rows, cost: float | None) -> None:
        self.requests.append(requests)
        self.cost = self.cost if cost is None else (self.cost or 0) + cost
        sizes = {
            "slowest": max(filter(None, requests.column("durationMs")), default=0),
            "failed": requests.column("stopReason").count("error"),
            "peak": max(filter(None, requests.column("contextTokens")), default=0),
            "dearest": cost or 0,
        }
        for name, size in sizes.items():
            if name not in self.highest or size > self.highest[name][0]:
                self.highest[name] = size, session

    def figures(self) -> dict[str, Any]:
        requests = Rows.joined(self.requests).kept()
        row = per_request(requests) | wait_and_pace(requests)
        waiting, writing = row["modelTime"]["waitingMs"], row["modelTime"]["writingMs"]
        return row | {"costUsd": self.cost, "waitShare": waiting and waiting / (waiting + writing)}


def trends(sessions: list[SessionReport], by: Grouping | None) -> list[Trends]:
    dated = [session for session in sessions if session["session"]["startedAt"]]
    first = min((started_at(session) or 0 for session in dated), default=0)
    last = max(map(ended_at, dated), default=0)
    if day_of(first) == day_of(last):
        return []
    unit = "week" if by == "week" or last - first > _MOST_DAYS * _DAY_MS else "day"
    parts = [
        (period or "", part)
        for session in dated
        for period, part in by_period(session, week_of if unit == "week" else day_of).items()
    ]
    periods = _periods(sorted(period for period, _ in parts), 7 if unit == "week" else 1)
    cells = _cells(parts)
    used = Counter[str]()
    for (model, _), cell in cells.items():
        used[model] += sum(map(len, cell.requests))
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
    return [Trends(f"Trends by {unit}{chosen}", periods, models, charts, _changes(parts, periods))]


def _periods(known: list[str], days: int) -> list[str]:
    """Also the periods without a session, so that the axis is even."""
    first, last = date.fromisoformat(known[0]), date.fromisoformat(known[-1])
    count = min(_MOST_WEEKS, (last - first).days // days + 1)
    return [(last - timedelta(days * back)).isoformat() for back in reversed(range(count))]


def _cells(parts: list[tuple[str, Part]]) -> dict[tuple[str, str], _Cell]:
    cells: dict[tuple[str, str], _Cell] = defaultdict(_Cell)
    for period, part in parts:
        by_model = part.requests.grouped(part.requests.column("model"))
        by_model = by_model or dict.fromkeys(part.session["session"]["models"][:1], part.requests)
        costs = divided(part.figures["costUsd"], cost_weights(by_model.values()))
        for (model, requests), cost in zip(by_model.items(), costs, strict=True):
            cells[model or "(unnamed model)", period].add(part.session, requests, cost)
    return dict(cells)


def _changes(parts: list[tuple[str, Part]], periods: list[str]) -> dict[int, str]:
    firsts: dict[str, str] = {}
    for period, part in parts:
        if part.session["session"]["agentVersion"]:
            firsts.setdefault(version_of(part.session), period)
    new = ([version for version, first in firsts.items() if first == period] for period in periods)
    return {index: ", ".join(versions) for index, versions in enumerate(new) if versions and index}
