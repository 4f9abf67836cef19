"""How much of a change in model time came from the agent, and how much from the provider."""

from typing import NamedTuple

from turnclock.analyzer.metrics.model_time import requests_of, split
from turnclock.analyzer.model.codes import NO_LISTS
from turnclock.analyzer.model.report import SessionReport, has_blind_spot
from turnclock.analyzer.verdicts.compare.shapes import ModelTimeChange


class _MeanRun(NamedTuple):
    total: float
    requests: float
    wait: float
    tokens: float
    per_token: float
    failed: float


def model_time_change(
    base: list[SessionReport], new: list[SessionReport]
) -> ModelTimeChange | None:
    """Each factor's change is weighed at the midpoint of the others, so that the parts add up."""
    before, after = _mean_run(base), _mean_run(new)
    if before is None or after is None:
        return None
    middle = _MeanRun(*((a + b) / 2 for a, b in zip(before, after, strict=True)))
    change = _MeanRun(*(b - a for a, b in zip(before, after, strict=True)))
    request = sum(run.wait + run.tokens * run.per_token for run in (before, after)) / 2
    parts = [
        round(change.requests * request),
        round(middle.requests * change.tokens * middle.per_token),
        round(middle.requests * change.wait),
        round(middle.requests * middle.tokens * change.per_token),
        round(change.failed),
    ]
    return {
        "diffMs": round(change.total),
        "requestsMs": parts[0],
        "replyLengthMs": parts[1],
        "waitMs": parts[2],
        "paceMs": parts[3],
        "failedMs": parts[4],
        "otherMs": round(change.total) - sum(parts),
    }


def _mean_run(runs: list[SessionReport]) -> _MeanRun | None:
    """Runs that are too short for a split of their own are pooled, if their requests are listed."""
    splits = [(run["modelTime"], run["modelTimeBasis"]) for run in runs]
    if any(basis["noSplit"] for _, basis in splits):
        if any(has_blind_spot(run, NO_LISTS) for run in runs):
            return None
        pooled = split(requests_of(runs))
        splits = [(pooled.time, pooled.basis)]
    requests = sum(basis["requests"] for _, basis in splits)
    tokens = sum(basis["outputTokens"] or 0 for _, basis in splits)
    if not requests or not tokens or any(run["timing"]["modelMs"] is None for run in runs):
        return None
    return _MeanRun(
        sum(run["timing"]["modelMs"] or 0 for run in runs) / len(runs),
        requests / len(runs),
        sum(time["waitingMs"] or 0 for time, _ in splits) / requests,
        tokens / requests,
        sum(time["writingMs"] or 0 for time, _ in splits) / tokens,
        sum(time["failedMs"] or 0 for time, _ in splits) / len(runs),
    )
