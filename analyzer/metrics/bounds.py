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
    estimated = {call.name for call in ran if is_estimate(call)}
    upper_bounds = {call.name for call in ran if call.precision == "upperBound"} - estimated
    return {
        "modelPrecision": _precision(session.requests, model_ms, sure_model),
        "modelAtLeastMs": sure_model,
        "toolWallPrecision": _precision(ran, tool_ms, tool_ms if estimated else sure_tools),
        "toolWallAtLeastMs": sure_tools,
        "upperBoundTools": sorted(upper_bounds),
        "inferredTools": sorted({call.name for call in ran if call.precision == "inferred"}),
        "toolWallAtMostMs": None if tool_ms is None else tool_ms + _cut_from_tools(session, ran),
        "activeAtLeastMs": active_ms and active_ms - _may_be_waiting(session, ran),
        "activeAtMostMs": None if active_ms is None else active_ms + length(wall.likely_user),
    }


def _cut_from_tools(session: Session, ran: list[ToolCall]) -> int:
    """The time that estimates took from calls, and in which no other call ran."""
    cut = subtract(union(session.likely_approvals), union(session.approvals))
    return length(subtract(cut, union(intervals_of(ran)))) if cut else 0


def _may_be_waiting(session: Session, ran: list[ToolCall]) -> int:
    """The time in which nothing went on but calls that may have been waiting for permission."""
    doubtful = {call for call in ran if call.may_wait and not is_sure(call)}
    if not doubtful:
        return 0
    others = [*session.requests, *(call for call in ran if call not in doubtful)]
    return length(subtract(union(intervals_of(doubtful)), union(intervals_of(others))))


def _precision(spans: Iterable[Span], total: int | None, sure: int | None) -> Precision:
    if total is None:
        return "unknown"
    if sure != total:
        return "upperBound"
    return "inferred" if {s.precision for s in spans} - {"measured", "unknown"} else "measured"
