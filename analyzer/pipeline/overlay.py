"""Laying a thread's telemetry over its log, so that a fact which both hold counts once.

The log gives the conversation. Telemetry gives exact times, and the attempts that the log left out.
"""

from bisect import bisect_left, bisect_right
from collections import deque

from msgspec.structs import replace

from turnclock.analyzer.metrics.billing import side_usages
from turnclock.analyzer.model.session import Request, Session, ToolCall, Usage
from turnclock.analyzer.readers.observing import place_in_turns, time_of

# The two sources stamp the end of one attempt within tens of ms, and a retry takes longer than
# this.
_SAME_END_MS = 250


def overlay(log: Session, seen: Session) -> bool:
    """Changes `log`, but none of its spans. Returns whether each of its requests was seen whole."""
    _add_prompts(log, seen)
    calls = _overlay_calls(log, seen)
    attempts = [a for a in seen.requests if not _is_summary(a, log)]
    pairs = _pair(log.requests, attempts)
    is_covered = all(
        request.copied or _is_whole(request, pairs.get(request)) for request in log.requests
    )
    logged = [_combined(request, pairs.get(request)) for request in log.requests]
    paired = set(pairs.values())
    added = [replace(attempt, key=None) for attempt in attempts if attempt not in paired]
    place_in_turns(log, added)
    log.requests = _interleaved(logged, added)
    for request in log.requests:
        request.calls = [calls[call] for call in request.calls if call in calls]
    log.approvals += seen.approvals
    known = {_tokens(usage) for usage in side_usages(log)}
    log.side_usages += [usage for usage in seen.side_usages if _tokens(usage) not in known]
    _overlay_compactions(log, seen)
    return is_covered


def _is_whole(request: Request, attempt: Request | None) -> bool:
    """An interrupted attempt has no end in any agent's telemetry."""
    return attempt is not None and (attempt.duration is not None or request.stop == "aborted")


def _last_line(log: Session) -> int:
    return max([1, *(prompt.line for prompt in log.prompts), *(r.line for r in log.requests)])


def _add_prompts(log: Session, seen: Session) -> None:
    """Adds the turns that came after the log's end, as when a copy was taken in mid-session."""
    end = max([log.last_at or 0, *(span.end or 0 for span in (*log.requests, *log.calls))])
    line = _last_line(log)
    log.prompts += [
        replace(p, line=line) for p in seen.prompts if not p.command and (p.at or 0) > end
    ]


def _overlay_calls(log: Session, seen: Session) -> dict[ToolCall, ToolCall]:
    """Returns the merged call for each call of the log, and for each that only telemetry has."""
    runs = {run.id: run for run in seen.calls if run.id}
    merged = {call: _timed(call, runs.pop(call.id or "", None)) for call in log.calls}
    # Within the log's time, a call that it lacks is a step inside another call.
    end = max([log.last_at or 0, *(call.end or 0 for call in log.calls)])
    line = _last_line(log)
    later = {run: replace(run, line=line) for run in runs.values() if time_of(run) > end}
    place_in_turns(log, later.values())
    merged |= later
    log.calls = list(merged.values())
    log.questions = [
        replace(question, call=merged.get(question.call, question.call))
        for question in log.questions
    ]
    return merged


def _timed(call: ToolCall, run: ToolCall | None) -> ToolCall:
    if (
        run is None
        or run.precision != "measured"
        or call.precision == "measured"
        or call.kind == "question"
    ):
        return call
    timed = replace(call, finished=True, is_error=call.is_error if call.finished else run.is_error)
    timed.place(run.start, run.end, "measured")
    timed.may_wait = False
    return timed


def _is_summary(attempt: Request, log: Session) -> bool:
    """Some agents' telemetry shows a compaction like any other request, and only the log tells."""
    middle = (time_of(attempt) + (attempt.end or time_of(attempt))) // 2
    return any(c.start and c.end and c.start < middle < c.end for c in log.compactions)


def _pair(requests: list[Request], attempts: list[Request]) -> dict[Request, Request]:
    """Each logged request and its attempt: by id, then by their ends, then by overlap."""
    by_id = {attempt.response_id: attempt for attempt in attempts if attempt.response_id}
    pairs = {r: by_id.pop(r.response_id) for r in requests if r.response_id in by_id}
    free = set(attempts).difference(pairs.values())
    for choose in (_by_end, _by_overlap):
        for index, request in enumerate(requests):
            if request not in pairs and not request.copied:
                # A request without times is a failure that the log proves only by its retry.
                timed = next((r for r in requests[index : index + 2] if time_of(r)), request)
                near = [a for a in _during(timed, attempts) if a in free]
                if attempt := choose(request, near):
                    pairs[request] = attempt
                    free.remove(attempt)
    return pairs


