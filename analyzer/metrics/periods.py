"""A session's figures, divided among the days, weeks or months in which it made its requests."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import date, timedelta
from itertools import accumulate, chain, pairwise
from typing import Any

from msgspec import Struct

from turnclock.analyzer.metrics.intervals import known_max, length, within
from turnclock.analyzer.metrics.model_time import with_models
from turnclock.analyzer.metrics.spans import rows_by_thread
from turnclock.analyzer.model.clock import iso_time
from turnclock.analyzer.model.report import SessionReport, ended_at, started_at, threads
from turnclock.analyzer.model.table import Rows
from turnclock.analyzer.wording.units import local_time

_QUARTER_HOUR_MS = 900_000  # In every time zone, midnight falls on a quarter of an hour.


class Part(Struct):
    """A session, or its work within one period."""

    session: SessionReport
    figures: dict[str, Any]
    """The keys of `timing` and `withSubagents`."""
    requests: Rows

    @classmethod
    def whole(cls, session: SessionReport) -> "Part":
        figures = {**session["timing"], **session["withSubagents"]}
        tables = zip(threads(session), rows_by_thread(session, "request"), strict=True)
        listed = (rows for thread, rows in tables if thread["timing"]["requests"] is not None)
        return cls(session, figures, Rows.joined(list(map(with_models, listed))))


def day_of(ms: int) -> str:
    return local_time(iso_time(ms))[:10]


def week_of(ms: int) -> str:
    """A week goes by the date of its Monday."""
    day = date.fromisoformat(day_of(ms))
    return (day - timedelta(days=day.weekday())).isoformat()


def month_of(ms: int) -> str:
    return day_of(ms)[:7]


def by_period(session: SessionReport, period_of: Callable[[int], str]) -> dict[str | None, Part]:
    """A period's part runs from its first request to the first request of the next period."""
    whole, began = Part.whole(session), started_at(session)
    if began is None:
        return {None: whole}
    family = threads(session)
    if period_of(began) == period_of(max(map(ended_at, family))):
        return {period_of(began): whole}
    listed = [thread for thread in family if thread["timing"]["requests"] is not None]
    if not (times := _times(listed, "requests", began)):
        return {period_of(began): whole}
    # Find each period's first request. Rounding to quarter hours keeps the date conversions few.
    quarters = {at - at % _QUARTER_HOUR_MS: at for at in sorted(times, reverse=True)}
    starts = {period_of(quarter): first for quarter, first in quarters.items()}
    periods = sorted(starts)
    cuts = [starts[period] for period in periods[1:]]
    requests = _cut(whole.requests, times, cuts)
    weights = _time_weights(session, cuts) | _count_weights(session, requests, cuts)
    shares = {name: divided(whole.figures[name], own) for name, own in weights.items()}
    shares["peakContextTokens"] = [known_max(own.column("contextTokens")) for own in requests]
    return {
        period: Part(session, {name: own[index] for name, own in shares.items()}, requests[index])
        for index, period in enumerate(periods)
    }


def divided(total: Any, weights: Sequence[float]) -> list[Any]:
    """Parts in proportion to the weights. An integer total gives integer parts."""
    if total is None:
        return [None] * len(weights)
    whole = sum(weights)
    sums = [total * part / whole if whole else total for part in accumulate(weights)]
    if isinstance(total, int):
        sums = list(map(round, sums))
    return [later - earlier for earlier, later in pairwise([0, *sums])]


def cost_weights(parts: Collection[Rows]) -> list[float]:
    """The cost of each part's requests, or their tokens if no request has a cost of its own."""
    costs = [sum(filter(None, requests.column("costUsd"))) for requests in parts]
    return costs if any(costs) else list(map(_tokens, parts))


def _tokens(requests: Rows) -> float:
    sizes = chain(requests.column("contextTokens"), requests.column("outputTokens"))
    return float(sum(filter(None, sizes)))


def _time_weights(session: SessionReport, cuts: list[int]) -> dict[str, list[float]]:
    """A session's times are those of its main thread."""
    began, end = started_at(session) or 0, ended_at(session)
    requests, calls = (
        _cut(Rows.of(rows), _times([session], name, began), cuts)
        for name, rows in (("requests", session["requests"]), ("toolEvents", session["toolEvents"]))
    )
    waits = Rows.of(session["waits"]).zipped("kind", "startedAtMs", "endedAtMs")
    away = [(began + start, began + stop) for kind, start, stop in waits if kind == "user"]
    spans = list(pairwise([began, *(max(began, min(cut, end)) for cut in cuts), end]))
    return {
        "wallMs": [b - a for a, b in spans],
        "activeMs": [b - a - length(within(away, a, b)) for a, b in spans],
        "modelMs": [sum(filter(None, own.column("durationMs"))) for own in requests],
        "toolWallMs": [
            sum([ms for kind, ms in own.zipped("kind", "durationMs") if ms and kind != "question"])
            for own in calls
        ],
    }


def _count_weights(
    session: SessionReport, requests: list[Rows], cuts: list[int]
) -> dict[str, list[float]]:
    called = _times(threads(session), "toolEvents", started_at(session) or 0)
    calls = Counter(bisect_right(cuts, at) for at in called)
    return {
        "toolCalls": [calls[index] for index in range(len(requests))],
        "requests": [len(own) for own in requests],
        "failedRequests": [own.column("stopReason").count("error") for own in requests],
        "emptyStops": [sum(own.column("emptyStop")) for own in requests],
        "totalTokens": list(map(_tokens, requests)),
        "costUsd": cost_weights(requests),
    }


def _cut(rows: Rows, times: list[int], cuts: list[int]) -> list[Rows]:
    """The rows before, between and after the cuts."""
    parts = rows.grouped([bisect_right(cuts, at) for at in times])
    return [parts.get(index, Rows.of([])) for index in range(len(cuts) + 1)]


def _times(family: Iterable[Any], rows: str, began: int) -> list[int]:
    """When each row began. A row without a time goes with the one before it."""
    times = []
    for thread in family:
        origin, since = started_at(thread) or began, 0
        for start, end in Rows.of(thread[rows]).zipped("startedAtMs", "endedAtMs"):
            since = start if start is not None else since if end is None else end
            times.append(origin + since)
    return times
