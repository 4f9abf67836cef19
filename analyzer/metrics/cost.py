"""Cost: the log's own figure where it has one, or else an estimate from a price list."""

from collections import defaultdict
from typing import Protocol

from msgspec import Struct

from turnclock.analyzer.metrics.intervals import known_sum
from turnclock.analyzer.metrics.summary import usages_of
from turnclock.analyzer.metrics.tiers import factor_of
from turnclock.analyzer.model.extras import Extras
from turnclock.analyzer.model.report import BlindSpotRow, SessionReport
from turnclock.analyzer.model.session import Request, Session, Usage

Counts = tuple[int, int, int, int, int]
"""Uncached input, output, cache reads, cache writes, and the writes kept for an hour."""
_SEARCHES: BlindSpotRow = {
    "code": "unpriced-searches",
    "figures": ["costUsd"],
    "message": "the cost is a minimum: the price of web searches is unknown",
}
_HOUR_MS = 3_600_000
_HOUR_WRITE_IN_INPUTS = 2  # Anthropic, the one provider that sells it, charges twice the input.
_UNNAMED, _SEVERAL = "(unnamed model)", "(several models)"


class PriceList(Protocol):
    def costs(
        self, model: str, at: int | None, uses: list[Counts], summed: bool
    ) -> list[float] | None:
        """The dollars for each use. `summed` says that each stands for several requests."""

    def per_search(self, model: str, at: int | None) -> float | None: ...


class Charge(Struct):
    """Usage of one model within one hour, for which the log gives no cost."""

    model: str
    at: int | None
    factor: float
    """The service tier's multiplier."""
    uses: list[Counts]
    searches: int = 0

    def dollars(self, prices: PriceList, summed: bool) -> float | None:
        if (costs := prices.costs(self.model, self.at, self.uses, summed)) is None:
            return None
        searching = self.searches and self.searches * (prices.per_search(self.model, self.at) or 0)
        return sum(costs) * self.factor + searching


class Bill(Struct):
    """What a thread used. It is priced last, so that only one process loads the price list."""

    logged: dict[str, float]
    """The dollars that the log gives, by model."""
    charges: list[Charge]
    summed: bool
    family_cost: float | None
    is_estimate: bool
    requests: list[float | Charge | None]
    """What each request cost or used, if the report lists the requests."""
    subagents: list["Bill"]
    logged_rates: dict[str, list[float]]
    at: int | None


def bill_of(session: Session, per_request: bool) -> Bill:
    usages = usages_of(session)
    ends = {id(request.usage): request.end for request in session.requests}
    charges: dict[tuple[str, int | None, float], Charge] = {}
    logged: dict[str, float] = defaultdict(float)
    for usage in usages if any(usage.has_input for usage in usages) else ():
        if usage.cost is not None:
            logged[usage.model or _UNNAMED] += usage.cost
        else:
            key = _tariff(usage, ends.get(id(usage)) or session.first_at)
            if key not in charges:
                charges[key] = Charge(*key, [])
            charges[key].uses.append(_counts(usage))
            charges[key].searches += usage.searches
    return Bill(
        dict(logged),
        list(charges.values()),
        session.usage_sums is not None,
        session.family_cost,
        session.cost_is_estimate,
        [_own_charge(request, session) for request in session.requests if per_request],
        [bill_of(subagent, per_request) for subagent in session.subagents],
        {model: rates for model, rates in session.logged_rates.items() if model},
        session.first_at,
    )


def _tariff(usage: Usage, at: int | None) -> tuple[str, int | None, float]:
    """Prices change by date and, with some providers, by the time of day."""
    return (
        usage.model or _UNNAMED,
        at and at - at % _HOUR_MS,
        (usage.tier and factor_of(usage.tier, usage.model)) or 1,
    )


def _counts(usage: Usage) -> Counts:
    return usage.input, usage.output or 0, usage.cache_read, usage.cache_write, usage.cache_write_1h


def _own_charge(request: Request, session: Session) -> float | Charge | None:
    usage = request.usage
    if usage is None or usage.cost is not None:
        return usage.cost if usage else None
    return Charge(
        *_tariff(usage, request.end or session.first_at), [_counts(usage)], usage.searches
    )


def add_cost(
    report: SessionReport, bill: Bill, extras: Extras, prices: PriceList, per_request: bool
) -> None:
    for parts in zip(report["subagents"], bill.subagents, extras.subagents, strict=True):
        add_cost(*parts, prices, per_request)
    for row, cost in zip(
        report.get("requests", ()) if per_request else (), bill.requests, strict=False
    ):
        if isinstance(cost, Charge):
            cost = cost.dollars(prices, False)
        row["costUsd"] = None if cost is None else round(cost, 9)
    report["pricing"]["estimated"] = bill.is_estimate
    if bill.family_cost is not None and not bill.subagents:
        report["usage"]["costUsd"] = report["withSubagents"]["costUsd"] = round(bill.family_cost, 9)
        models = report["session"]["models"]
        extras.costs = {models[0] if len(models) == 1 else _SEVERAL: bill.family_cost}
        return
    extras.costs, unpriced = dict(bill.logged), set()
    for charge in bill.charges:
        if (estimate := charge.dollars(prices, bill.summed)) is None:
            unpriced.add(charge.model)
        else:
            extras.costs[charge.model] = extras.costs.get(charge.model, 0) + estimate
            if (
                charge.searches
                and prices.per_search(charge.model, charge.at) is None
                and _SEARCHES not in report["blindSpots"]
            ):
                report["blindSpots"].append(_SEARCHES.copy())
    own = known_sum(extras.costs.values())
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
    estimated = bool(bill.charges) or any(sub["pricing"]["estimated"] for sub in below)
    report["withSubagents"]["costUsd"] = total
    report["pricing"] = {
        "estimated": estimated and total is not None,
        "unpricedModels": sorted(unpriced),
    }


def add_savings(
    report: SessionReport, bill: Bill, extras: Extras, prices: PriceList, most: float | None
) -> None:
    """Prices the tokens that each finding would save. No saving is above `most`."""
    for below in zip(report["subagents"], bill.subagents, extras.subagents, strict=True):
        add_savings(*below, prices, most)
    for finding, spared in zip(report["findings"], extras.spared_tokens, strict=True):
        dollars = [_worth(model, counts, bill, prices) for model, counts in spared.items()]
        if dollars and None not in dollars and most is not None:
            finding["savesUsd"] = round(min(most, max(0.0, sum(filter(None, dollars)))), 6)


def _worth(model: str, counts: list[int], bill: Bill, prices: PriceList) -> float | None:
    """The log's own rates come first, since the session's cost was reckoned with them."""
    uncached, output, read, written, for_an_hour = counts
    rates = bill.logged_rates.get(model)
    if rates and all(rate or not count for rate, count in zip(rates, counts, strict=False)):
        dearer = for_an_hour * max(0, _HOUR_WRITE_IN_INPUTS * rates[0] - rates[3])
        return sum(rate * count for rate, count in zip(rates, counts, strict=False)) + dearer
    use = uncached, output, read, written, for_an_hour
    return known_sum(prices.costs(model, bill.at, [use], True) or ())
