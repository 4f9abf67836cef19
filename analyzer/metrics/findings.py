"""Findings: what to change, ranked by the time or tokens at stake.

A rule is a function from `Evidence` to findings, listed in `RULES`. Messages hold no
conversation text, because they are posted in public.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from turnclock.analyzer.metrics.context import Segment
from turnclock.analyzer.metrics.intervals import known_sum
from turnclock.analyzer.metrics.turns import backoff
from turnclock.analyzer.model.extras import SpanRef
from turnclock.analyzer.model.report import Finding
from turnclock.analyzer.model.session import Failure, Request, Session, Span, ToolCall
from turnclock.analyzer.wording.units import amount, counted, duration

LARGE_RESULT_CHARS = 20_000
_BLOAT_TOKENS = 5_000
_BLOAT_SHARE = 0.05
_BLOAT_RESENT_TOKENS = 50_000
_FEWEST_CHARS_PER_TOKEN = 2
_CACHE_LOSS_TOKENS = 15_000
_CACHE_LIFETIME_MS = 300_000
_REPEATS = 3
_WORTH_KEEPING_CHARS = 2_000
_SLOW_FACTOR = 4
_SLOW_EXCESS_MS = 8_000
_FIXED_COST_TOKENS = 150  # A request's fixed delay, in the time it takes to write this many.


@dataclass(slots=True)
class Evidence:
    session: Session
    retries: dict[Request, Request]
    segments: list[Segment]

    def number(self, request: Request) -> int:
        return self.session.requests.index(request) + 1


@dataclass(slots=True)
class Found:
    code: str
    spans: Sequence[Request | ToolCall]
    """What it is about. The case that the message names comes first."""
    message: str
    remedy: str
    ms: int | None
    tokens: int | None

    def row(self) -> Finding:
        return {
            "code": self.code,
            "message": self.message,
            "remedy": self.remedy,
            "ms": self.ms,
            "tokens": self.tokens,
            "line": self.spans[0].line,
        }


def findings(evidence: Evidence, active_ms: int | None, tokens: int | None) -> list[Found]:
    def stake(found: Found) -> float:
        return max((found.ms or 0) / (active_ms or 1), (found.tokens or 0) / (tokens or 1))

    return sorted((found for rule in RULES for found in rule(evidence)), key=stake, reverse=True)


def span_numbers(session: Session, found: list[Found]) -> list[list[SpanRef]]:
    if not found:
        return []
    refs: dict[Span, SpanRef] = {r: ("request", n) for n, r in enumerate(session.requests, 1)}
    refs |= {call: ("call", n) for n, call in enumerate(session.calls, 1)}
    return [[refs[s] for s in dict.fromkeys(finding.spans) if s in refs] for finding in found]


def _and_more(items: int) -> str:
    return f" (+{items - 1} more)" if items > 1 else ""


def _spent(requests: list[Request]) -> tuple[int | None, int | None]:
    tokens = (r.context + (r.usage.output or 0) for r in requests if r.context and r.usage)
    return known_sum(r.duration for r in requests), known_sum(tokens)


def _failures(evidence: Evidence) -> Iterator[Found]:
    failed = [request for request in evidence.session.requests if request.stop == "error"]
    if not failed:
        return
    ms, tokens = _spent(failed)
    waited = sum(backoff(*pair) or 0 for pair in evidence.retries.items())
    worst = max(failed, key=lambda request: request.duration or 0)
    cost = "" if ms is None else f", costing {duration(ms)}"
    cost += f" and {duration(waited)} of backoff" if ms is not None and waited else ""
    remedy = _FAILURE_REMEDIES.get(
        worst.failure, "Read the error on that line; if it recurs, check the provider."
    )
    message = f"{counted(len(failed), 'request')} failed{cost}"
    total = None if ms is None else ms + waited
    yield Found("failed-requests", [worst, *failed], message, remedy, total, tokens)


_FAILURE_REMEDIES: dict[Failure | None, str] = {
    "timeout": "Time out sooner, or check the provider's latency.",
    "rate-limit": "Run fewer sessions at once, or raise the rate limit.",
    "overloaded": "Set a fallback model or provider.",
    "context-overflow": "Compact earlier, or trim large tool results.",
    "quota": "Add credit or raise the quota.",
}


def _empty_stops(evidence: Evidence) -> Iterator[Found]:
    if empty := [r for r in evidence.session.requests if not r.calls and r.is_empty_stop]:
        message = f"request {evidence.number(empty[0])} stopped with no text and no tool call"
        remedy = "Have the agent treat an empty reply as a failure and ask again."
        message += _and_more(len(empty))
        yield Found("empty-stop", empty, message, remedy, *_spent(empty))


def _output_limit(evidence: Evidence) -> Iterator[Found]:
    if cut := [request for request in evidence.session.requests if request.stop == "length"]:
        message = f"request {evidence.number(cut[0])} was cut by the output limit"
        remedy = "Raise the output limit, or ask for the work in smaller pieces."
        message += _and_more(len(cut))
        yield Found("output-limit", cut, message, remedy, *_spent(cut))


def _unfinished_calls(evidence: Evidence) -> Iterator[Found]:
    session = evidence.session
    # A result may be among the lines that could not be read.
    lost_after = max((damage.line or 0 for damage in session.damage), default=0)
    calls = [c for c in session.calls if not c.finished and c.kind != "question"]
    if calls := [call for call in calls if call.line > lost_after]:
        message = f"a call to {calls[0].name} never finished{_and_more(len(calls))}"
        remedy = "Unless it is still running, the agent was killed: give the tool a timeout."
        yield Found("unfinished-call", calls, message, remedy, None, None)


def _bloat(evidence: Evidence) -> Iterator[Found]:
    by_tool: dict[str, list[tuple[int, int, ToolCall]]] = defaultdict(list)
    for segment in evidence.segments:
        peak = (segment.peak and segment.peak.context) or 0
        for call, estimate, first in segment.results:
            tokens = min(estimate, (call.output_chars or 0) // _FEWEST_CHARS_PER_TOKEN)
            sends = len(segment.requests) - first
            if tokens >= max(_BLOAT_TOKENS, _BLOAT_SHARE * peak):
                by_tool[call.name].append((tokens * sends, sends, call))
    for name, results in by_tool.items():
        resent = sum(result[0] for result in results)
        _, sends, call = max(results, key=lambda result: result[0])
        if resent >= _BLOAT_RESENT_TOKENS and sends > 1:
            message = (
                f"{name}: {amount(call.output_chars)} chars sent {sends} times"
                f"{_and_more(len(results))}, ≈{amount(resent)} tokens"
            )
            remedy = "Make this tool return less: filter, page or summarise."
            yield Found(
                "context-bloat", [call, *(r[2] for r in results)], message, remedy, None, resent
            )


def _lost_cache(evidence: Evidence) -> Iterator[Found]:
    losses: dict[bool, list[tuple[int, int, Request]]] = {True: [], False: []}
    for segment in evidence.segments:
        for before, request in pairwise(segment.requests):
            old, new = before.usage, request.usage
            if old and new and new.cache_read * 2 < old.cache_read + old.cache_write:
                lost = old.cache_read + old.cache_write - new.cache_read
                kept = (request.context or 0) >= 0.9 * (before.context or 0)
                if lost >= _CACHE_LOSS_TOKENS and kept and before.model == request.model:
                    pause = request.start - before.end if request.start and before.end else 0
                    losses[pause >= _CACHE_LIFETIME_MS].append((lost, pause, request))
    for expired, found in losses.items():
        if found:
            lost, pause, request = max(found, key=lambda loss: loss[0])
            when = f"after a pause of {duration(pause)}" if expired else "with no long pause"
            message = (
                f"request {evidence.number(request)} lost {amount(lost)} tokens of prompt cache "
                f"{when}{_and_more(len(found))}"
            )
            remedy = (
                "Use a longer cache lifetime, or compact before a long pause."
                if expired
                else "Keep the system prompt, tools and earlier messages unchanged."
            )
            total = sum(loss[0] for loss in found)
            yield Found(
                "lost-cache", [request, *(loss[2] for loss in found)], message, remedy, None, total
            )


def _repeats(evidence: Evidence) -> Iterator[Found]:
    """Finds a call that loops, or that fetches the same large result again.

    Repeating a small check after other work is normal, so that does not count.
    """
    runs: list[list[ToolCall]] = []
    for segment in evidence.segments or [Segment(evidence.session.requests)]:
        seen: dict[tuple[str, int | None, int], tuple[list[ToolCall], int]] = {}
        for call in [call for request in segment.requests for call in request.calls]:
            if call.result_digest is None or call.kind != "tool" or call.polls:
                continue
            key = (call.name, call.args_digest, call.result_digest)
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
        message = f"the same {worst[0].name} call gave the same result {len(worst)} times"
        message += _and_more(len(runs))
        remedy = "Tell the agent to reuse the result, or to change course when nothing changes."
        ms, chars = known_sum(c.duration for c in wasted), sum(c.output_chars or 0 for c in wasted)
        yield Found("repeated-call", [worst[1], *wasted], message, remedy, ms, chars // 4)


def _slow_requests(evidence: Evidence) -> Iterator[Found]:
    timed = [
        (request.duration / (request.usage.output + _FIXED_COST_TOKENS), request)
        for request in evidence.session.requests
        if request.duration and request.usage and request.usage.output is not None
        if request.precision != "upperBound" and request.stop not in ("error", "aborted")
    ]
    if len(timed) < 3:
        return
    usual = sorted([pace for pace, _ in timed])[(len(timed) - 1) // 2]
    slow = [
        (excess, request)
        for pace, request in timed
        if pace > _SLOW_FACTOR * usual
        if (excess := round((request.duration or 0) * (1 - usual / pace))) >= _SLOW_EXCESS_MS
    ]
    if slow:
        excess, request = max(slow, key=lambda item: item[0])
        took, output = request.duration or 0, request.usage and request.usage.output
        message = (
            f"request {evidence.number(request)} took {duration(took)} for {amount(output or 0)} "
            f"output tokens, where ≈{duration(took - excess)} is usual{_and_more(len(slow))}"
        )
        remedy = "Look for a hidden retry, or a queue at the provider."
        yield Found(
            "slow-request",
            [request, *(s[1] for s in slow)],
            message,
            remedy,
            sum(s[0] for s in slow),
            None,
        )


RULES: tuple[Callable[[Evidence], Iterator[Found]], ...] = (
    _failures,
    _empty_stops,
    _output_limit,
    _unfinished_calls,
    _bloat,
    _lost_cache,
    _repeats,
    _slow_requests,
)
