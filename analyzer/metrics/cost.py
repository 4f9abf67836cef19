"""Cost: the log's own figure where it has one, or else an estimate from a price list."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol, TypeVar

from turnclock.analyzer.metrics.intervals import known_sum
from turnclock.analyzer.model.record import TOKEN_KINDS, Bill, Billing, Counts, Record, Tally
from turnclock.analyzer.model.report import BlindSpotRow, SessionReport, WarningRow
from turnclock.analyzer.model.session import Unseen
from turnclock.analyzer.model.table import Rows

_Row = TypeVar("_Row", BlindSpotRow, WarningRow)
_HOUR_WRITE_IN_INPUTS = 2  # Anthropic, the one provider that sells it, charges twice the input.


class Rates(NamedTuple):
    """Dollars per million tokens, in the order of `Counts`."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float


_USUAL_RATIOS = Rates(1, 5, 0.1, 1.25, 2)
Steps = Sequence[tuple[int, Rates]]
"""The rates for an input above each size, smallest first."""


class PriceList(Protocol):
    def steps(self, model: str, at: int | None, tier: str | None) -> Steps | None:
        """A service tier whose price is unknown gets the standard rates."""

    def knows_tier(self, model: str, at: int | None, tier: str) -> bool: ...

    def per_search(self, model: str, at: int | None) -> float | None: ...


def add_cost(report: SessionReport, billing: Billing, prices: PriceList) -> None:
    """The report's subagents must have their costs already."""
    below, logged = report["subagents"], _rounded(billing["familyUsd"])
    report["pricing"] = {"estimated": billing["isEstimate"], "unpricedModels": []}
    report["usage"] = {**report["usage"], "costUsd": logged}
    report["withSubagents"] = {**report["withSubagents"], "costUsd": logged}
    if logged is not None and not below:
        return
    bills, costs = bill_costs(billing, prices)
    unpriced = {bill["model"] for bill, cost in zip(bills, costs, strict=True) if cost is None}
    if logged is None:
        priced = [bill for bill in bills if bill["model"] not in unpriced]
        report["blindSpots"] = [*report["blindSpots"], *_unpriced_extras(priced, prices)]
    own = None if unpriced else _rounded(known_sum([billing["loggedUsd"], *costs]))
    report["usage"]["costUsd"] = own
    if logged is None:
        unpriced.update(model for sub in below for model in sub["pricing"]["unpricedModels"])
        family = known_sum([own, *(subagent["withSubagents"]["costUsd"] for subagent in below)])
        total = report["withSubagents"]["costUsd"] = None if unpriced else _rounded(family)
        is_estimate = bool(bills) or any(subagent["pricing"]["estimated"] for subagent in below)
        report["pricing"] = {
            "estimated": is_estimate and total is not None,
            "unpricedModels": sorted(unpriced),
        }


def _unpriced_extras(bills: list[Bill], prices: PriceList) -> Iterator[BlindSpotRow]:
    unknown: dict[str, str] = {}
    for bill in bills:
        model, at, tier = bill["model"], bill["at"], bill["tier"]
        if bill["searches"] and prices.per_search(model, at) is None:
            unknown["unpriced-searches"] = "web searches"
        if tier and not prices.knows_tier(model, at, tier):
            unknown["unpriced-tier"] = "a service tier"
    for code, extra in unknown.items():
        message = f"the cost is a minimum: the price of {extra} is unknown"
        yield {"code": code, "figures": ["costUsd"], "message": message, "atMost": None}


def bill_costs(billing: Billing, prices: PriceList) -> tuple[list[Bill], list[float | None]]:
    """The bills that count beside `loggedUsd`, and the cost of each."""
    bills = billing["bills"] if billing["sums"] is None else billing["sums"]
    return bills, [_bill_cost(bill, prices, billing["sums"] is not None) for bill in bills]


def request_costs(record: Record, prices: PriceList) -> list[float | None]:
    costs = Rows.unpacked(record["requests"]).column("costUsd")
    for bill in record["billing"]["bills"]:
        if steps := prices.steps(bill["model"], bill["at"], bill["tier"]):
            indexes = Rows.unpacked(bill["uses"]).column("request")
            for index, cost in zip(indexes, _use_costs(bill, steps, prices), strict=True):
                if index is not None:
                    costs[index] = cost
    return [cost and round(cost * 1e9) / 1e9 for cost in costs]  # `round(cost, 9)` is much slower.


