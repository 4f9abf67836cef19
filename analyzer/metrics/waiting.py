"""Telling a wait for permission from a call's own work, where the log gives only their sum.

The evidence, strongest first: a logged approval, the call's own running time, the agent's turn
clock, and the limits in `limits`.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

from turnclock.analyzer.metrics.intervals import intervals_of, length, subtract, union, within
from turnclock.analyzer.metrics.limits import LONGEST_FILE_MS, Limits, most_ms
from turnclock.analyzer.metrics.turns import Turn, turns_of
from turnclock.analyzer.model.session import Interval, Session, ToolCall, TurnClock

# Checking a call and starting a shell usually take under two seconds, and a person needs longer.
_SHORTEST_WAIT_MS = 3000
_LONGEST_START_UP_MS = 5000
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
        estimate = _Estimate(session)
        estimate.apply_running_times()
        estimate.apply_logged_waits()
        for turn in turns_of(session) if any(p.clocks for p in session.prompts) else ():
            for clock in turn.prompt.clocks:
                estimate.apply_clock(clock, turn)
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
        self.blocked = _blocked(session.subagents, with_estimates=True)

    def now(self, call: ToolCall) -> ToolCall:
        return self.changed.get(call, call)

    def apply_running_times(self) -> None:
        session = self.session
        for call in [call for call in self.open if call.ran_ms is not None]:
            del self.open[call]
            start, end = call.start or 0, call.end or 0
            began = end - min(call.ran_ms or 0, most_ms(call))
            shortest = _SHORTEST_WAIT_MS if call.may_wait else LONGEST_FILE_MS
            if began - start >= shortest or end - start > most_ms(call):
                waits = session.approvals if call.may_wait else session.likely_approvals
                waits.append((start, began))
                start = began
            own = self._own(call)
            own.place(start, end, "inferred")
            own.may_wait = False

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

    def apply_clock(self, clock: TurnClock, turn: Turn) -> None:
        """What the turn's spans took beyond the agent's own clock was spent waiting."""
        if clock.active_ms > clock.end - clock.start + _SHORTEST_WAIT_MS:
            return  # This clock began earlier, with the turn that started background agents.
        calls = [
            call
            for call in turn.calls
            if call.kind != "question" and clock.start <= (call.start or 0) < clock.end
        ]
        others = [*turn.requests, *turn.hooks, *self.session.compactions]
        busy = union(intervals_of([*map(self.now, calls), *others]))
        excess_ms = length(within(busy, clock.start, clock.end)) - clock.active_ms
        if excess_ms <= -_CLOCK_NOISE_MS:
            self._give_back_start_up(-excess_ms, calls)
        spans = {call: self.now(call).duration or 0 for call in calls if call in self.open}
        waits = self._share_out(excess_ms, spans) if excess_ms >= _CLOCK_NOISE_MS else []
        self.session.approvals += waits
        for call in spans if waits else ():
            self._take_out(call, waits)
        # The clock gives the sum of these calls. How it divides among them is an estimate.
        total_ms, waited_ms = sum(self.now(call).duration or 0 for call in spans), length(waits)
        for call, span in spans.items():
            own = self._own(call)
            own.precision, own.may_wait, own.is_clocked = "inferred", False, True
            own.bounds = max(0, span - waited_ms), min(span, total_ms)

    def apply_limits(self) -> None:
        """Shortens each call that took longer than it can have run."""
        session = self.session
        for call in self.open:
            now = self.now(call)
            span, most, is_clocked = now.duration or 0, most_ms(now), now.is_clocked
            if call.kind == "subagent" and (session.subagents or call.steps):
                cut = [] if is_clocked else union(self.blocked + self._waits_in_steps(call))
            else:
                cut = self._beyond_usual(now) if self.limits.is_too_long(now) else []
            if now.may_wait and span > most:
                session.approvals.append((now.start or 0, (now.end or 0) - most))
            if cut and (taken := self._take_out(call, cut)):
                self._own(call).bounds = 0, min(span, most)
                # Where a turn clock says that nobody was asked, the time stays unexplained.
                session.likely_approvals += [] if is_clocked else taken

    def _give_back_start_up(self, missing_ms: int, calls: list[ToolCall]) -> None:
        """The delay before a command ran holds its start-up too, during which the clock runs."""
        for call in calls:
            now = self.now(call)
            delay = (now.start or 0) - (call.start or 0) if call.ran_ms is not None else 0
            if (given := min(delay, missing_ms, _LONGEST_START_UP_MS)) > 0:
                now.place((now.start or 0) - given, now.end, "inferred")
                missing_ms -= given

    def _share_out(self, waited_ms: int, calls: Iterable[ToolCall]) -> list[Interval]:
        """Finds so much time in the calls, first where a wait is likeliest."""
        waits: list[Interval] = []
        for offered in self._likeliest_waits([self.now(call) for call in calls]):
            for start, end in subtract([offered], waits):
                if (taken := min(end - start, waited_ms)) > 0:
                    waits = union([*waits, (start, start + taken)])
                    waited_ms -= taken
            if waited_ms <= 0:
                break
        return waits

    def _likeliest_waits(self, calls: list[ToolCall]) -> Iterator[Interval]:
        def longest_first(intervals: Iterable[Interval]) -> list[Interval]:
            return sorted(intervals, key=lambda interval: interval[0] - interval[1])

        launches = intervals_of(call for call in calls if call.kind == "subagent")
        tools = [call for call in calls if call.kind == "tool"]
        work = [*tools, *(step for call in calls for step in call.steps if step.duration)]
        suspects = [call for call in work if self.limits.is_too_long(call)]
        in_subagents = [part for span in launches for part in within(self.blocked, *span)]
        yield from longest_first(
            [*in_subagents, *(part for call in suspects for part in self._beyond_usual(call))]
        )
        yield from longest_first(part for call in work for part in self._beyond_usual(call))
        yield from longest_first(launches)
        yield from longest_first(intervals_of(tools))

    def _beyond_usual(self, call: ToolCall) -> list[Interval]:
        """A call runs after its approval. One that needs none starts at once."""
        start, end, usual = call.start or 0, call.end or 0, self.limits.usual_ms(call)
        ran = (start, start + usual) if call.firm else (end - usual, end)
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
