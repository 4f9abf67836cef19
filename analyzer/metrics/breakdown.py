"""Where the wall time went: every ms in exactly one bucket."""

from itertools import pairwise
from typing import TYPE_CHECKING, cast

from msgspec import Struct

from turnclock.analyzer.metrics.intervals import intervals_of, length, subtract, union, within
from turnclock.analyzer.metrics.turns import Turn, retries_of, turns_of
from turnclock.analyzer.model.codes import PHASES
from turnclock.analyzer.model.session import Interval, Request, Session

if TYPE_CHECKING:
    from turnclock.analyzer.model.report import Breakdown

_START_UP_MS = 1000
"""A shorter pause before the first prompt, or after the last turn, is the agent's own doing."""
_GOING_ON_MS = 5000
"""An agent that goes on by itself after a finished reply does so within this time."""
_CLOSING_MS = 60_000
"""An agent closes a turn within this time of its last reply, even after unlogged hooks."""
_LONGEST_HOOK_MS = 600_000
"""A shorter silence after a reply may have been a hook that the log does not show."""
_LONGEST_BACKGROUND_MS = 3_600_000
"""Background work that reports later than this, such as a server that dies, was not waited for."""
_ABSENCE_MS = 300_000
"""Where a log breaks off for longer than this, the person has probably left."""


class WallTime(Struct):
    start: int | None
    duration: int | None
    buckets: "Breakdown"
    user: list[Interval] = []
    """All waits for a person."""
    likely_user: list[Interval] = []
    """The parts of those waits that are estimates."""
    retrying: list[Interval] = []
    background: list[Interval] = []


class Work(Struct):
    """A thread's turns, retries and wall time, which most figures start from."""

    turns: list[Turn]
    retries: dict[Request, Request]
    wall: WallTime

    @classmethod
    def of(cls, session: Session) -> "Work":
        prompts, retries = turns_of(session), retries_of(session)
        turns = [turn for turn in prompts if turn.is_real]
        return cls(turns, retries, _wall_time(session, prompts, retries))


def _wall_time(session: Session, turns: list[Turn], retries: dict[Request, Request]) -> WallTime:
    compactions, hooks = intervals_of(session.compactions), intervals_of(session.hooks)
    times = [time for turn in turns for time in (turn.start, turn.end) if time is not None]
    times += [time for interval in compactions + hooks for time in interval]
    times += [time for time in (session.first_at, session.last_at) if time is not None]
    start, end = min(times, default=None), max(times, default=None)
    if start is None or end is None or any(s.code == "no-times" for s in session.blind_spots):
        return WallTime(start, None, cast("Breakdown", dict.fromkeys(PHASES)))

    model = union(intervals_of(session.requests))
    tools = union(intervals_of([call for call in session.calls if call.kind != "question"]))
    taken = union(model + tools)
    model_ms, busy_ms = length(model), length(taken)
    both_ms = model_ms + length(tools) - busy_ms

    def claim(intervals: list[Interval], shortest_ms: int = 0) -> list[Interval]:
        """Takes the parts of these intervals that no earlier bucket has taken."""
        nonlocal taken
        inside = [(max(a, start), min(b, end)) for a, b in intervals]
        free = subtract(union([(a, b) for a, b in inside if a < b]), taken) if inside else []
        free = [(a, b) for a, b in free if b - a >= shortest_ms]
        taken = union(taken + free) if free else taken
        return free

    compacting, in_hooks = claim(compactions), claim(hooks)
    backoffs = [(a.end, b.start) for a, b in retries.items() if a.end and b.start]
    retrying = claim(backoffs + session.backoffs)
    questions = intervals_of([call for call in session.calls if call.kind == "question"])
    asking = claim(questions + session.approvals)
    likely = claim(session.likely_approvals)
    awaited = [(a, b) for a, b in session.background if b - a <= _LONGEST_BACKGROUND_MS]
    background = claim(awaited + _subagents_working(session))
    idle = claim(_between_turns(turns, start, end))
    likely += claim(session.background)
    after_replies, before_closing = _after_replies(turns), _before_closing(turns)
    idle += claim(after_replies + before_closing, _LONGEST_HOOK_MS)
    likely += claim(after_replies, _GOING_ON_MS) + claim(before_closing, _CLOSING_MS)
    broken_off = [(turn.end, end) for turn in turns[-1:] if turn.end is not None]
    likely += claim(session.lost + broken_off, _ABSENCE_MS)
    waiting = union(asking + idle + likely)
    buckets: Breakdown = {
        "modelMs": model_ms - both_ms,
        "toolsMs": busy_ms - model_ms,
        "bothMs": both_ms,
        "retryWaitMs": length(retrying),
        "compactionMs": length(compacting),
        "backgroundMs": length(background),
        "userMs": length(waiting),
        "otherMs": end - start - length(taken),
        "hooksMs": length(in_hooks),
    }
    return WallTime(start, end - start, buckets, waiting, union(likely), retrying, background)


def waited_in(turn: Turn, waits: list[Interval]) -> int:
    return length(within(waits, turn.start or 0, turn.end or 0))


def _subagents_working(session: Session) -> list[Interval]:
    """A subagent that waits for a person, or for its next task, is not working."""
    working = []
    for subagent in session.subagents:
        work = Work.of(subagent)
        spans = [(t.start, t.end) for t in work.turns if t.start is not None and t.end is not None]
        working += subtract(union(spans), work.wall.user) + work.wall.background
    return working


def _between_turns(turns: list[Turn], start: int, end: int) -> list[Interval]:
    if not turns:
        return [(start, end)] if end - start >= _START_UP_MS else []
    idle = []
    since = None
    for turn in turns:
        if turn.start is None or turn.end is None:
            continue
        if since is not None or turn.start - start >= _START_UP_MS:
            idle.append((start if since is None else since, turn.start))
        since = turn.end
    if since is not None:
        has_stopped = turns[-1].ending != "unfinished" and end - since >= _START_UP_MS
        if has_stopped or not turns[-1].is_real:
            idle.append((since, end))
    return idle


def _after_replies(turns: list[Turn]) -> list[Interval]:
    """From each finished reply to the next request, where no prompt lies between them."""
    return [
        (reply.end, resumed)
        for turn in turns
        for reply, following in pairwise(turn.requests)
        if reply.is_final and reply.end and (resumed := following.start or following.end)
    ]


def _before_closing(turns: list[Turn]) -> list[Interval]:
    return [
        (reply.end, turn.end)
        for turn in turns
        for reply in turn.requests[-1:]
        if reply.is_final and reply.end and turn.end
    ]
