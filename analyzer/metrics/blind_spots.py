"""Blind spots that show in the session itself, whatever its format."""

from collections.abc import Iterator
from itertools import pairwise

from turnclock.analyzer.metrics.tiers import factor_of
from turnclock.analyzer.metrics.turns import Turn
from turnclock.analyzer.model.session import BlindSpot, Session, ToolCall
from turnclock.analyzer.wording.units import counted

_TOKENS = ("totalTokens", "costUsd")
FAMILY_FIGURES = (
    "requests",
    "failedRequests",
    "retriedRequests",
    "emptyStops",
    "toolCalls",
    "toolErrors",
    "outputChars",
    "peakContextTokens",
    *_TOKENS,
)


def blind_spots(session: Session, turns: list[Turn]) -> list[BlindSpot]:
    """The blind spots that the reader gave, and those that the session's own gaps add."""
    spots = list(session.blind_spots)
    codes = {spot.code for spot in spots}
    untimed = "no-times" in codes
    for gap in _gaps(session, turns):
        if gap.code not in codes and not (untimed and gap.code.startswith("untimed")):
            spots.append(gap)
    return spots


def missing_subagents(session: Session) -> BlindSpot | None:
    family = session.family()
    launched = {call.agent_id for thread in family for call in thread.calls if call.agent_id}
    if (missing := len(launched) - (len(family) - 1)) <= 0:
        return None
    message = f"the work of {counted(missing, 'subagent')} is not in these logs"
    return BlindSpot("missing-subagents", FAMILY_FIGURES, message)


def lost_results(session: Session) -> list[ToolCall]:
    """The calls that have no result although their turn went on, so the log lost it."""
    return [
        call
        for request, following in pairwise(session.requests)
        if request.stop == "toolUse" and following.prompt is request.prompt
        for call in request.calls
        if not call.finished
    ]


def _gaps(session: Session, turns: list[Turn]) -> Iterator[BlindSpot]:
    requests, calls = session.requests, session.calls
    replies = [request for request in requests if request.stop not in ("error", "aborted")]
    if session.usage_sums is None:
        if count := len([r for r in replies if r.usage is None]):
            message = f"no usage is logged for {counted(count, 'request')}"
            yield BlindSpot("no-usage", ("peakContextTokens", *_TOKENS), message)
        if count := len([r for r in replies if r.usage and r.usage.output is None]):
            message = f"no final output count is logged for {counted(count, 'request')}"
            yield BlindSpot("no-output-count", _TOKENS, message)
        if count := len([c for c in session.compactions if c.usage is None]):
            message = f"no usage is logged for {counted(count, 'compaction')}"
            yield BlindSpot("no-compaction-usage", _TOKENS, message)
    tiers = [
        u
        for r in replies
        if (u := r.usage) and u.tier and u.cost is None and not factor_of(u.tier, u.model)
    ]
    if tiers and session.family_cost is None:
        message = f"the cost is a minimum, since {counted(len(tiers), 'request')} ran in a service "
        message += "tier whose price is unknown"
        yield BlindSpot("unpriced-tier", ("costUsd",), message)
    if count := len([r for r in requests if r.duration is None]):
        message = f"no duration is logged for {counted(count, 'request')}"
        yield BlindSpot("untimed-requests", ("modelMs",), message)
    if count := len([r for r in replies if r.lost_part]):
        message = f"the text of {counted(count, 'request')} is missing from the log"
        yield BlindSpot("lost-replies", ("emptyStops",), message)
    if count := len(lost_results(session)):
        message = f"the result of {counted(count, 'tool call')} is missing from the log"
        yield BlindSpot("lost-results", ("toolErrors", "outputChars"), message)
    if count := len([r for r in replies if r.has_text is None and not (r.calls or r.lost_part)]):
        message = f"the log does not say whether {counted(count, 'request')} gave any text"
        yield BlindSpot("no-content", ("emptyStops",), message)
    if count := len([c for c in calls if c.duration is None and c.kind != "question"]):
        message = f"no duration is logged for {counted(count, 'tool call')}"
        yield BlindSpot("untimed-calls", ("toolWallMs",), message)
    if any(c.finished and c.output_chars is None for c in calls) and not any(
        "outputChars" in spot.figures for spot in session.blind_spots
    ):
        yield BlindSpot("no-output-sizes", ("outputChars",), "some results' sizes are not logged")
    if count := len([turn for turn in turns[:-1] if _went_unanswered(turn)]):
        message = f"{counted(count, 'turn')} stopped with no reply in the log"
        figures = ("requests", "emptyStops", "modelMs", "peakContextTokens", *_TOKENS)
        if any(spot.code == "hidden-empty-replies" for spot in session.blind_spots):
            yield BlindSpot("unanswered-turns", figures, message)


def _went_unanswered(turn: Turn) -> bool:
    return turn.is_real and turn.ending == "unfinished"
