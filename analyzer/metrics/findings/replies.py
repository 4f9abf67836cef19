"""Findings about replies that took long for their reasoning."""

from collections.abc import Iterator

from turnclock.analyzer.metrics.findings.evidence import Evidence, Found
from turnclock.analyzer.metrics.findings.pool import Pool, Words
from turnclock.analyzer.metrics.tokens import OUTPUT, Tokens
from turnclock.analyzer.model.settings import Settings
from turnclock.analyzer.wording.units import amount, duration

_HEAVY_SHARE_OF_OUTPUT = 0.4
_HEAVY_TOKENS = 2_000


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
    if tokens < _HEAVY_SHARE_OF_OUTPUT * output:
        return
    writing = dict(zip(split.indexes, split.writing, strict=True))
    times = {
        requests[i]: writing[i] * min(1, some / of)
        for i, (some, of) in counts.items()
        if i in writing
    }
    saves = Tokens()
    for usage in filter(None, (requests[index].usage for index in counts)):
        saves.add(usage, OUTPUT, (usage.reasoning or 0) / 2)
    heaviest = requests[max(counts, key=counts.__getitem__)]
    ms = round(sum(times.values())) if times else None
    saved = evidence.sooner({request: time / 2 for request, time in times.items()})
    yield Found(heaviest, "reasoning", len(counts), {"output": output}, ms, tokens, saved, saves)


def word_heavy_reasoning(pool: Pool, settings: Settings) -> Words | None:
    share = (pool.tokens or 0) / sum(pool.values("output"))
    took = "" if pool.ms is None else f" and took ≈{duration(pool.ms)}"
    message = f"Reasoning was {share:.0%} of the output ({amount(pool.tokens)} tokens){took}"
    remedy = f"To halve it for routine work, set {settings.reasoning}."
    return (message, remedy) if settings.reasoning else None
