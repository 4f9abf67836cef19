"""Where the wall time went: every ms in exactly one bucket."""

from dataclasses import dataclass, field
from typing import cast

from turnclock.analyzer.metrics.intervals import Interval, intervals_of, length, subtract, union
from turnclock.analyzer.metrics.turns import Turn, retries_of, turns_of
from turnclock.analyzer.model.report import Breakdown
from turnclock.analyzer.model.session import Request, Session

_START_UP_MS = 1000
"""A shorter pause before the first prompt, or after the last turn, is the agent's own doing."""


@dataclass(slots=True)
class WallTime:
    start: int | None
    duration: int | None
    buckets: Breakdown
    waits: dict[str, list[Interval]] = field(default_factory=dict)


@dataclass(slots=True)
class Work:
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
    compactions = intervals_of(session.compactions)
    times = [time for turn in turns for time in (turn.start, turn.end) if time is not None]
    times += [time for interval in compactions for time in interval]
    times += [time for time in (session.first_at, session.last_at) if time is not None]
    start, end = min(times, default=None), max(times, default=None)
    if start is None or end is None or any(s.code == "no-times" for s in session.blind_spots):
        return WallTime(start, None, cast(Breakdown, dict.fromkeys(Breakdown.__annotations__)))

    model = union(intervals_of(session.requests))
    tools = union(intervals_of([call for call in session.calls if call.kind != "question"]))
    taken = union(model + tools)
    model_ms, busy_ms = length(model), length(taken)
    both_ms = model_ms + length(tools) - busy_ms

    def claim(intervals: list[Interval]) -> list[Interval]:
        """Takes the part of these intervals that no earlier bucket has taken."""
        nonlocal taken
        inside = [(max(a, start), min(b, end)) for a, b in intervals]
        free = subtract(union([(a, b) for a, b in inside if a < b]), taken) if inside else []
        taken = union(taken + free) if free else taken
        return free

    compacting = claim(compactions)
    backoffs = [(a.end, b.start) for a, b in retries.items() if a.end and b.start]
    retrying = claim(backoffs + session.backoffs)
    asking = claim(intervals_of([call for call in session.calls if call.kind == "question"]))
    background = claim(_subagents_working(session))
    idle = claim(session.approvals + _idle(turns, start, end))
    waiting = union(asking + idle)
    buckets: Breakdown = {
        "modelMs": model_ms - both_ms,
        "toolsMs": busy_ms - model_ms,
        "bothMs": both_ms,
        "retryWaitMs": length(retrying),
        "compactionMs": length(compacting),
        "backgroundMs": length(background),
        "userMs": length(waiting),
        "otherMs": end - start - length(taken),
    }
    return WallTime(start, end - start, buckets, {"user": waiting, "retry": retrying})


def _subagents_working(session: Session) -> list[Interval]:
    turns = (turn for subagent in session.family()[1:] for turn in turns_of(subagent))
    return [(t.start, t.end) for t in turns if t.start is not None and t.end is not None]


def _idle(turns: list[Turn], start: int, end: int) -> list[Interval]:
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
