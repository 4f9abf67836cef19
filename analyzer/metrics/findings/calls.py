"""Findings about tool calls: repeats, round trips, slow commands and waits for permission."""

from collections.abc import Iterator
from itertools import groupby

from turnclock.analyzer.metrics.context import Segment
from turnclock.analyzer.metrics.findings.evidence import (
    Evidence,
    Found,
    Tokens,
    Words,
    and_more,
    whole,
    with_setting,
)
from turnclock.analyzer.metrics.intervals import (
    intervals_of,
    known_sum,
    length,
    subtract,
    union,
    within,
)
from turnclock.analyzer.metrics.tools import by_command, precision_of, total_time
from turnclock.analyzer.model.record import FindingFacts
from turnclock.analyzer.model.report import UNNAMED_COMMAND
from turnclock.analyzer.model.session import Request, Settings, ToolCall
from turnclock.analyzer.wording.units import counted, duration

_REPEATS = 3
_WORTH_KEEPING_CHARS = 2_000
_SHORTEST_RUN = 3
_FEWEST_SPARED_REQUESTS = 4
_NOTABLE_SHARE = 0.03
_COMMAND_SHARE = 0.2
_COMMAND_MS = 30_000  # Halving anything shorter is not worth the work.
_PERMISSION_MS = 5_000


def repeats(evidence: Evidence) -> Iterator[Found]:
    """Finds a call that loops, or that fetches the same large result again.

    Repeating a small check after other work is normal, so that does not count.
    """
    runs: list[list[ToolCall]] = []
    for segment in evidence.segments or [Segment(evidence.session.requests)]:
        seen: dict[tuple[str, bytes, int], tuple[list[ToolCall], int]] = {}
        for call in [call for request in segment.requests for call in request.calls]:
            if call.result_digest is None or call.kind != "tool" or call.polls:
                continue
            key = (call.name, call.args, call.result_digest)
            run, distinct = seen.get(key, (None, 0))
            bulky = (call.output_chars or 0) >= _WORTH_KEEPING_CHARS
            if run and (bulky or (distinct == len(seen) and run[-1].prompt is call.prompt)):
                run.append(call)
                if len(run) == _REPEATS:
                    runs.append(run)
            else:
                run = [call]
            seen[key] = (run, len(seen) + (key not in seen))
    if runs:
        worst = max(runs, key=len)
        wasted = [call for run in runs for call in run[1:]]
        spared = set(wasted)
        needless = [r for r in evidence.session.requests if r.calls and spared.issuperset(r.calls)]
        yield Found(
            worst[1],
            {"count": len(runs), "tool": worst[0].name, "times": len(worst)},
            known_sum(call.duration for call in wasted),
            sum(call.output_chars or 0 for call in wasted) // 4,
            evidence.sooner(whole([*wasted, *needless])),
            Tokens.of(needless),
        )


def word_repeats(
    found: FindingFacts, settings: Settings, count: int, tool: str, times: int
) -> Words:
    return (
        f"the same {tool} call gave the same result {times} times{and_more(count)}",
        "Tell the agent to reuse the result, or to change course when nothing changes.",
    )


def round_trips(evidence: Evidence) -> Iterator[Found]:
    """Finds runs of requests that each make one call of the same read-only tool."""
    requests, split = evidence.session.requests, evidence.split

    def lone_read(index: int) -> object:
        request = requests[index]
        if len(request.calls) == 1 and (call := request.calls[0]).reads_only and not call.is_error:
            return request.prompt, call.command or call.name
        return None

    runs = [list(run) for key, run in groupby(range(len(requests)), lone_read) if key]
    # A call that is merely repeated is another finding.
    runs = [
        r for r in runs if len({requests[i].calls[0].args for i in r}) == len(r) >= _SHORTEST_RUN
    ]
    spared = [index for run in runs for index in run[1:]]
    if len(spared) < _FEWEST_SPARED_REQUESTS:
        return
    waiting = dict(zip(split.indexes, split.waiting, strict=True))
    saved = evidence.sooner({requests[i]: waiting[i] for i in spared if i in waiting})
    share = len(spared) / len(requests) / 2 if saved is None else saved / (evidence.active_ms or 1)
    if share < _NOTABLE_SHARE:
        return
    longest, saves = max(runs, key=len), Tokens()
    needless: list[Request] = [requests[index] for index in spared]
    for request in needless:
        saves.add_input(request)
    call = requests[longest[0]].calls[0]
    yield Found(
        requests[longest[0]],
        {"count": len(runs), "tool": call.command or call.name, "times": len(longest)},
        known_sum(request.duration for request in needless),
        known_sum(request.context for request in needless),
        saved,
        saves,
    )


