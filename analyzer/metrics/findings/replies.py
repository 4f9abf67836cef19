"""Findings about replies that took long: stalls and heavy reasoning."""

from collections.abc import Iterator

from turnclock.analyzer.metrics.findings.evidence import (
    OUTPUT,
    Evidence,
    Found,
    Tokens,
    Words,
    and_more,
    with_setting,
)
from turnclock.analyzer.model.record import FindingFacts
from turnclock.analyzer.model.session import Settings, Span
from turnclock.analyzer.wording.units import amount, duration

_SLOW_FACTOR = 4
_SLOW_EXCESS_MS = 8_000
_FIXED_COST_TOKENS = 150  # A request's fixed delay, in the time it takes to write this many.
_HEAVY_SHARE_OF_OUTPUT = 0.4
_HEAVY_SHARE_OF_TIME = 0.15
_HEAVY_TOKENS = 2_000
_UNTIMED_TOKENS = 10_000


def slow_requests(evidence: Evidence) -> Iterator[Found]:
    timed = [
        (request.duration / (request.usage.output + _FIXED_COST_TOKENS), request)
        for request in evidence.session.requests
        if request.duration and request.usage and request.usage.output is not None
        if request.precision != "upperBound" and request.stop not in ("error", "aborted")
    ]
    if len(timed) < 3:
        return
    usual = sorted([pace for pace, _ in timed])[(len(timed) - 1) // 2]
    slow = {
        request: excess
        for pace, request in timed
        if pace > _SLOW_FACTOR * usual
        if (excess := round((request.duration or 0) * (1 - usual / pace))) >= _SLOW_EXCESS_MS
    }
    if slow:
        worst = max(slow, key=slow.__getitem__)
        details = {
            "count": len(slow),
            "took_ms": worst.duration,
            "usual_ms": (worst.duration or 0) - slow[worst],
            "output": worst.usage and worst.usage.output,
            "hides_retries": any(s.code == "hidden-retries" for s in evidence.session.blind_spots),
        }
        cuts: dict[Span, float] = {request: float(ms) for request, ms in slow.items()}
        yield Found(worst, details, sum(slow.values()), None, evidence.sooner(cuts))


def word_slow_requests(
    found: FindingFacts,
    settings: Settings,
    count: int,
    took_ms: int,
    usual_ms: int,
    output: int,
    hides_retries: bool,
) -> Words:
    return (
        f"request {found['request']} took {duration(took_ms)} for {amount(output)} output tokens, "
        f"where ≈{duration(usual_ms)} is usual{and_more(count)}",
        "It was a hidden retry or a queue at the provider; turnclock record shows which."
        if hides_retries
        else "It queued at the provider. Try another time of day, or another provider.",
    )


def heavy_reasoning(evidence: Evidence) -> Iterator[Found]:
    requests, split = evidence.session.requests, evidence.split
    counts = {
        index: (usage.reasoning, usage.output)
        for index, request in enumerate(requests)
        if (usage := request.usage) and usage.reasoning and usage.output
    }
    tokens = sum([reasoning for reasoning, _ in counts.values()])
    if tokens < _HEAVY_TOKENS:
        return
    output = sum([request.usage.output or 0 for request in requests if request.usage])
    writing = dict(zip(split.indexes, split.writing, strict=True))
    times = {
        requests[i]: writing[i] * min(1, some / of)
        for i, (some, of) in counts.items()
        if i in writing
    }
    ms = round(sum(times.values())) if times else None
    is_brief = (
        tokens < _UNTIMED_TOKENS if ms is None else ms < _HEAVY_SHARE_OF_TIME * evidence.active_ms
    )
    if tokens < _HEAVY_SHARE_OF_OUTPUT * output or is_brief:
        return
    saves = Tokens()
    for index, (reasoning, _) in counts.items():
        saves.add(requests[index], OUTPUT, reasoning / 2)
    heaviest = requests[max(counts, key=counts.__getitem__)]
    saved = evidence.sooner({request: time / 2 for request, time in times.items()})
    yield Found(heaviest, {"share": tokens / output}, ms, tokens, saved, saves)


def word_heavy_reasoning(found: FindingFacts, settings: Settings, share: float) -> Words:
    took = "" if found["ms"] is None else f" and took ≈{duration(found['ms'])}"
    return (
        f"reasoning was {share:.0%} of the output{took}",
        with_setting("Halve it for routine work", settings.reasoning or "a lower reasoning effort"),
    )
