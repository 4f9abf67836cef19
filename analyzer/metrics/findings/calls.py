"""Findings about calls and hooks that took time: repeats, round trips and slow work."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from turnclock.analyzer.metrics.context import Segment
from turnclock.analyzer.metrics.findings.evidence import (
    Evidence,
    Found,
    by_subject,
    spared_tokens,
    whole,
)
from turnclock.analyzer.metrics.findings.failures import could_not_connect
from turnclock.analyzer.metrics.findings.pool import Pool, Words
from turnclock.analyzer.metrics.intervals import known_sum
from turnclock.analyzer.metrics.tokens import CHARS_PER_TOKEN, OUTPUT
from turnclock.analyzer.metrics.tools import precision_of, total_time
from turnclock.analyzer.model.session import Hook, ToolCall
from turnclock.analyzer.model.settings import Settings
from turnclock.analyzer.sources.arguments import argument_of
from turnclock.analyzer.sources.commands import does_work, runs_tests
from turnclock.analyzer.wording.units import counted, duration

_REPEATS = 3
_WORTH_KEEPING_CHARS = 2_000
_SHORTEST_RUN = 3
_FEWEST_SPARED_REQUESTS = 4
_SLOW_RUN_MS = 10_000  # Halving a shorter run is not worth the work.
_WAITS = re.compile(r"\b(?:wait|watch|sleep)\b", re.IGNORECASE)
_GIT_HOOKS = {"git commit": "pre-commit", "git push": "pre-push"}
_SLOW_HOOK_MS = 2_000


def repeats(evidence: Evidence) -> Iterator[Found]:
    """Finds a call that loops, or that fetches the same large result again.

    Repeating a small check after other work is normal, so that does not count.
    """
    runs: list[list[ToolCall]] = []
    for segment in evidence.segments or [Segment(evidence.session.requests)]:
        seen: dict[tuple[str, bytes, int], tuple[list[ToolCall], int]] = {}
        for call in [call for request in segment.requests for call in request.calls]:
            is_waiting = call.polls or call.command == "sleep"
            if call.result_digest is None or call.kind != "tool" or is_waiting:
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
    runs.sort(key=len, reverse=True)
    for subject, wasted in by_subject(call for run in runs for call in run[1:]).items():
        spared = set(wasted)
        needless = [r for r in evidence.session.requests if r.calls and spared.issuperset(r.calls)]
        yield Found(
            wasted[0],
            subject,
            len(wasted),
            {},
            known_sum(call.duration for call in wasted),
            sum(call.output_chars or 0 for call in wasted) // CHARS_PER_TOKEN,
            evidence.sooner(whole([*wasted, *needless])),
            spared_tokens(needless),
        )


def word_repeats(pool: Pool, settings: Settings) -> Words:
    return (
        f"{counted(pool.count, 'call')} to {pool.subject} only repeated an earlier result",
        f"Say in {settings.instructions} to reuse a result, or to change course if it recurs.",
    )


def round_trips(evidence: Evidence) -> Iterator[Found]:
    """Finds runs of requests that each read one file. A search often depends on the one before."""
    requests, split = evidence.session.requests, evidence.split

    def lone_read(index: int) -> object:
        request = requests[index]
        if len(request.calls) == 1 and _reads_a_file(call := request.calls[0]):
            return request.prompt, call.subject
        return None

    runs = [list(run) for key, run in groupby(range(len(requests)), lone_read) if key]
    # Going back to a file shows that one read led to the next.
    runs = [
        run
        for run in runs
        if len(run) >= _SHORTEST_RUN
        and len({argument_of(requests[index].calls[0]) for index in run}) == len(run)
    ]
    spared = [index for run in runs for index in run[1:]]
    if len(spared) < _FEWEST_SPARED_REQUESTS:
        return
    waiting = dict(zip(split.indexes, split.waiting, strict=True))
    needless = [requests[index] for index in spared]
    saves = spared_tokens(needless)
    for usage in filter(None, (request.usage for request in needless)):
        saves.add(usage, OUTPUT, -(usage.output or 0))  # The calls must still be written.
    yield Found(
        requests[max(runs, key=len)[0]],
        None,
        len(spared) + len(runs),
        {},
        known_sum(request.duration for request in needless),
        known_sum(request.context for request in needless),
        evidence.sooner({requests[i]: waiting[i] for i in spared if i in waiting}),
        saves,
    )


def _reads_a_file(call: ToolCall) -> bool:
    is_whole_read = call.command == "cat" if call.is_shell else call.effort == "file"
    return call.reads_only and is_whole_read and not call.is_error


def word_round_trips(pool: Pool, settings: Settings) -> Words:
    return (
        f"{pool.count:,} requests read one file each, three or more in a row",
        f"Ask in {settings.instructions} to read all the files that a step needs in one reply.",
    )


def slow_commands(evidence: Evidence) -> Iterator[Found]:
    shell_calls = (call for call in evidence.session.calls if call.command and call.kind == "tool")
    for name, own in by_subject(shell_calls).items():
        if not (runs := [run for run in _with_their_polls(own) if _is_slow_work(run)]):
            continue
        calls = [call for run in runs for call in run]
        details = {
            "is_bound": precision_of(calls) == "upperBound",
            "chained": sum(any(map(does_work, run[0].also_ran)) for run in runs),
        }
        saved = evidence.sooner({call: ms / 2 for call, ms in whole(calls).items()})
        yield Found(max(runs, key=_ms)[0], name, len(runs), details, total_time(calls), None, saved)


def _with_their_polls(calls: list[ToolCall]) -> list[list[ToolCall]]:
    """A command that goes on in the background takes the time of the calls that poll it."""
    runs: dict[object, list[ToolCall]] = defaultdict(list)
    for call in calls:
        runs[call.job_id or call.id or call].append(call)
    return list(runs.values())


def _ms(run: list[ToolCall]) -> int:
    return sum([call.duration or 0 for call in run])


def _is_slow_work(run: list[ToolCall]) -> bool:
    """Only a build or a test is taken for slow if its span may hold a wait for permission."""
    call, name = run[0], run[0].command or ""
    if _ms(run) < _SLOW_RUN_MS or could_not_connect(call):
        return False
    if name != "sleep" and (_WAITS.search(argument_of(call) or "") or not does_work(name)):
        return False
    if call.may_wait and call.precision == "upperBound":
        return call.effort == "build"
    return call.effort in ("build", None) or name in _GIT_HOOKS


def word_slow_commands(pool: Pool, settings: Settings) -> Words:
    name = pool.subject or ""
    remedy = f"make it faster, or say in {settings.instructions} to run only the part that matters"
    if name == "sleep":
        remedy = f"say in {settings.instructions} to wait for the event itself, not a fixed time"
    elif name in _GIT_HOOKS:
        remedy = f"have git's {_GIT_HOOKS[name]} hook check only what changed"
    elif runs_tests(name):
        remedy = f"say in {settings.instructions} to test only what changed until the work is done"
    chained = " (with chained commands)" if 2 * sum(pool.values("chained")) > pool.count else ""
    bound = "at most " if all(pool.values("is_bound")) else ""
    return (
        f"{name}{chained} took {bound}{duration(pool.ms)} in {counted(pool.count, 'slow run')}",
        f"To halve that, {remedy}.",
    )


def slow_hooks(evidence: Evidence) -> Iterator[Found]:
    by_event: dict[str, list[Hook]] = defaultdict(list)
    for hook in evidence.session.hooks:
        if (hook.duration or 0) >= _SLOW_HOOK_MS:
            by_event[hook.event].append(hook)
    for event, hooks in by_event.items():
        worst = max(hooks, key=lambda hook: hook.duration or 0)
        ms = known_sum(hook.duration for hook in hooks)
        yield Found(worst, event, len(hooks), {}, ms, None, evidence.sooner(whole(hooks)))


def word_slow_hooks(pool: Pool, settings: Settings) -> Words:
    remedy = settings.hooks or "Have the {event} hooks start their slow work in the background."
    return (
        f"{pool.subject} hooks took {duration(pool.ms)} in {counted(pool.count, 'slow run')}",
        remedy.format(event=pool.subject),
    )
