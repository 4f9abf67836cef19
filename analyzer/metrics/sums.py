"""The few figures that live views show. They add up over the parts of a log."""

from msgspec.structs import astuple

from turnclock.analyzer.metrics.billing import billing_of
from turnclock.analyzer.metrics.breakdown import Work
from turnclock.analyzer.metrics.cost import PriceList, bill_costs
from turnclock.analyzer.metrics.intervals import known_sum
from turnclock.analyzer.model.running import Sums
from turnclock.analyzer.model.session import Session


def sums_of(session: Session, prices: PriceList | None) -> Sums:
    """Without a price list, the cost is left out."""
    wall, family = Work.of(session).wall, session.family()
    requests = [request for thread in family for request in thread.requests]
    # A reply that is still being written can look empty.
    unsettled = session.requests[-1:] if session.stops_mid_turn else []
    costs: list[float | None] = []
    for billing in map(billing_of, family if prices else ()):
        costs += [] if billing["loggedUsd"] is None else [billing["loggedUsd"]]
        costs += bill_costs(billing, prices)[1] if prices else []
    return Sums(
        (wall.duration or 0) - (wall.buckets["userMs"] or 0),
        known_sum(request.duration for request in session.requests) or 0,
        (wall.buckets["toolsMs"] or 0) + (wall.buckets["bothMs"] or 0),
        sum(request.stop == "error" for request in requests),
        sum(request.is_empty_stop for request in requests if request not in unsettled),
        known_sum(costs) or 0,
        len(costs) - costs.count(None),
        costs.count(None),
    )


def added(one: Sums, other: Sums, factor: int = 1) -> Sums:
    return Sums(*(a + factor * b for a, b in zip(astuple(one), astuple(other), strict=True)))


def cost_of(sums: Sums) -> float | None:
    return round(sums.priced_usd, 9) if sums.priced and not sums.unpriced else None
