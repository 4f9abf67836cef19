"""The per-request, per-call and per-turn lists of a report."""

from turnclock.analyzer.metrics.breakdown import Work
from turnclock.analyzer.metrics.intervals import known_sum, roughest
from turnclock.analyzer.metrics.tools import tool_wall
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
    report["turns"] = [_turn(turn, origin, session.lists_every_request) for turn in turns]
    report["turnDurationsMs"] = reply_gaps(turns)
    waits: list[Wait] = [
        {"kind": kind, "startedAtMs": start - origin, "endedAtMs": end - origin}
        for kind, intervals in wall.waits.items()
        for start, end in intervals
    ]
    report["waits"] = sorted(waits, key=lambda wait: wait["startedAtMs"])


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
    return {
        **timed(call, origin),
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


def _summary(argument: str) -> str:
    text = " ".join(argument[: 4 * _SUMMARY_CHARS].split())
    return text if len(text) <= _SUMMARY_CHARS else text[: _SUMMARY_CHARS - 1] + "…"


def _turn(turn: Turn, origin: int, counts_requests: bool) -> TurnRow:
    ran = [call for call in turn.calls if call.kind != "question"]
    return {
        "startedAtMs": _since(origin, turn.start),
        "endedAtMs": None if turn.duration is None else _since(origin, turn.end),
        "durationMs": turn.duration,
        "modelMs": model_time(turn.requests),
        "toolWallMs": None if turn.duration is None else tool_wall(turn.calls),
        "requests": len(turn.requests) if counts_requests else None,
        "ending": turn.ending,
        "line": turn.prompt.line,
        "prompt": turn.prompt.text,
        "precision": {
            "modelMs": roughest({request.precision for request in turn.requests}),
            "toolWallMs": "upperBound"
            if any(call.precision == "upperBound" and not call.firm for call in ran)
            else "inferred"
            if roughest({call.precision for call in ran}) != "measured"
            else "measured",
        },
    }
