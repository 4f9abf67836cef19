"""The few figures that live views show. They add up over the parts of a log."""

from collections.abc import Sequence

from msgspec.structs import astuple

from turnclock.analyzer.metrics.breakdown import Work
from turnclock.analyzer.metrics.intervals import known_sum
from turnclock.analyzer.model.running import Sums
from turnclock.analyzer.model.session import Session


def sums_of(session: Session, costs: Sequence[float | None]) -> Sums:
    """`costs` has the dollars of each of its bills, or None for one that has no price."""
    wall = Work.of(session).wall
    requests = [request for thread in session.family() for request in thread.requests]
    # A reply can look empty while it is being written, or while only the telemetry has it.
    ahead = [request for request in session.requests if (request.end or 0) > (session.last_at or 0)]
    unsettled = [*ahead, *session.requests[-1:]] if session.stops_mid_turn else []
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
