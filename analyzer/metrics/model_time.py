"""Model time as waiting, writing, failed and unexplained, for a thread or for pooled requests."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from turnclock.analyzer.metrics.intervals import known_sum
from turnclock.analyzer.metrics.pace import FEWEST_POINTS, fit
from turnclock.analyzer.model.extras import Sample
from turnclock.analyzer.model.report import ModelTime, ModelTimeBasis, NoSplit

Parts = dict[int, tuple[float, float]]
"""The ms of waiting and of writing, by the index of the request."""


class Split(Struct):
    time: ModelTime
    basis: ModelTimeBasis
    parts: Parts


def split(samples: Sequence[Sample]) -> Split:
    """First-token times are used where there are any. Other requests get their model's fit."""
    parts: Parts = {}
    unmeasured: dict[str | None, dict[int, tuple[int, int]]] = defaultdict(dict)
    answered = 0
    for index, (model, ms, output, failed, _, first, is_bound, is_whole, _) in enumerate(samples):
        answered += is_whole
        if ms is None or failed or is_bound:
            continue
        if first is not None:
            parts[index] = min(first, ms), max(0, ms - first)
        elif is_whole and output is not None:
            unmeasured[model][index] = output, ms
    is_measured = answered == sum([samples[index].is_whole for index in parts])
    for points in unmeasured.values():
        parts |= _fitted(points)
    total = known_sum([sample.ms for sample in samples])
    failed_ms = known_sum([sample.ms for sample in samples if sample.failed] or [0])
    waiting = round(sum([part[0] for part in parts.values()]))
    rest = (total or 0) - (failed_ms or 0)
    writing = min(rest - waiting, round(sum([part[1] for part in parts.values()])))
    return Split(
        {
            "waitingMs": waiting if parts else None,
            "writingMs": writing if parts else None,
            "failedMs": None if total is None else failed_ms,
            "otherMs": None if total is None else rest - waiting - writing,
            "precision": "unknown" if not parts else "measured" if is_measured else "inferred",
        },
        {
            "requests": len(parts),
            "outputTokens": known_sum([samples[index].output for index in parts]),
            "reasoningTokens": None,
            "noSplit": None
            if parts
            else _why_not(samples, total, max(map(len, unmeasured.values()), default=0)),
        },
        parts,
    )


def _fitted(points: dict[int, tuple[int, int]]) -> Parts:
    """The line is scaled so that it accounts exactly for the requests that did not stall."""
    line = fit(list(points.values())) if len(points) >= FEWEST_POINTS else None
    if line is None:
        return {}
    wait, per_token, stall = line.wait, line.per_token, line.stall
    took = expected = 0.0
    for output, ms in points.values():
        if ms <= stall * (usual := wait + per_token * output):
            took += ms
            expected += usual
    scale = min(stall, took / expected) if expected else 0
    return {i: (wait * scale, per_token * scale * output) for i, (output, _) in points.items()}


def _why_not(samples: Sequence[Sample], total: int | None, most_points: int) -> NoSplit:
    if total is None:
        return "no-times"
    if most_points >= FEWEST_POINTS:
        return "poor-fit"
    uncounted = sum(sample.is_whole and sample.output is None for sample in samples)
    return "no-output-counts" if most_points + uncounted >= FEWEST_POINTS else "too-few-requests"


def wait_per_request(time: ModelTime, basis: ModelTimeBasis) -> int | None:
    return None if time["waitingMs"] is None else round(time["waitingMs"] / basis["requests"])


def tokens_per_second(time: ModelTime, basis: ModelTimeBasis) -> float | None:
    tokens, ms = basis["outputTokens"], time["writingMs"]
    return round(tokens * 1000 / ms, 1) if tokens and ms else None