def with_unseen_cost(row: _Row, record: Record, prices: PriceList) -> _Row:
    """A blind spot or a warning, with the most that the tokens which it hides can have cost."""
    unseen: Unseen = row.get("atMost") or {}
    if "inputTokens" not in unseen:
        return row
    models = [*record["session"]["models"], *unseen.get("models", ())]
    costs = [_dearest(model, unseen, record["billing"], prices) for model in models]
    if not (known := [cost for cost in costs if cost is not None]) or known != costs:
        return row
    priced = row.copy()
    priced["atMost"] = {**unseen, "costUsd": round(max(known), 6)}
    return priced


def _dearest(model: str, unseen: Unseen, billing: Billing, prices: PriceList) -> float | None:
    """The log's own rates come first, since the session's cost was reckoned with them."""
    if logged := billing["loggedRates"].get(model):
        per_token = (*logged, _HOUR_WRITE_IN_INPUTS * logged[0])
        options = [Rates(*(rate * 1e6 for rate in per_token))]
    else:
        options = [
            rates
            for tier in {None, *(bill["tier"] for bill in billing["bills"])}
            for above, rates in prices.steps(model, billing["at"], tier) or ()
            if unseen.get("contextTokens", 0) >= above
        ]
    if not options:
        return None
    rates = Rates(*map(max, zip(*options, strict=True)))
    writes_for_an_hour = any(bill["tokens"][-1] for bill in billing["bills"])
    highest = max(rates.input, rates.cache_write, rates.cache_write_1h * writes_for_an_hour)
    cost = unseen["inputTokens"] * highest + unseen["outputTokens"] * rates.output
    cost += unseen["cacheReadTokens"] * (rates.cache_read or highest)
    return cost / 1e6


def worth(tally: Tally, billing: Billing, prices: PriceList) -> float | None:
    """The dollars that these tokens cost, or None if any price is unknown."""
    dollars = [_worth(*entry, billing, prices) for entry in tally]
    return None if None in dollars else known_sum(dollars)


def _worth(
    model: str, tier: str | None, size: int, counts: Counts, billing: Billing, prices: PriceList
) -> float | None:
    """The log's own rates come first, since the session's cost was reckoned with them."""
    rates = billing["loggedRates"].get(model)
    if rates and all(rate or not count for rate, count in zip(rates, counts, strict=False)):
        dearer = counts[-1] * max(0, _HOUR_WRITE_IN_INPUTS * rates[0] - rates[3])
        return sum(rate * count for rate, count in zip(rates, counts, strict=False)) + dearer
    if not (steps := model and prices.steps(model, billing["at"], tier)):
        return None
    billed = [step for step in steps if step[0] < size] or steps[:1]
    return _token_costs([counts], billed[-1:])[0]


def relative_worth(tally: Tally) -> float:
    """For a model without a price, what these tokens cost in relation to its other tokens."""
    return sum(_token_costs([counts for *_, counts in tally], [(0, _USUAL_RATIOS)]))


def _bill_cost(bill: Bill, prices: PriceList, is_summed: bool) -> float | None:
    """A sum of several requests does not show how large each was, so it gets the lowest rates."""
    if (steps := prices.steps(bill["model"], bill["at"], bill["tier"])) is None:
        return None
    if not is_summed and any(bill["peakInput"] > above for above, _ in steps[1:]):
        return sum(_use_costs(bill, steps, prices))
    (tokens,) = _token_costs([bill["tokens"]], steps[:1])
    return tokens + bill["searches"] * _per_search(bill, prices)


def _use_costs(bill: Bill, steps: Steps, prices: PriceList) -> list[float]:
    uses, per_search = Rows.unpacked(bill["uses"]), _per_search(bill, prices)
    costs = zip(
        _token_costs(uses.zipped(*TOKEN_KINDS), steps), uses.column("searches"), strict=True
    )
    return [cost + searches * per_search for cost, searches in costs]


def _per_search(bill: Bill, prices: PriceList) -> float:
    return (bill["searches"] and prices.per_search(bill["model"], bill["at"])) or 0


def _token_costs(uses: Iterable[Sequence[int]], steps: Steps) -> list[float]:
    (_, base), *higher = steps
    costs = []
    for uncached, output, read, written, for_an_hour in uses:
        rates = base
        for above, dearer in higher:
            if uncached + read + written > above:
                rates = dearer
        cost = (
            uncached * rates.input
            + output * rates.output
            + read * rates.cache_read
            + (written - for_an_hour) * rates.cache_write
            + for_an_hour * rates.cache_write_1h
        )
        costs.append(cost / 1e6)
    return costs


def _rounded(usd: float | None) -> float | None:
    return None if usd is None else round(usd, 9)
