"""Blind spots that show in the session itself, whatever its format, and the size of each."""

from collections.abc import Iterator
from itertools import pairwise
from math import inf

from turnclock.analyzer.metrics.turns import Turn
from turnclock.analyzer.metrics.unseen import Yardstick, together
from turnclock.analyzer.model.codes import (
    FAMILY_FIGURES,
    LOST_RECORDS,
    NO_OUTPUT_COUNT,
    TIME_FIGURES,
    UNLOGGED_TITLE,
    UNTIMED_REQUESTS,
)
from turnclock.analyzer.model.report import BlindSpotRow
from turnclock.analyzer.model.session import BlindSpot, Request, Session, ToolCall, Unseen
from turnclock.analyzer.wording.units import counted

_TOKENS = ("totalTokens", "costUsd")
_NEVER_BILLED = ("rate-limit", "context-overflow", "auth", "quota", "bad-request")


def blind_spots(turns: list[Turn], yardstick: Yardstick, is_top: bool) -> list[BlindSpotRow]:
    """The blind spots that the reader gave, and those that the session's own gaps add."""
    session = yardstick.session
    spots = list(session.blind_spots)
    codes = {spot.code for spot in spots}
    untimed = "no-times" in codes
    found = [*_in_usage(yardstick), *_in_spans(yardstick), *_in_conversation(turns, yardstick)]
    for spot in [*found, *(_missing_subagents(yardstick) if is_top else ())]:
        if spot.code not in codes and not (untimed and spot.code.startswith("untimed")):
            spots.append(spot)
    return [row_of(spot, _size(spot, yardstick)) for spot in spots]


def row_of(spot: BlindSpot, at_most: Unseen | None = None) -> BlindSpotRow:
    figures = list(spot.figures)
    return {"code": spot.code, "figures": figures, "message": spot.message, "atMost": at_most}


def lost_results(session: Session) -> list[ToolCall]:
    """The calls that have no result although their turn went on, so the log lost it."""
    return [
        call
        for request, following in pairwise(session.requests)
        if request.stop == "toolUse" and following.prompt is request.prompt
        for call in request.calls
        if not call.finished
    ]


def _size(spot: BlindSpot, yardstick: Yardstick) -> Unseen | None:
    if spot.code == UNLOGGED_TITLE:
        return yardstick.title() or None
    return (spot.at_most if spot.requests is None else yardstick.requests(spot.requests)) or None


def _missing_subagents(yardstick: Yardstick) -> Iterator[BlindSpot]:
    """A subagent whose log has fewer calls than its parent states counts as missing too."""
    family = yardstick.session.family()
    launches = [call for thread in family for call in thread.calls if call.agent_id]
    logged = {thread.id: len(thread.calls) for thread in family[1:] if not thread.had_copies}
    present = {thread.id for thread in family[1:]}
    absent = [call for call in launches if call.agent_id not in present]
    cut = [
        c
        for c in launches
        if logged.get(c.agent_id, inf) < (c.agent_work or {}).get("toolCalls", 0)
    ]
    # Some formats give a subagent another id than its launch has, so the absent ones are counted.
    count = max(0, len({call.agent_id for call in launches}) - len(family) + 1)
    if lacking := [*(absent if count else ()), *cut]:
        work = together(yardstick.in_a_row(call.agent_work or {}) for call in lacking)
        if work:
            work.pop("requests", None)  # The parent is not told of failed attempts.
        message = f"the work of {counted(count + len(cut), 'subagent')} is not in these logs"
        message += ", or only in part" if cut else ""
        is_bounded = work is not None and "ms" in work
        yield BlindSpot(
            "missing-subagents", FAMILY_FIGURES, message, at_most=work if is_bounded else None
        )


def _may_be_billed(request: Request) -> bool:
    """A provider bills a reply that broke off, but no request that it refused or never answered."""
    if request.failure == "timeout":
        return bool(request.usage or request.has_text or request.first_token_ms is not None)
    return request.status is None and request.failure not in _NEVER_BILLED


def _may_hide_the_peak(requests: list[Request]) -> bool:
    """A request is no larger than the next one, unless the context was compacted between them."""
    lasts = [a for a, b in pairwise(requests) if b.after_compaction] + requests[-1:]
    return any(request.usage is None for request in lasts)


