"""Telling a wait for permission from a call's own work, where the log gives only their sum.

The evidence, strongest first: a logged approval, the call's own running time, the agent's turn
clock, the call's timeout, and what such a tool can take. docs/accuracy.md has the error of the
weaker rules.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from statistics import median_low

from turnclock.analyzer.metrics.intervals import intervals_of, length, subtract, union, within
from turnclock.analyzer.metrics.turns import Turn, turns_of
from turnclock.analyzer.model.session import Interval, Session, ToolCall, TurnClock

# Checking a call and starting a shell take up to two seconds, and a person needs longer to answer.
_SHORTEST_WAIT_MS = 3000
# The turn clock starts and stops within a second of the records around it.
_CLOCK_NOISE_MS = 1000
_START_UP_MS = 5000
_FILE_MS = 100
_COMMAND_MS = 1000
_LONGEST_FILE_MS = 60_000
_LONGEST_QUICK_MS = 15_000
# People whose builds are slow raise the agent's default timeout, and the log does not show that.
_LONGEST_BUILD_MS = 1_800_000
# These two are for a subagent of whose work the logs show nothing.
_SUBAGENT_MS = 120_000
_LONGEST_SUBAGENT_MS = 3_600_000


def separate_waits(session: Session) -> None:
    """Moves waits for a person out of the calls and into the session's approvals.

    It changes the session and its subagents, but replaces their spans, which a reader still holds.
    """
    for subagent in session.subagents:
        separate_waits(subagent)
    if session.calls:
        estimate = _Estimate(session, session.calls)
        estimate.apply_logged_waits()
        for turn in turns_of(session) if any(p.clocks for p in session.prompts) else ():
            for clock in turn.prompt.clocks:
                estimate.apply_clock(clock, turn)
        estimate.apply_limits()
        _replace_calls(session, estimate.changed)


class _Estimate:
    """The calls of one thread, as each kind of evidence narrows them."""

    def __init__(self, session: Session, calls: Iterable[ToolCall]) -> None:
        self.session = session
        self.calls = [call for call in calls if call.duration and call.kind != "question"]
        self.changed: dict[ToolCall, ToolCall] = {}
        self.settled: set[ToolCall] = {
            call
            for call in self.calls
            if (call.bounds or call.precision == "measured") and not _can_wait(call)
        }
        """The calls whose time needs no weaker evidence."""
        self.runs: dict[str, list[int]] = defaultdict(list)
        """For each command or tool, the durations that show no sign of a wait."""
        for call in self.calls:
            if call.ran_ms is not None or not _is_too_long(call):
                self.runs[call.command or call.name].append(call.ran_ms or call.duration or 0)
        self.usual = {name: median_low(durations) for name, durations in self.runs.items()}

    def now(self, call: ToolCall) -> ToolCall:
        return self.changed.get(call, call)

    def apply_logged_waits(self) -> None:
        """Uses the approvals that the log records, and the running times that tools state."""
        session = self.session
        given = session.likely_approvals[:]
        for call in self.calls:
            if call.ran_ms is not None and call not in self.settled:
                self._use_running_time(call, call.ran_ms)
        logged = union(session.approvals + given)
        blocked = _blocked(session.subagents, sure_only=True)
        for call in self.calls if logged or blocked else ():
            if call.kind == "subagent":
                session.approvals += self._take_out(call, blocked)
            if call.may_wait and call not in self.settled:
                self._take_out(call, logged)

    def apply_clock(self, clock: TurnClock, turn: Turn) -> None:
        """What the turn's spans took beyond the agent's own clock was spent waiting."""
        calls = [
            call
            for call in turn.calls
            if call.duration and call.kind != "question"
            if clock.start <= (call.start or 0) < clock.end
        ]
        others = [*turn.requests, *turn.hooks, *self.session.compactions]
        busy = union(intervals_of([*map(self.now, calls), *others]))
        busy_ms = length(within(busy, clock.start, clock.end))
        if clock.active_ms > clock.end - clock.start + _SHORTEST_WAIT_MS:
            return  # This clock began earlier, with the turn that started background agents.
        self._give_back_start_up(clock.active_ms - busy_ms, calls)
        calls = [call for call in calls if call not in self.settled]
        waits = self._share_out(busy_ms - clock.active_ms, calls)
        self.session.approvals += waits
        spans = {call: self.now(call).duration or 0 for call in calls}
        for call in calls:
            self._take_out(call, waits)
        # The clock gives the sum of these calls. How it divides among them is an estimate.
        total = sum(self.now(call).duration or 0 for call in calls)
        for call, span in spans.items():
            own = self._own(call)
            own.precision, own.may_wait, own.is_clocked = "inferred", False, True
            own.bounds = max(0, span - length(waits)), min(span, total)

    def apply_limits(self) -> None:
        """Shortens each call that took longer than it can have run."""
        session, blocked = self.session, _blocked(self.session.subagents, sure_only=False)
        for call in self.calls:
            now = self.now(call)
            span, end, likely = now.duration or 0, now.end or 0, []
            if call in self.settled:
                continue
            if call.kind == "subagent" and not now.is_clocked and (session.subagents or call.steps):
                likely = self._take_out(call, union(blocked + self._waits_in_steps(call)))
            elif _is_too_long(now):
                kept = self._usual_ms(now)
                if call.firm:  # It started at once, and its result waited for its batch.
                    cut = [((now.start or 0) + kept, end)]
                else:
                    cut = [(now.start or 0, end - kept)]
                taken = self._take_out(call, cut)
                # Where a turn clock says that nobody was asked, the time stays unexplained.
                likely = [] if now.is_clocked else taken
                if now.may_wait and span > _most_ms(now):
                    session.approvals.append((end - span, end - _most_ms(now)))
            if self.now(call).duration != span:
                self._own(call).bounds = 0, min(span, _most_ms(now))
            session.likely_approvals += likely

    def _use_running_time(self, call: ToolCall, ran_ms: int) -> None:
        start, end = call.start or 0, call.end or 0
        self.settled.add(call)
        own = self._own(call)
        own.may_wait = False
        shortest = _SHORTEST_WAIT_MS if call.may_wait else _LONGEST_FILE_MS
        if end - ran_ms - start >= shortest or end - start > _most_ms(call):
            waits = self.session.approvals if call.may_wait else self.session.likely_approvals
            waits.append((start, end - ran_ms))
            start = end - min(ran_ms, _most_ms(call))
        own.place(start, end, "inferred")

    def _give_back_start_up(self, missing_ms: int, calls: list[ToolCall]) -> None:
        """The delay before a command ran holds its start-up too, during which the clock runs."""
        for call in calls if missing_ms >= _CLOCK_NOISE_MS else ():
            now = self.now(call)
            delay = (now.start or 0) - (call.start or 0) if call.ran_ms is not None else 0
            if (given := min(delay, missing_ms, _START_UP_MS)) > 0:
                now.place((now.start or 0) - given, now.end, "inferred")
                missing_ms -= given

    def _share_out(self, waited_ms: int, calls: list[ToolCall]) -> list[Interval]:
        """Finds so much time in the calls, first where a wait is likeliest."""
        waits: list[Interval] = []
        for offered in self._likeliest_waits(calls) if waited_ms >= _CLOCK_NOISE_MS else ():
            for start, end in subtract([offered], waits):
                if (taken := min(end - start, waited_ms)) > 0:
                    waits, waited_ms = union([*waits, (start, start + taken)]), waited_ms - taken
            if waited_ms <= 0:
                break
        return waits

    def _likeliest_waits(self, calls: list[ToolCall]) -> Iterator[Interval]:
        def beyond_usual(call: ToolCall) -> list[Interval]:
            kept = ((call.end or 0) - self._usual_ms(call), call.end or 0)
            return subtract(intervals_of([call]), [kept])

        def longest_first(intervals: Iterable[Interval]) -> list[Interval]:
            return sorted(intervals, key=lambda interval: interval[0] - interval[1])

        tools = [self.now(call) for call in calls if call.kind == "tool"]
        launches = [self.now(call) for call in calls if call.kind == "subagent"]
        steps = [step for call in launches for step in call.steps if step.duration]
        suspects = [call for call in (*tools, *steps) if _is_too_long(call)]
        blocked = _blocked(self.session.subagents, sure_only=False) if launches else []
        yield from longest_first(
            [
                *(part for call in suspects for part in beyond_usual(call)),
                *(part for span in intervals_of(launches) for part in within(blocked, *span)),
            ]
        )
        yield from longest_first(part for call in (*tools, *steps) for part in beyond_usual(call))
        yield from longest_first(intervals_of(launches))
        yield from longest_first(intervals_of(tools))

    def _waits_in_steps(self, call: ToolCall) -> list[Interval]:
        if not (call.may_wait and any(map(_is_too_long, call.steps))):
            return []
        inner = Session(self.session.format, calls=list(call.steps))
        separate_waits(inner)
        return _blocked([inner], sure_only=False)

    def _usual_ms(self, call: ToolCall) -> int:
        """The best guess at how long a call ran, if its span says nothing about that."""
        usual = _FILE_MS if call.effort == "file" else _COMMAND_MS
        if call.kind == "subagent":
            usual = self.usual.get(call.name, _SUBAGENT_MS)
        elif call.is_shell:
            usual = self.usual.get(call.command or call.name, usual)
        return min(usual, _likely_most_ms(call), call.duration or 0)

    def _own(self, call: ToolCall) -> ToolCall:
        if call not in self.changed:
            self.changed[call] = replace(call)
        return self.changed[call]

    def _take_out(self, call: ToolCall, waits: list[Interval]) -> list[Interval]:
        """Returns the parts of the waits that lay inside the call."""
        ran = intervals_of([self.now(call)])
        taken = [part for span in ran for part in within(waits, *span)]
        if length(taken):
            left = subtract(ran, taken) or [(ran[-1][1], ran[-1][1])]
            own = self._own(call)
            own.place(left[0][0], left[-1][1], "inferred")
            own.duration = length(left)
            own.pauses = tuple(subtract([(left[0][0], left[-1][1])], left))
        return taken


def _can_wait(call: ToolCall) -> bool:
    return call.may_wait or call.kind == "subagent"


def _most_ms(call: ToolCall) -> int:
    """The longest that the call can have run."""
    limit = _LONGEST_FILE_MS if call.effort == "file" else call.timeout_ms
    return (call.duration or 0) if limit is None else limit


def _likely_most_ms(call: ToolCall) -> int:
    """The time beyond which a wait for permission is likelier than such a long run."""
    limits = [_most_ms(call)]
    if call.may_wait and call.effort in ("file", "quick"):
        limits.append(_SHORTEST_WAIT_MS if call.effort == "file" else _LONGEST_QUICK_MS)
    if call.may_wait and call.kind == "subagent" and not call.polls:
        limits.append(_LONGEST_SUBAGENT_MS)
    if call.may_wait and call.usual_limit_ms is not None:
        limits.append(max(call.usual_limit_ms, _LONGEST_BUILD_MS * (call.effort == "build")))
    return min(limits)


def _is_too_long(call: ToolCall) -> bool:
    return (call.duration or 0) > _likely_most_ms(call)


def _blocked(subagents: list[Session], sure_only: bool) -> list[Interval]:
    """The times at which a subagent waited for a person, and none of them worked."""
    waits: list[Interval] = []
    for subagent in subagents:
        waits += subagent.approvals if sure_only else subagent.approvals + subagent.likely_approvals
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
