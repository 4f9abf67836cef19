"""Taking waits for a person out of the spans that hold them.

For a call, the evidence is, strongest first: a logged approval, its own running time, the agent's
turn clock, and the limits in `metrics.limits`.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import pairwise

from msgspec.structs import replace

from turnclock.analyzer.metrics.intervals import intervals_of, length, subtract, union, within
from turnclock.analyzer.metrics.limits import LONGEST_FILE_MS, STOPPING_MS, Limits, most_ms
from turnclock.analyzer.metrics.turns import Turn, turns_of
from turnclock.analyzer.model.session import Interval, Session, ToolCall

# Checking a call and starting a shell usually take under two seconds, and a person needs longer.
_SHORTEST_WAIT_MS = 3000
_LONGEST_START_UP_MS = 5000
_FASTEST_ANSWER_MS = 500
# The turn clock starts and stops within a second of the records around it.
_CLOCK_NOISE_MS = 1000
_SILENCE_MS = 300_000


def separate_waits(session: Session) -> None:
    """Moves waits for a person out of the calls and into the session's approvals.

    It changes the session and its subagents, but replaces their spans, which a reader still holds.
    """
    for subagent in session.subagents:
        separate_waits(subagent)
    _undate_replies_after_silence(session)
    if session.calls:
        _start_edits_after_their_reply(session)
        estimate = _Estimate(session)
        estimate.apply_logged_waits()
        estimate.apply_running_times()
        for turn in turns_of(session) if any(p.clocks for p in session.prompts) else ():
            estimate.apply_clocks(turn)
        estimate.apply_limits()
        _replace_calls(session, estimate.changed)


class _Estimate:
    """The calls of one thread, as each kind of evidence narrows them."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.limits = Limits(session.calls)
        self.open = {call: None for call in session.calls if _needs_evidence(call)}
        """The calls, in order, whose time weaker evidence may still change."""
        self.changed: dict[ToolCall, ToolCall] = {}
        self.delays: dict[ToolCall, Interval] = {}
        """The time before each call that its own running time does not account for."""
        self.blocked = _blocked(session.subagents, with_estimates=True)

    def now(self, call: ToolCall) -> ToolCall:
        return self.changed.get(call, call)

    def apply_logged_waits(self) -> None:
        """A wait that is known for one call is also a wait for those that queued behind it."""
        session = self.session
        known = union(session.approvals + session.likely_approvals)
        blocked = _blocked(session.subagents, with_estimates=False)
        for call in self.open if known or blocked else ():
            if call.kind == "subagent":
                session.approvals += self._take_out(call, blocked)
            # A subagent goes on working while its parent asks about another call.
            if call.may_wait and (call.kind == "tool" or call.precision != "upperBound"):
                self._take_out(call, known)

    def apply_running_times(self) -> None:
        for call in [call for call in self.open if call.ran_ms is not None]:
            del self.open[call]
            own = self._own(call)
            start, end = _start_of(own), _end_of(own)
            began = end - min(call.ran_ms or 0, most_ms(call))
            shortest = _SHORTEST_WAIT_MS if call.may_wait else LONGEST_FILE_MS
            if began - start >= shortest:
                self.delays[call] = start, began
            if began - start >= shortest or end - start > most_ms(call):
                start = began
            own.place(start, end, "inferred")
            own.may_wait = False

    def apply_clocks(self, turn: Turn) -> None:
        if not turn.prompt.clocks:
            return
        calls = sorted((c for c in turn.calls if c.kind != "question"), key=_start_of)
        streaming = union(intervals_of(turn.requests))
        others = [*map(self.now, calls), *turn.hooks, *self.session.compactions]
        busy = union(streaming + intervals_of(others))
        for clock in turn.prompt.clocks:
            # After background agents, a clock counts from the turn that started them.
            if clock.active_ms <= clock.end - clock.start + _LONGEST_START_UP_MS:
                first, last = (
                    bisect_left(calls, t, key=_start_of) for t in (clock.start, clock.end)
                )
                busy_ms = length(within(busy, clock.start, clock.end))
                self._apply_clock(busy_ms - clock.active_ms, calls[first:last], streaming)

    def apply_limits(self) -> None:
        """Shortens each call that took longer than it can have run."""
        session = self.session
        for call, delay in self.delays.items():
            (session.approvals if call.may_wait else session.lost).append(delay)
        for call in self.open:
            now = self.now(call)
            span, most, may_wait = now.duration or 0, most_ms(now), now.may_wait
            if call.steps or (call.kind == "subagent" and session.subagents):
                cut = [] if now.is_clocked else union(self.blocked + self._waits_in_steps(call))
                may_wait = True
            else:
                cut = self._beyond_likely(now) if self.limits.is_too_long(now) else []
            if now.may_wait and span >= most + _SHORTEST_WAIT_MS:
                session.approvals.append((_start_of(now), _end_of(now) - most))
            if cut and (taken := self._take_out(call, cut)):
                own = self._own(call)
                # The clock still holds for a call that only took a while to stop at its timeout.
                own.is_clocked &= length(taken) <= STOPPING_MS
                least = own.bounds[0] - length(taken) if own.is_clocked and own.bounds else 0
                own.bounds = max(0, least), min(span, most)
                (session.likely_approvals if may_wait else session.lost).extend(taken)

    def _apply_clock(
        self, excess_ms: int, calls: list[ToolCall], streaming: list[Interval]
    ) -> None:
        """`excess_ms` is what the spans took beyond the agent's own clock. That was waiting."""
        if excess_ms <= -_CLOCK_NOISE_MS:
            self._doubt_delays(-excess_ms, [call for call in calls if call in self.delays])
        spans = {call: self.now(call).duration or 0 for call in calls if call in self.open}
        waits = self._share_out(excess_ms, spans, streaming) if excess_ms >= _CLOCK_NOISE_MS else []
        self.session.approvals += waits
        for call in spans if waits else ():
            self._take_out(call, waits)
        # The clock gives the sum of these calls. How it divides among them is an estimate.
        total_ms, waited_ms = sum(self.now(call).duration or 0 for call in spans), length(waits)
        for call, span in spans.items():
            own = self._own(call)
            own.precision, own.may_wait, own.is_clocked = "inferred", False, True
            own.bounds = max(0, span - waited_ms), min(span, total_ms)

    def _doubt_delays(self, missing_ms: int, calls: list[ToolCall]) -> None:
        """The clock ran during the delays before these calls.

        A few seconds of each were the command's start-up, which goes back to the call. If that does
        not satisfy the clock, the waits are no longer certain.
        """
        for call in calls:
            start, began = self.delays[call]
            given = min(began - start, missing_ms, _LONGEST_START_UP_MS)
            self.now(call).place(began - given, self.now(call).end, "inferred")
            missing_ms -= given
        if missing_ms >= _LONGEST_START_UP_MS:
            self.session.likely_approvals += [self.delays.pop(call) for call in calls]

    def _share_out(
        self, waited_ms: int, calls: Iterable[ToolCall], streaming: list[Interval]
    ) -> list[Interval]:
        """Places `waited_ms` of waiting inside the calls, in the likeliest places first.

        Places that are equally likely each give the same share of their time. Time outside
        `streaming` goes first, since a wait during a request does not shorten the turn.
        """
        waits: list[Interval] = []
        for places in map(union, self._places([self.now(call) for call in calls])):
            for free in (subtract(places, streaming), places):
                if (missing_ms := waited_ms - length(waits)) > 0:
                    waits = union(waits + _first_parts(subtract(free, waits), missing_ms))
        return waits

    def _places(self, calls: list[ToolCall]) -> Iterator[list[Interval]]:
        """Where a wait may lie, from the likeliest places to the least likely."""
        launches = intervals_of(call for call in calls if call.kind == "subagent")
        tools = [call for call in calls if call.kind == "tool"]
        work = [*tools, *(step for call in calls for step in call.steps if step.duration)]
        suspects = [call for call in work if self.limits.is_too_long(call)]
        in_subagents = [part for span in launches for part in within(self.blocked, *span)]
        yield in_subagents + [part for call in suspects for part in self._beyond_likely(call)]
        yield [part for call in work if call.may_wait for part in self._beyond_likely(call)]
        yield intervals_of(
            c for c in work if c.may_wait and (c.duration or 0) >= _FASTEST_ANSWER_MS
        )
        yield launches + intervals_of(tools)

    def _beyond_likely(self, call: ToolCall) -> list[Interval]:
        """A call runs after its approval. One that needs none starts at once."""
        start, end, likely = _start_of(call), _end_of(call), self.limits.likely_ms(call)
        ran = (start, start + likely) if call.firm else (end - likely, end)
        return subtract(intervals_of([call]), [ran])

    def _waits_in_steps(self, call: ToolCall) -> list[Interval]:
        if not call.may_wait:
            return []
        inner = Session(self.session.format, calls=list(call.steps))
        separate_waits(inner)
        return _blocked([inner], with_estimates=True)

    def _own(self, call: ToolCall) -> ToolCall:
        if call not in self.changed:
            self.changed[call] = replace(call)
        return self.changed[call]

    def _take_out(self, call: ToolCall, waits: list[Interval]) -> list[Interval]:
        """Returns the parts of the waits that lay inside the call."""
        ran = intervals_of([self.now(call)])
        taken = [(a, b) for span in ran for a, b in within(waits, *span) if a < b]
        if taken:
            left = subtract(ran, taken) or [(ran[-1][1], ran[-1][1])]
            own = self._own(call)
            own.place(left[0][0], left[-1][1], "inferred")
            own.duration = length(left)
            own.pauses = tuple(subtract([(left[0][0], left[-1][1])], left))
        return taken


