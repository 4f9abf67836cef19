"""Cost: the log's own figure where it has one, else an estimate from a price list."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Protocol

from turnclock.analyzer.metrics.intervals import known_sum
from turnclock.analyzer.metrics.summary import usages_of
from turnclock.analyzer.model.report import SessionReport
from turnclock.analyzer.model.session import Session

Tokens = tuple[int, int, int, int, int]
"""Uncached input, output, cache reads, cache writes, and the writes kept for an hour."""

_HOUR_MS = 3_600_000
_UNNAMED = "(unnamed model)"


class PriceList(Protocol):
    def cost(self, model: str, at: int | None, uses: list[Tokens], summed: bool) -> float | None:
        """`summed` says that a use stands for several requests of unknown size."""


@dataclass(slots=True)
class Bill:
    """What a thread used. Workers send these back, so that one process loads the price list."""

    logged: float | None
    unpriced: dict[tuple[str, int | None], list[Tokens]]
    summed: bool
    family_cost: float | None
    is_estimate: bool
    subagents: list["Bill"]


def bill_of(session: Session) -> Bill:
    logged = None
    unpriced: dict[tuple[str, int | None], list[Tokens]] = defaultdict(list)
    ends = {id(request.usage): request.end for request in session.requests}
    for usage in usages_of(session):
        if usage.cost is not None:
            logged = (logged or 0) + usage.cost
            continue
        at = ends.get(id(usage)) or session.first_at
        # Prices change by date and, with some providers, by the time of day.
        unpriced[usage.model or _UNNAMED, at and at - at % _HOUR_MS].append(
            (
                usage.input,
                usage.output or 0,
                usage.cache_read,
                usage.cache_write,
                usage.cache_write_1h,
            )
        )
    subagents = [bill_of(subagent) for subagent in session.subagents]
    summed = session.usage_sums is not None
    return Bill(
        logged, dict(unpriced), summed, session.family_cost, session.cost_is_estimate, subagents
    )


def add_cost(report: SessionReport, bill: Bill, prices: PriceList) -> None:
    for subagent, its_bill in zip(report["subagents"], bill.subagents, strict=True):
        add_cost(subagent, its_bill, prices)
    report["pricing"]["estimated"] = bill.is_estimate
    if bill.family_cost is not None and not bill.subagents:
        report["usage"]["costUsd"] = report["withSubagents"]["costUsd"] = round(bill.family_cost, 9)
        return
    own, unpriced = bill.logged, set()
    for (model, at), uses in bill.unpriced.items():
        if (estimate := prices.cost(model, at, uses, bill.summed)) is None:
            unpriced.add(model)
        else:
            own = (own or 0) + estimate
    own = None if unpriced or own is None else round(own, 9)
    report["usage"]["costUsd"] = own
    if bill.family_cost is not None:
        report["withSubagents"]["costUsd"] = round(bill.family_cost, 9)
        return
    below = report["subagents"]
    unpriced.update(model for sub in below for model in sub["pricing"]["unpricedModels"])
    costs = [own, *(subagent["withSubagents"]["costUsd"] for subagent in below)]
    known = known_sum(costs)
    total = None if known is None or unpriced else round(known, 9)
    estimated = bool(bill.unpriced) or any(sub["pricing"]["estimated"] for sub in below)
    report["withSubagents"]["costUsd"] = total
    report["pricing"] = {
        "estimated": estimated and total is not None,
        "unpricedModels": sorted(unpriced),
    }
