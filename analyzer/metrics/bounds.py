"""The least and the most that a log allows for a thread's summed times."""

from collections.abc import Iterable

from turnclock.analyzer.metrics.breakdown import WallTime
from turnclock.analyzer.metrics.intervals import intervals_of, length, subtract, union
from turnclock.analyzer.metrics.tools import is_estimate, is_sure, tool_wall
from turnclock.analyzer.model.report import Bounds, Timing
from turnclock.analyzer.model.session import Precision, Session, Span, ToolCall


def bounds_of(session: Session, timing: Timing, wall: WallTime) -> Bounds:
    model_ms, tool_ms, active_ms = timing["modelMs"], timing["toolWallMs"], timing["activeMs"]
    ran = [call for call in session.calls if call.kind != "question"]
    unsure_ms = sum([r.duration or 0 for r in session.requests if r.precision == "upperBound"])
    sure_model = None if model_ms is None else model_ms - unsure_ms
    sure_tools = tool_ms and (tool_wall([call for call in ran if is_sure(call)]) or 0)
    most_active = (active_ms or 0) + length(wall.likely_user)
    estimated = {call.name for call in ran if is_estimate(call)}
    upper_bounds = {call.name for call in ran if call.precision == "upperBound"} - estimated
    return {
        "modelPrecision": _precision(session.requests, model_ms, sure_model),
        "modelAtLeastMs": sure_model,
        "toolWallPrecision": _precision(ran, tool_ms, tool_ms if estimated else sure_tools),
        "toolWallAtLeastMs": sure_tools,
        "upperBoundTools": sorted(upper_bounds),
        "inferredTools": sorted({call.name for call in ran if call.precision == "inferred"}),
        "toolWallAtMostMs": None if tool_ms is None else _most_tool_time(ran, tool_ms, most_active),
        "activeAtLeastMs": active_ms and active_ms - _may_be_waiting(session, ran, wall),
        "activeAtMostMs": None if active_ms is None else most_active,
    }


def _most_tool_time(ran: list[ToolCall], tool_ms: int, most_active_ms: int) -> int:
    cuts = [c.bounds[1] - (c.duration or 0) for c in ran if c.bounds and is_estimate(c)]
    return max(tool_ms, min(tool_ms + sum(cuts), most_active_ms))


def _may_be_waiting(session: Session, ran: list[ToolCall], wall: WallTime) -> int:
    """The part of the active time in which the thread may have been waiting for a person."""
    doubtful = {call for call in ran if call.may_wait and not is_sure(call)}
    # Only a subagent's own log proves that background work went on.
    idle = [] if session.subagents else wall.background
    if not doubtful:
        return length(idle)
    others = [*session.requests, *(call for call in ran if call not in doubtful)]
    return length(subtract(union(intervals_of(doubtful) + idle), union(intervals_of(others))))


def _precision(spans: Iterable[Span], total: int | None, sure: int | None) -> Precision:
    if total is None:
        return "unknown"
    if sure != total:
        return "upperBound"
    return "inferred" if {s.precision for s in spans} - {"measured", "unknown"} else "measured"
