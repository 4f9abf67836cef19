"""Model time as waiting, writing, failed and unexplained, for a thread or for pooled requests."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from turnclock.analyzer.metrics.intervals import known_sum
from turnclock.analyzer.metrics.pace import FEWEST_POINTS, Line, Point, fit
from turnclock.analyzer.model.report import ModelTime, ModelTimeBasis, NoSplit, SessionReport
from turnclock.analyzer.model.table import Rows

_WHOLE = ("stop", "toolUse", "length")
"""A reply with one of these stop reasons came to its end."""


class Split(Struct):
    time: ModelTime
    basis: ModelTimeBasis
    indexes: list[int]
    """The requests that were split. The next two lists have the ms of each."""
    waiting: list[float]
    writing: list[float]


def requests_of(threads: Iterable[SessionReport]) -> Rows:
    """The requests of all those threads whose logs list each of them."""
    listed = (thread for thread in threads if thread["timing"]["requests"] is not None)
    return Rows.joined([with_models(Rows.of(thread["requests"])) for thread in listed])


def with_models(requests: Rows) -> Rows:
    """A failure often names no model. It gets the thread's first, to count in that one's rates."""

    def models() -> list[str | None]:
        named = requests.column("model")
        first = next(filter(None, named), None)
        return [model or first for model in named] if None in named else named

    return requests.with_columns(model=models)


def split(requests: Rows) -> Split:
    """First-token times are used where there are any. Other requests get their model's fit."""
    times, outputs, stops = map(requests.column, ("durationMs", "outputTokens", "stopReason"))
    firsts, precisions, models = map(requests.column, ("firstTokenMs", "precision", "model"))
    timed = [
        index
        for index, (ms, stop, precision) in enumerate(zip(times, stops, precisions, strict=True))
        if ms is not None and stop != "error" and precision != "upperBound"
    ]
    indexes = [i for i in timed if firsts[i] is not None]
    waiting = [min(firsts[i], times[i]) for i in indexes]
    writing = [max(0, times[i] - firsts[i]) for i in indexes]
    is_measured = sum(map(stops.count, _WHOLE)) == sum([stops[i] in _WHOLE for i in indexes])
    unmeasured: dict[str | None, list[int]] = defaultdict(list)
    for i in timed:
        if firsts[i] is None and outputs[i] is not None and stops[i] in _WHOLE:
            unmeasured[models[i]].append(i)
    for own in unmeasured.values():
        if line := _fitted([(outputs[i], times[i]) for i in own]):
            indexes += own
            waiting += [line.wait] * len(own)
            writing += [line.per_token * outputs[i] for i in own]
    time = _parts(times, stops, round(sum(waiting)), round(sum(writing)))
    time["precision"] = "measured" if is_measured else "inferred"
    basis: ModelTimeBasis = {
        "requests": len(indexes),
        "outputTokens": known_sum([outputs[i] for i in indexes]),
        "reasoningTokens": None,
        "noSplit": None,
    }
    if not indexes:
        time["waitingMs"] = time["writingMs"] = None
        time["precision"] = "unknown"
        basis["noSplit"] = _why_not(requests, max(map(len, unmeasured.values()), default=0))
    return Split(time, basis, indexes, waiting, writing)


def _parts(times: list[int | None], stops: list[str], waiting: int, writing: int) -> ModelTime:
    total = known_sum(times)
    failures = [ms for ms, stop in zip(times, stops, strict=True) if stop == "error"]
    failed = known_sum(failures or [0])
    rest = (total or 0) - (failed or 0) - waiting
    return {
        "waitingMs": waiting,
        "writingMs": min(rest, writing),
        "failedMs": None if total is None else failed,
        "otherMs": None if total is None else max(0, rest - writing),
        "precision": "unknown",
    }


def _fitted(points: list[Point]) -> Line | None:
    """The line is scaled so that it accounts exactly for the requests that did not stall."""
    line = fit(points) if len(points) >= FEWEST_POINTS else None
    if line is None:
        return None
    wait, per_token, stall = line.wait, line.per_token, line.stall
    took = expected = 0.0
    for output, ms in points:
        if ms <= stall * (usual := wait + per_token * output):
            took += ms
            expected += usual
    scale = min(stall, took / expected) if expected else 0
    return Line(wait * scale, per_token * scale, stall)


def _why_not(requests: Rows, most_points: int) -> NoSplit:
    if known_sum(requests.column("durationMs")) is None:
        return "no-times"
    if most_points >= FEWEST_POINTS:
        return "poor-fit"
    replies = requests.zipped("stopReason", "outputTokens")
    uncounted = sum(stop in _WHOLE and output is None for stop, output in replies)
    return "no-output-counts" if most_points + uncounted >= FEWEST_POINTS else "too-few-requests"


def wait_per_request(time: ModelTime, basis: ModelTimeBasis) -> int | None:
    return None if time["waitingMs"] is None else round(time["waitingMs"] / basis["requests"])


def tokens_per_second(time: ModelTime, basis: ModelTimeBasis) -> float | None:
    tokens, ms = basis["outputTokens"], time["writingMs"]
    return round(tokens * 1000 / ms, 1) if tokens and ms else None