def word_round_trips(
    found: FindingFacts, settings: Settings, count: int, tool: str, times: int
) -> Words:
    return (
        f"{times} requests in a row each made one {tool} call{and_more(count)}",
        f"Ask in {settings.instructions} for independent reads in one reply.",
    )


def slow_commands(evidence: Evidence) -> Iterator[Found]:
    for name, calls in by_command(evidence.session.calls).items():
        total = total_time(calls) or 0
        least = max(_COMMAND_MS, _COMMAND_SHARE * evidence.active_ms)
        if total < least or name == UNNAMED_COMMAND:
            continue
        saved = evidence.sooner({call: ms / 2 for call, ms in whole(calls).items()})
        if 2 * (saved or 0) < least:
            continue
        unsure = sum(c.duration or 0 for c in calls if c.precision == "upperBound" and c.may_wait)
        details = {
            "command": name,
            "runs": len([call for call in calls if not call.polls]),
            "is_bound": precision_of(calls) == "upperBound",
            "may_be_waiting": 2 * unsure > total,
        }
        yield Found(max(calls, key=lambda call: call.duration or 0), details, total, None, saved)


def word_slow_commands(
    found: FindingFacts,
    settings: Settings,
    command: str,
    runs: int,
    is_bound: bool,
    may_be_waiting: bool,
) -> Words:
    remedy = "Halve it: run only the part that matters, cache its work, or run it less often."
    if command == "sleep":
        remedy = "Halve it by waiting for the event itself, such as an open port."
    elif may_be_waiting:
        allow = with_setting("If you were asked, allow such calls", settings.permissions)
        remedy = f"This may be waiting for permission. {allow} Otherwise halve its work."
    took = ("at most " if is_bound else "") + duration(found["ms"])
    return f"{command} took {took} in {counted(runs, 'run')}", remedy


def permission_waits(evidence: Evidence) -> Iterator[Found]:
    session = evidence.session
    # A subagent's waits are also its parent's, and are named where their calls are.
    below = union(w for s in session.subagents for w in s.approvals + s.likely_approvals)
    if not (waits := subtract(union(session.approvals + session.likely_approvals), below)):
        return
    busy = union(intervals_of([*session.requests, *session.calls]))
    waits = [wait for wait in waits if subtract([wait], within(busy, *wait))]
    idle = subtract(waits, busy)
    if length(idle) >= max(_PERMISSION_MS, _NOTABLE_SHARE * evidence.active_ms):
        _, granted = max(idle, key=lambda wait: wait[1] - wait[0])
        call = min(session.calls, key=lambda call: _distance(call, granted), default=None)
        details = {
            "count": len(waits),
            "tool": call and (call.command or call.name),
            "is_estimate": bool(session.likely_approvals),
        }
        yield Found(call or session.requests[0], details, length(idle), None, length(idle))


def word_permission_waits(
    found: FindingFacts, settings: Settings, count: int, tool: str | None, is_estimate: bool
) -> Words:
    took = ("≈" if is_estimate else "") + duration(found["ms"])
    longest = f", longest before {tool}" if tool else ""
    return (
        f"{counted(count, 'wait')} for permission took {took}{longest}",
        with_setting("Allow the calls that you always approve", settings.permissions),
    )


def _distance(call: ToolCall, granted: int) -> int:
    """How far from the end of a wait the call began, or went on after a pause."""
    return min(abs(time - granted) for time in (call.start or 0, *(end for _, end in call.pauses)))