def _undate_replies_after_silence(session: Session) -> None:
    """A request with no logged start is dated by the record before it.

    If that is a finished reply of long ago, the silence since then was no part of the request.
    """
    for index, (reply, request) in enumerate(pairwise(session.requests[:]), 1):
        is_dated_by_reply = request.start == reply.end and request.precision != "measured"
        if is_dated_by_reply and (request.duration or 0) > _SILENCE_MS and reply.is_final:
            session.requests[index] = replace(request)
            session.requests[index].place(None, request.end, "unknown")


def _start_edits_after_their_reply(session: Session) -> None:
    """A local read or edit takes moments. One that outlasted its reply did not run during it."""
    changed = {}
    for request in session.requests:
        replied = request.end or 0
        for call in request.calls:
            is_loose = call.effort == "file" and call.precision == "upperBound"
            if is_loose and _start_of(call) + _SHORTEST_WAIT_MS <= replied <= _end_of(call):
                changed[call] = replace(call)
                changed[call].place(request.end, call.end, "upperBound")
    _replace_calls(session, changed)


def _first_parts(intervals: list[Interval], total_ms: int) -> list[Interval]:
    """The same share of the start of each interval, so that the parts sum to `total_ms` at most."""
    parts, rest_ms = [], length(intervals)
    for start, end in intervals:
        part_ms = min(end - start, (end - start) * total_ms // max(1, rest_ms))
        parts.append((start, start + part_ms))
        total_ms, rest_ms = total_ms - part_ms, rest_ms - (end - start)
    return [(start, end) for start, end in parts if start < end]


def _start_of(call: ToolCall) -> int:
    return call.start or 0


def _end_of(call: ToolCall) -> int:
    return call.end or 0


def _needs_evidence(call: ToolCall) -> bool:
    if not call.duration or call.kind == "question":
        return False
    is_known = call.precision == "measured" or call.bounds is not None
    return not is_known or call.may_wait or call.kind == "subagent"


def _blocked(subagents: list[Session], with_estimates: bool) -> list[Interval]:
    """The times at which a subagent waited for a person, and none of them worked."""
    waits: list[Interval] = []
    for subagent in subagents:
        waits += subagent.approvals + (subagent.likely_approvals if with_estimates else [])
        waits += intervals_of(call for call in subagent.calls if call.kind == "question")
    if not waits:
        return []
    calls = [call for subagent in subagents for call in subagent.calls if call.kind != "question"]
    requests = [request for subagent in subagents for request in subagent.requests]
    return subtract(union(waits), union(intervals_of([*calls, *requests])))


def _replace_calls(session: Session, changed: dict[ToolCall, ToolCall]) -> None:
    if not changed:
        return
    session.calls = [changed.get(call, call) for call in session.calls]
    session.requests = [
        replace(request, calls=[changed.get(call, call) for call in request.calls])
        if any(call in changed for call in request.calls)
        else request
        for request in session.requests
    ]
    session.questions = [replace(q, call=changed.get(q.call, q.call)) for q in session.questions]
