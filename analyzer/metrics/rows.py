"""The lists of requests, calls, turns and waits, as columns and without their text."""

from collections.abc import Iterable, Mapping, Sequence

from turnclock.analyzer.metrics.breakdown import WallTime, Work, waited_in
from turnclock.analyzer.metrics.intervals import known_sum, roughest, subtract
from turnclock.analyzer.metrics.tools import call_bounds, tool_wall, wall_precision
from turnclock.analyzer.metrics.turns import backoff
from turnclock.analyzer.model.session import Action, Interval, Request, Session, Span, ToolCall
from turnclock.analyzer.model.table import Columns


def timed_columns(spans: Sequence[Span], origin: int) -> Columns:
    return {
        "startedAtMs": [None if span.start is None else span.start - origin for span in spans],
        "endedAtMs": [None if span.end is None else span.end - origin for span in spans],
        "durationMs": [span.duration for span in spans],
        "precision": [span.precision for span in spans],
        "line": [span.line for span in spans],
    }


def request_columns(requests: Sequence[Request], work: Work, origin: int) -> Columns:
    turns = {turn.prompt: number for number, turn in enumerate(work.turns, 1)}
    backoffs = {failed: backoff(failed, retry) for failed, retry in work.retries.items()}
    usages = [request.usage for request in requests]
    return {
        **timed_columns(requests, origin),
        "turn": [turns[r.prompt] for r in requests if r.prompt],
        "model": [r.model for r in requests],
        "contextTokens": [r.context for r in requests],
        "cacheReadTokens": [usage and usage.cache_read for usage in usages],
        "cacheWriteTokens": [usage and usage.cache_write for usage in usages],
        "outputTokens": [usage and usage.output for usage in usages],
        "stopReason": [r.stop for r in requests],
        "retried": [r in backoffs for r in requests],
        "hasText": [r.has_text for r in requests],
        "emptyStop": [not r.calls and r.is_empty_stop for r in requests],
        "toolCalls": [len(r.calls) for r in requests],
        "firstTokenMs": [r.first_token_ms for r in requests],
        "backoffMs": list(map(backoffs.get, requests)),
        "failure": [(r.failure or "other") if r.stop == "error" else None for r in requests],
        "status": [r.status if r.stop == "error" else None for r in requests],
        "costUsd": [usage and usage.cost for usage in usages],
    }


def call_columns(calls: Sequence[ToolCall], requests: Iterable[Request], origin: int) -> Columns:
    makers = {call: number for number, request in enumerate(requests, 1) for call in request.calls}
    bounds = [call_bounds(call) if call.bounds or call.may_wait else None for call in calls]
    return {
        **timed_columns(calls, origin),
        "toolUseId": [call.id for call in calls],
        "toolName": [call.name for call in calls],
        "kind": [call.kind for call in calls],
        "request": list(map(makers.get, calls)),
        "outputChars": [call.output_chars for call in calls],
        "isError": [call.is_error for call in calls],
        "command": [call.command for call in calls],
        "alsoRan": [list(call.also_ran) or None for call in calls],
        "atLeastMs": [pair and pair[0] for pair in bounds],
        "atMostMs": [pair and pair[1] for pair in bounds],
        "action": list(map(_action, calls)),
    }


def _action(call: ToolCall) -> Action | None:
    if call.is_shell:
        return "shell"
    return "edit" if call.edits else "read" if call.reads_only else None


def turn_columns(session: Session, work: Work) -> Columns:
    turns, origin = work.turns, work.wall.start or 0
    timed = [(turn, turn.duration) for turn in turns]
    return {
        "startedAtMs": [None if turn.start is None else turn.start - origin for turn in turns],
        "endedAtMs": [None if ms is None else (turn.end or 0) - origin for turn, ms in timed],
        "durationMs": [ms for _, ms in timed],
        "activeMs": [ms and ms - waited_in(turn, work.wall.user) for turn, ms in timed],
        "modelMs": [known_sum([r.duration for r in turn.requests]) for turn in turns],
        "toolWallMs": [None if ms is None else tool_wall(turn.calls) for turn, ms in timed],
        "requests": [len(turn.requests) if session.lists_every_request else None for turn in turns],
        "ending": [turn.ending for turn in turns],
        "line": [turn.prompt.line for turn in turns],
        "precision": [
            {
                "modelMs": roughest({request.precision for request in turn.requests}),
                "toolWallMs": wall_precision(turn.calls),
            }
            for turn in turns
        ],
    }


def wait_columns(session: Session, wall: WallTime) -> Columns:
    origin = wall.start or 0

    def rows(kind: str, waits: list[Interval], **more: str | int) -> list[Mapping[str, str | int]]:
        return [
            {"kind": kind, "startedAtMs": start - origin, "endedAtMs": end - origin, **more}
            for start, end in waits
        ]

    waits = rows("user", subtract(wall.user, wall.likely_user))
    waits += rows("user", wall.likely_user, precision="inferred")
    waits += rows("retry", wall.retrying) + rows("background", wall.background)
    for hook in session.hooks if wall.duration is not None else ():
        if hook.start is not None and hook.end is not None:
            waits += rows("hook", [(hook.start, hook.end)], event=hook.event, line=hook.line)
    waits.sort(key=lambda wait: wait["startedAtMs"])
    names = ("kind", "startedAtMs", "endedAtMs", "precision", "event", "line")
    return {name: [wait.get(name) for wait in waits] for name in names}
