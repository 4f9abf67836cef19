"""A session's figures, divided among the days or weeks on which it made its requests."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from datetime import date, timedelta
from itertools import accumulate, pairwise, repeat
from typing import Any

from msgspec import Struct

from turnclock.analyzer.metrics.intervals import known_max, length, within
from turnclock.analyzer.metrics.model_time import requests_of
from turnclock.analyzer.model.clock import iso_time
from turnclock.analyzer.model.report import SessionReport, started_at, threads
from turnclock.analyzer.model.table import Table
from turnclock.analyzer.wording.units import local_time

_QUARTER_HOUR_MS = 900_000  # In every time zone, midnight falls on a quarter of an hour.


class Part(Struct):
    """A session, or its work within one period."""

    session: SessionReport
    figures: dict[str, Any]
    """The keys of `timing` and `withSubagents`."""
    requests: Table

    @classmethod
    def whole(cls, session: SessionReport) -> "Part":
        figures = {**session["timing"], **session["withSubagents"]}
        return cls(session, figures, requests_of(threads(session)))


def day_of(ms: int) -> str:
    return local_time(iso_time(ms))[:10]


def week_of(ms: int) -> str:
    """A week goes by the date of its Monday."""
    day = date.fromisoformat(day_of(ms))
    return (day - timedelta(days=day.weekday())).isoformat()


def by_period(session: SessionReport, period_of: Callable[[int], str]) -> dict[str | None, Part]:
    """A period's part runs from its first request to the first request of the next period."""
    whole, began = Part.whole(session), started_at(session)
    if began is None:
        return {None: whole}
    listed = [thread for thread in threads(session) if thread["timing"]["requests"] is not None]
    times = _times(listed, "requests", began)
    if not times or period_of(min(times)) == period_of(max(times)):
        return {period_of(min(times, default=began)): whole}
    quarters = [at - at % _QUARTER_HOUR_MS for at in times]
    periods = {quarter: period_of(quarter) for quarter in set(quarters)}
    keys = [periods[quarter] for quarter in quarters]
    starts = dict(sorted(zip(keys, times, strict=True), reverse=True))
    cuts = sorted(starts.values())[1:]
    weights, requests = _weights(whole, times, cuts), whole.requests.grouped(keys)
    shares = {name: divided(whole.figures[name], own) for name, own in weights.items()}
    parts: dict[str | None, Part] = {}
    for index, period in enumerate(sorted(starts)):
        figures = {name: own[index] for name, own in shares.items()}
        figures["peakContextTokens"] = known_max(requests[period].column("contextTokens"))
        parts[period] = Part(session, figures, requests[period])
    return parts


def divided(total: Any, weights: Sequence[float]) -> list[Any]:
    """Parts in proportion to the weights. They sum to the total, and are whole if it is."""
    if total is None:
        return [None] * len(weights)
    whole = sum(weights)
    sums = [total * part / whole if whole else total for part in accumulate(weights)]
    if isinstance(total, int):
        sums = list(map(round, sums))
    return [later - earlier for earlier, later in pairwise([0, *sums])]


def cost_weights(requests: Table) -> list[float]:
    """Each request's cost, or its tokens if no cost is known. Side calls have no row."""
    costs = [cost or 0 for cost in requests.column("costUsd")]
    return costs if any(costs) else _tokens(requests)


def _tokens(requests: Table) -> list[float]:
    sizes = requests.zipped("contextTokens", "outputTokens")
    return [(context or 0) + (output or 0) for context, output in sizes]


def _weights(whole: Part, times: list[int], cuts: list[int]) -> dict[str, list[float]]:
    """For each figure, how much of it lies before, between and after the cuts."""
    session, requests = whole.session, whole.requests
    began, family = started_at(session) or 0, threads(session)

    def per_period(places: Iterable[int], amounts: Iterable[float | None]) -> list[float]:
        sums = [0.0] * (len(cuts) + 1)
        for place, amount in zip(places, amounts, strict=False):
            sums[place] += amount or 0
        return sums

    asked = [bisect_right(cuts, at) for at in times]
    called = [bisect_right(cuts, at) for at in _times(family, "toolEvents", began)]
    # The main thread's rows come first in both, and its times are the session's.
    calls = Table.of(session["toolEvents"]).zipped("kind", "durationMs")
    waits = Table.of(session["waits"]).zipped("kind", "startedAtMs", "endedAtMs")
    away = [(began + start, began + end) for kind, start, end in waits if kind == "user"]
    end = began + (session["timing"]["wallMs"] or 0)
    spans = list(pairwise([began, *(max(began, min(cut, end)) for cut in cuts), end]))
    return {
        "wallMs": [b - a for a, b in spans],
        "activeMs": [b - a - length(within(away, a, b)) for a, b in spans],
        "modelMs": per_period(asked, Table.of(session["requests"]).column("durationMs")),
        "toolWallMs": per_period(called, (kind != "question" and ms for kind, ms in calls)),
        "toolCalls": per_period(called, repeat(1)),
        "requests": per_period(asked, repeat(1)),
        "failedRequests": per_period(asked, (s == "error" for s in requests.column("stopReason"))),
        "emptyStops": per_period(asked, requests.column("emptyStop")),
        "totalTokens": per_period(asked, _tokens(requests)),
        "costUsd": per_period(asked, cost_weights(requests)),
    }


def _times(family: Iterable[Any], rows: str, began: int) -> list[int]:
    """When each row began. A row without a time goes with the one before it."""
    times = []
    for thread in family:
        origin, since = started_at(thread) or began, 0
        for start, end in Table.of(thread[rows]).zipped("startedAtMs", "endedAtMs"):
            since = start if start is not None else since if end is None else end
            times.append(origin + since)
    return times
