"""What a thread used, sorted by the price that applies to it."""

from collections import defaultdict
from collections.abc import Iterable
from operator import add

from turnclock.analyzer.metrics.intervals import known_sum
from turnclock.analyzer.model.record import TOKEN_KINDS, Bill, Billing
from turnclock.analyzer.model.session import Session, Usage
from turnclock.analyzer.model.table import Columns, packed

HALF_HOUR_MS = 1_800_000
_UNNAMED = "(unnamed model)"
_Use = tuple[Usage, int | None, int | None]
"""A usage, with the index and the end of its request if it has one."""


def usages_of(session: Session) -> list[Usage]:
    if session.usage_sums is not None:
        return session.usage_sums
    return [request.usage for request in session.requests if request.usage] + side_usages(session)


def billing_of(session: Session) -> Billing:
    began, usages = session.first_at, usages_of(session)
    uses: list[_Use] = [(r.usage, i, r.end) for i, r in enumerate(session.requests) if r.usage]
    uses += [(usage, None, None) for usage in side_usages(session)]
    sums = session.usage_sums
    if not any(usage.has_input for usage in usages):
        usages = sums = []  # The output alone is too little to estimate a cost from.
    return {
        "loggedUsd": known_sum([usage.cost for usage in usages]),
        "bills": _bills(uses, began),
        "sums": None if sums is None else _bills(((usage, None, None) for usage in sums), began),
        "familyUsd": session.family_cost,
        "isEstimate": session.cost_is_estimate,
        "loggedRates": {model: rates for model, rates in session.logged_rates.items() if model},
        "at": began and began - began % HALF_HOUR_MS,
    }


def side_usages(session: Session) -> list[Usage]:
    return [c.usage for c in session.compactions if c.usage] + session.side_usages


def _bills(uses: Iterable[_Use], began: int | None) -> list[Bill]:
    alike: dict[tuple[str | None, int | None, str | None], list[_Use]] = defaultdict(list)
    for use in uses:
        usage, _, at = use
        if usage.cost is None:
            at = at or began
            alike[usage.model, at and at - at % HALF_HOUR_MS, usage.tier].append(use)
    return [_bill(*key, own) for key, own in alike.items()]


def _bill(model: str | None, at: int | None, tier: str | None, uses: list[_Use]) -> Bill:
    usages = [usage for usage, _, _ in uses]
    columns: Columns = {
        "input": [usage.input for usage in usages],
        "output": [usage.output or 0 for usage in usages],
        "read": [usage.cache_read for usage in usages],
        "written": [usage.cache_write for usage in usages],
        "forAnHour": [usage.cache_write_1h for usage in usages],
        "searches": [usage.searches for usage in usages],
        "request": [index for _, index, _ in uses],
    }
    return {
        "model": model or _UNNAMED,
        "at": at,
        "tier": tier,
        "tokens": [sum(columns[kind]) for kind in TOKEN_KINDS],
        "searches": sum(columns["searches"]),
        "peakInput": max(map(add, columns["input"], map(add, columns["read"], columns["written"]))),
        "uses": packed(columns),
    }
