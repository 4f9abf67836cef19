"""The per-request, per-call and per-turn lists of a report."""

from collections.abc import Iterator

from turnclock.analyzer.metrics.breakdown import WallTime, Work, waited_in
from turnclock.analyzer.metrics.intervals import known_sum, roughest, subtract
from turnclock.analyzer.metrics.tools import tool_wall, wall_precision
from turnclock.analyzer.metrics.turns import Turn, backoff, reply_gaps
from turnclock.analyzer.model.report import (
    RequestRow,
    SessionReport,
    Timed,
    ToolEvent,
    TurnRow,
    Wait,
)
from turnclock.analyzer.model.session import Request, Session, Span, ToolCall

_SUMMARY_CHARS = 80


def add_rows(report: SessionReport, session: Session, work: Work) -> None:
    turns, retries, wall = work.turns, work.retries, work.wall
    origin = wall.start or 0
    turn_of = {turn.prompt: number for number, turn in enumerate(turns, 1)}
    request_of = {
        call: n for n, request in enumerate(session.requests, 1) for call in request.calls
    }
    report["requests"] = [
        request_row(request, origin, turn_of[request.prompt], retries.get(request))
        for request in session.requests
        if request.prompt
    ]
    report["toolEvents"] = [call_row(call, origin, request_of.get(call)) for call in session.calls]
    report["turns"] = [_turn(turn, wall, session.lists_every_request) for turn in turns]
    report["turnDurationsMs"] = reply_gaps(turns)
    report["waits"] = sorted(_waits(session, wall), key=lambda wait: wait["startedAtMs"])


def _waits(session: Session, wall: WallTime) -> Iterator[Wait]:
    def row(kind: str, start: int, end: int) -> Wait:
        origin = wall.start or 0
        return {"kind": kind, "startedAtMs": start - origin, "endedAtMs": end - origin}

    yield from (row("user", *wait) for wait in subtract(wall.user, wall.likely_user))
    for wait in wall.likely_user:
        yield {**row("user", *wait), "precision": "inferred"}
    yield from (row("retry", *wait) for wait in wall.retrying)
    yield from (row("background", *wait) for wait in wall.background)
    for hook in session.hooks if wall.duration is not None else ():
        if hook.start is not None and hook.end is not None:
            yield {**row("hook", hook.start, hook.end), "event": hook.event}


def timed(span: Span, origin: int) -> Timed:
    return {
        "startedAtMs": _since(origin, span.start),
        "endedAtMs": _since(origin, span.end),
        "durationMs": span.duration,
        "precision": span.precision,
        "line": span.line,
    }


def model_time(requests: list[Request]) -> int | None:
    return known_sum([request.duration for request in requests])


def _since(origin: int, time: int | None) -> int | None:
    return None if time is None else time - origin


def request_row(request: Request, origin: int, turn: int, retry: Request | None) -> RequestRow:
    usage = request.usage
    return {
        **timed(request, origin),
        "turn": turn,
        "model": request.model,
        "contextTokens": request.context,
        "cacheReadTokens": usage.cache_read if usage else None,
        "cacheWriteTokens": usage.cache_write if usage else None,
        "outputTokens": usage.output if usage else None,
        "stopReason": request.stop,
        "errorMessage": request.error,
        "retried": retry is not None,
        "hasText": request.has_text,
        "emptyStop": request.is_empty_stop,
        "toolCalls": len(request.calls),
        "firstTokenMs": request.first_token_ms,
        "backoffMs": backoff(request, retry) if retry else None,
        "failure": (request.failure or "other") if request.stop == "error" else None,
        "status": request.status if request.stop == "error" else None,
        "costUsd": None,
    }


def call_row(call: ToolCall, origin: int, request: int | None) -> ToolEvent:
    row: ToolEvent = {
        **timed(call, origin),  # type: ignore[typeddict-item]
        "toolUseId": call.id,
        "toolName": call.name,
        "kind": call.kind,
        "request": request,
        "outputChars": call.output_chars,
        "isError": call.is_error,
        "summary": call.argument and _summary(call.argument),
        "command": call.command,
        "errorMessage": call.error,
    }
    if call.bounds and call.bounds != (call.duration, call.duration):
        row["atLeastMs"], row["atMostMs"] = call.bounds
    elif call.may_wait and call.precision == "upperBound":
        row["atLeastMs"], row["atMostMs"] = 0, call.duration or 0
    return row


def _summary(argument: str) -> str:
    text = " ".join(argument[: 4 * _SUMMARY_CHARS].split())
    return text if len(text) <= _SUMMARY_CHARS else text[: _SUMMARY_CHARS - 1] + "…"


def _turn(turn: Turn, wall: WallTime, counts_requests: bool) -> TurnRow:
    origin, duration = wall.start or 0, turn.duration
    return {
        "startedAtMs": _since(origin, turn.start),
        "endedAtMs": None if turn.duration is None else _since(origin, turn.end),
        "durationMs": duration,
        "activeMs": None if duration is None else duration - waited_in(turn, wall.user),
        "modelMs": model_time(turn.requests),
        "toolWallMs": None if turn.duration is None else tool_wall(turn.calls),
        "requests": len(turn.requests) if counts_requests else None,
        "ending": turn.ending,
        "line": turn.prompt.line,
        "prompt": turn.prompt.text,
        "precision": {
            "modelMs": roughest({request.precision for request in turn.requests}),
            "toolWallMs": wall_precision(turn.calls),
        },
    }
