"""What the cost paid for.

A cache holds the front of a request, so each part of the context is priced by its place: the
starting prompt comes first, and what is new since the last request comes last.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, cast

from turnclock.analyzer.metrics.billing import side_usages
from turnclock.analyzer.metrics.context import Segment, lost_tokens
from turnclock.analyzer.metrics.cost import PriceList, relative_worth, worth
from turnclock.analyzer.metrics.intervals import known_sum
from turnclock.analyzer.metrics.tokens import OUTPUT, Tokens
from turnclock.analyzer.model.record import Record, Tally
from turnclock.analyzer.model.report import SessionReport, Spend
from turnclock.analyzer.model.session import Session

_Parts = dict[str, float | None]


def spent_tokens(session: Session, segments: list[Segment]) -> dict[str, Tally]:
    parts: dict[str, Tokens] = defaultdict(Tokens)
    for segment in segments:
        _divide_input(segment, parts)
    sums = session.usage_sums
    for usage in sums or filter(None, (request.usage for request in session.requests)):
        if usage.output is not None:
            parts["outputUsd"].add(usage, OUTPUT, usage.output)
    if not sums:
        for usage in side_usages(session):
            parts["otherUsd"].add_input(usage, usage.cache_read, usage.input + usage.cache_write)
            parts["otherUsd"].add(usage, OUTPUT, usage.output or 0)
    elif not segments:
        for usage in sums:
            parts["otherUsd"].add_input(usage, usage.cache_read, usage.input + usage.cache_write)
    tallies = {name: tokens.tally() for name, tokens in parts.items()}
    if not sums:
        return tallies
    # A sum does not show how large each request was, so the cost has it at the lowest rates.
    return {name: [(m, t, 0, counts) for m, t, _, counts in own] for name, own in tallies.items()}


def _divide_input(segment: Segment, parts: dict[str, Tokens]) -> None:
    """A request is its starting prompt and then a body, of conversation and tool results."""
    starts = parts["otherUsd" if segment.starting_prompt is None else "startingPromptUsd"]
    conversation, results = parts["conversationUsd"], parts["toolResultsUsd"]
    lost_cache = parts["lostCacheUsd"]
    before, old_body, old_results = None, 0.0, 0.0
    for request, (start, in_results) in zip(segment.requests, segment.held, strict=True):
        if (usage := request.usage) is None:
            continue
        # Lost tokens count as read in their own part, and the extra for them goes to `lost_cache`.
        if lost := lost_tokens(before, request) if before else 0:
            lost_cache.add_input(usage, -lost, lost)
        read = usage.cache_read + lost
        starts.add_input(usage, min(start, read), max(0, start - read))
        body, body_read = (request.context or 0) - start, max(0, read - start)
        if body < old_body:
            old_body, old_results = body, in_results
        # The cache covers what the last request held, and then some of what is new.
        results_read = old_results * min(1, body_read / old_body) if old_body else 0
        if body_read > old_body and body > old_body:
            results_read += (in_results - old_results) * (body_read - old_body) / (body - old_body)
        results.add_input(usage, results_read, in_results - results_read)
        conversation_read = body_read - results_read
        conversation.add_input(usage, conversation_read, body - in_results - conversation_read)
        before, old_body, old_results = request, body, in_results


def add_spend(report: SessionReport, record: Record, prices: PriceList) -> None:
    """The report must have its cost already, and its subagents their spend."""
    if (cost := report["withSubagents"]["costUsd"]) is None:
        report["spend"] = summed([])
        return
    below = [subagent["spend"] for subagent in report["subagents"]]
    parts = cast(_Parts, summed([_own(report, record, prices), *below]))
    # The log's own total may hold calls that it does not list, or may be below the list price.
    parts["otherUsd"] = (parts["otherUsd"] or 0) + max(0, cost - _sum(parts))
    report["spend"] = summed([_scaled(parts, cost)])


def _own(report: SessionReport, record: Record, prices: PriceList) -> _Parts:
    """Where the log gives the cost, prices decide only the shares of the parts."""
    billing, spent, cost = record["billing"], record["spentTokens"], report["usage"]["costUsd"]
    parts = {name: worth(tally, billing, prices) if tally else 0 for name, tally in spent.items()}
    if None in parts.values():
        return _scaled({name: relative_worth(own) for name, own in spent.items()}, cost or 0)
    return parts if billing["loggedUsd"] is None or cost is None else _scaled(parts, cost)


def _scaled(parts: _Parts, total: float) -> _Parts:
    whole = _sum(parts)
    return {name: usd and usd * total / whole for name, usd in parts.items()} if whole else parts


def _sum(parts: _Parts) -> float:
    return sum(filter(None, parts.values()))


def summed(parts: Sequence[Any]) -> Spend:
    sums = {name: known_sum([part.get(name) for part in parts]) for name in Spend.__annotations__}
    return cast(Spend, {name: usd and round(usd, 9) for name, usd in sums.items()})
