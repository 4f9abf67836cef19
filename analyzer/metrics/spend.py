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
    return {name: [(m, f, 0, counts) for m, f, _, counts in own] for name, own in tallies.items()}


def _divide_input(segment: Segment, parts: dict[str, Tokens]) -> None:
    start = parts["otherUsd" if segment.starting_prompt is None else "startingPromptUsd"]
    talk, results, extra = parts["conversationUsd"], parts["toolResultsUsd"], parts["lostCacheUsd"]
    before, old, old_results = None, 0.0, 0.0
    for request, (front, of_results) in zip(segment.requests, segment.held, strict=True):
        if (usage := request.usage) is None:
            continue
        if lost := lost_tokens(before, request) if before else 0:
            extra.add_input(usage, -lost, lost)
        cached, rest = usage.cache_read + lost, (request.context or 0) - front
        start.add_input(usage, min(front, cached), max(0, front - cached))
        if rest < old:
            old, old_results = rest, of_results
        read = max(0, cached - front)
        # The cache covers what the last request held, and then some of what is new.
        results_read = old_results * min(1, read / old) if old else 0
        if read > old and rest > old:
            results_read += (of_results - old_results) * (read - old) / (rest - old)
        results.add_input(usage, results_read, of_results - results_read)
        talk.add_input(usage, read - results_read, rest - of_results - read + results_read)
        before, old, old_results = request, rest, of_results


def add_spend(report: SessionReport, record: Record, prices: PriceList) -> None:
    """The report must have its cost already, and its subagents their spend."""
    total = report["withSubagents"]["costUsd"]
    parts = summed([_own(report, record, prices), *(sub["spend"] for sub in report["subagents"])])
    if total is None:
        report["spend"] = summed([])
    else:
        known = cast(_Parts, parts)
        if (rest := total - _sum(known)) >= 0:
            known["otherUsd"] = (known["otherUsd"] or 0) + rest
        report["spend"] = summed([_scaled(known, total)])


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