def _during(request: Request, attempts: list[Request]) -> list[Request]:
    """The attempts that overlap the request.

    Where one of the two lacks an end, a near miss counts.
    """
    start, end = time_of(request), request.end or time_of(request)
    first = max(0, bisect_left(attempts, start, key=time_of) - 1)
    near = attempts[first : bisect_right(attempts, end + _SAME_END_MS, key=time_of)]
    return [
        attempt
        for attempt in near
        if (attempt.end or time_of(attempt)) >= start
        if time_of(attempt) <= end or attempt.start is None or request.end is None
    ]


def _by_end(request: Request, near: list[Request]) -> Request | None:
    def distance(attempt: Request) -> int:
        return abs((attempt.end or 0) - (request.end or 0))

    is_reply = request.stop in ("stop", "toolUse", "length") and request.usage is not None
    fitting = (
        a
        for a in near
        if a.end and distance(a) <= _SAME_END_MS and not (is_reply and a.stop == "error")
    )
    return min(fitting, key=distance, default=None)


def _by_overlap(request: Request, near: list[Request]) -> Request | None:
    """The log folds hidden attempts into the next request, so the last that fits is its own."""

    def fits(attempt: Request) -> bool:
        if request.context and attempt.context and request.context != attempt.context:
            return False
        if request.key and attempt.is_empty_stop and not request.is_empty_stop:
            return False
        is_open = {request.stop, attempt.stop} & {None, "aborted"}
        return bool(is_open) or (request.stop == "error") == (attempt.stop == "error")

    return next(filter(fits, reversed(near)), None)


def _combined(request: Request, attempt: Request | None) -> Request:
    both = replace(request)
    if attempt is None:
        return both
    both.logged_end, both.model = request.end, request.model or attempt.model
    if attempt.precision == "measured":
        both.place(attempt.start, attempt.end, "measured")
    elif request.end is None:
        both.place(attempt.start, attempt.end, attempt.precision)
    elif attempt.start is not None and (attempt.end is None or attempt.precision == "inferred"):
        both.place(attempt.start, request.end, "inferred")
    if attempt.first_token_ms is not None:
        both.first_token_ms = attempt.first_token_ms
    if attempt.usage and (request.usage is None or request.usage.output is None):
        both.use(attempt.usage)
    elif attempt.usage and request.usage and request.usage.cost is None:
        both.usage = replace(request.usage, cost=attempt.usage.cost)
    is_guess = request.stop is None or (request.precision == "upperBound" and not request.key)
    if (
        attempt.stop
        and request.stop != "aborted"
        and (is_guess or attempt.stop in ("length", "error"))
    ):
        both.stop = "toolUse" if attempt.stop == "stop" and request.calls else attempt.stop
    if attempt.stop == "error" and (attempt.failure != "other" or request.failure is None):
        both.failure, both.error = attempt.failure, attempt.error or request.error
    both.status = attempt.status or request.status
    return both


def _interleaved(logged: list[Request], added: list[Request]) -> list[Request]:
    """An attempt that the log lacks points at the line of the request after it."""
    requests, waiting = [], deque(added)
    for request in logged:
        while waiting and time_of(waiting[0]) < time_of(request):
            waiting[0].line = request.line
            if waiting[0].prompt is request.prompt and request.after_compaction:
                waiting[0].after_compaction, request.after_compaction = True, False
            requests.append(waiting.popleft())
        requests.append(request)
    for attempt in waiting:
        attempt.line = max(
            attempt.prompt.line if attempt.prompt else 1, logged[-1].line if logged else 1
        )
    return [*requests, *waiting]


def _overlay_compactions(log: Session, seen: Session) -> None:
    """One compaction may take several requests. Its usage is the first's, and the rest is extra."""
    known = {_tokens(compaction.usage) for compaction in log.compactions}
    for summary in seen.compactions:
        if summary.usage is None or _tokens(summary.usage) in known:
            continue
        index = bisect_left(log.compactions, time_of(summary), key=lambda c: c.end or 0)
        if index < len(log.compactions) and log.compactions[index].usage is None:
            own = log.compactions[index] = replace(log.compactions[index], usage=summary.usage)
            if own.start is None:
                own.place(summary.start, own.end, "inferred")
        else:
            log.side_usages.append(summary.usage)


def _tokens(usage: Usage | None) -> object:
    """The same in both sources for one request."""
    return usage and (usage.input, usage.output, usage.cache_read)