def _in_usage(yardstick: Yardstick) -> Iterator[BlindSpot]:
    session = yardstick.session
    billed = list(filter(_may_be_billed, session.requests))
    if session.usage_sums is None:
        if unsized := [r for r in billed if r.usage is None]:
            message = f"no usage is logged for {counted(len(unsized), 'request')}"
            peak = ("peakContextTokens",) if _may_hide_the_peak(session.requests) else ()
            yield BlindSpot(
                "no-usage", (*peak, *_TOKENS), message, at_most=yardstick.usage_of(unsized)
            )
        if uncounted := [r for r in billed if r.usage and r.usage.output is None]:
            message = f"no final output count is logged for {counted(len(uncounted), 'request')}"
            output = yardstick.outputs(uncounted)
            yield BlindSpot(NO_OUTPUT_COUNT, _TOKENS, message, at_most=output)
        if count := len([c for c in session.compactions if c.usage is None]):
            message = f"no usage is logged for {counted(count, 'compaction')}"
            summaries = yardstick.summaries(count)
            yield BlindSpot("no-compaction-usage", _TOKENS, message, at_most=summaries)


def _in_spans(yardstick: Yardstick) -> Iterator[BlindSpot]:
    session = yardstick.session
    if count := len([r for r in session.requests if r.duration is None]):
        message = f"no duration is logged for {counted(count, 'request')}"
        if session.requests[-1].end is None and yardstick.wall.duration is not None:
            # The last request may have gone on after the log's end, so nothing bounds it.
            yield BlindSpot(UNTIMED_REQUESTS, ("wallMs", "activeMs", "modelMs"), message)
        else:
            yield BlindSpot(UNTIMED_REQUESTS, ("modelMs",), message, count)
    if count := len([c for c in session.calls if c.duration is None and c.kind != "question"]):
        message = f"no duration is logged for {counted(count, 'tool call')}"
        yield BlindSpot("untimed-calls", ("toolWallMs",), message, at_most=yardstick.time(count))
    # An unreadable line leaves a gap too, but has a warning of its own.
    unread = {damage.line for damage in session.damage}
    if gaps := [gap for gap in session.gaps if gap.line - 1 not in unread]:
        more = f" and in {counted(len(gaps) - 1, 'more place')}" if gaps[1:] else ""
        message = f"records are missing before line {gaps[0].line}{more}"
        work = together(map(yardstick.records, gaps))
        yield BlindSpot(LOST_RECORDS, (*FAMILY_FIGURES, *TIME_FIGURES), message, at_most=work)


def _in_conversation(turns: list[Turn], yardstick: Yardstick) -> Iterator[BlindSpot]:
    session = yardstick.session
    replies = [request for request in session.requests if request.stop not in ("error", "aborted")]
    if count := len([r for r in replies if r.lost_part]):
        message = f"the text of {counted(count, 'request')} is missing from the log"
        yield BlindSpot("lost-replies", ("emptyStops",), message, count)
    if count := len(lost_results(session)):
        message = f"the result of {counted(count, 'tool call')} is missing from the log"
        figures = ("toolErrors", "outputChars")
        yield BlindSpot("lost-results", figures, message, at_most={"toolCalls": count})
    if count := len([r for r in replies if r.has_text is None and not (r.calls or r.lost_part)]):
        message = f"the log does not say whether {counted(count, 'request')} gave any text"
        yield BlindSpot("no-content", ("emptyStops",), message, count)
    if any(c.finished and c.output_chars is None for c in session.calls) and not any(
        "outputChars" in spot.figures for spot in session.blind_spots
    ):
        yield BlindSpot("no-output-sizes", ("outputChars",), "some results' sizes are not logged")
    count = len([turn for turn in turns[:-1] if turn.is_real and turn.ending == "unfinished"])
    if count and any(spot.code == "hidden-empty-replies" for spot in session.blind_spots):
        message = f"{counted(count, 'turn')} stopped with no reply in the log"
        unseen = ("requests", "emptyStops", "modelMs", "peakContextTokens", *_TOKENS)
        yield BlindSpot("unanswered-turns", unseen, message, count)
