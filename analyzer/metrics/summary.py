"""A session's record. Every command's figures come from here."""

from collections import defaultdict

from msgspec import msgpack

from turnclock.analyzer.metrics import context
from turnclock.analyzer.metrics.billing import billing_of, usages_of
from turnclock.analyzer.metrics.blind_spots import blind_spots
from turnclock.analyzer.metrics.bounds import bounds_of
from turnclock.analyzer.metrics.breakdown import Work
from turnclock.analyzer.metrics.findings import findings, limit_to_critical_path
from turnclock.analyzer.metrics.findings.evidence import Evidence
from turnclock.analyzer.metrics.findings.results import LARGE_RESULT_CHARS
from turnclock.analyzer.metrics.intervals import known_max, known_sum
from turnclock.analyzer.metrics.model_time import Split, split, with_models
from turnclock.analyzer.metrics.rows import (
    call_columns,
    request_columns,
    timed_columns,
    turn_columns,
    wait_columns,
)
from turnclock.analyzer.metrics.spend import spent_tokens
from turnclock.analyzer.metrics.text import start_of, title_of
from turnclock.analyzer.metrics.tools import per_command, per_tool, special_kinds, tool_wall
from turnclock.analyzer.metrics.totals import combine
from turnclock.analyzer.metrics.turns import reply_gaps
from turnclock.analyzer.metrics.unseen import Yardstick
from turnclock.analyzer.model.clock import iso_time
from turnclock.analyzer.model.codes import NO_REQUESTS
from turnclock.analyzer.model.record import Record
from turnclock.analyzer.model.report import (
    SCHEMA_VERSION,
    HookTotals,
    Identity,
    Speed,
    Timing,
    UsageTotals,
    WarningRow,
    WithSubagents,
    blank_question,
)
from turnclock.analyzer.model.session import Damage, Hook, Request, Session, Usage
from turnclock.analyzer.model.table import Rows, packed
from turnclock.analyzer.sources.arguments import argument_of

_SUBSTANTIAL_TOKENS = 20
_LOST_LINES = ("unreadable-line", "invalid-record", "line-too-long")


def record_of(session: Session, is_subagent: bool) -> Record:
    work = Work.of(session)
    turns, wall, origin = work.turns, work.wall, work.wall.start or 0
    timing, usage = timing_of(session, work), _usage(usages_of(session))
    subagents = [record_of(subagent, is_subagent=True) for subagent in session.subagents]
    if subagents:
        limit_to_critical_path(session, subagents)
        _name_subagents(session, subagents)
    requests = request_columns(session.requests, work, origin)
    model = _model_time(session, Rows.from_columns(requests))
    segments = context.segments_of(session, LARGE_RESULT_CHARS)
    yardstick = Yardstick(session, wall)
    evidence = Evidence(session, work, segments, model, is_subagent)
    return {
        "schemaVersion": SCHEMA_VERSION,
        "session": _identity(session, work),
        "timing": timing,
        "breakdown": wall.buckets,
        "modelTime": model.time,
        "modelTimeBasis": model.basis,
        "commands": per_command(session.calls),
        "hooks": _per_event(session.hooks),
        "toolKinds": special_kinds(session.calls),
        "usage": usage,
        "withSubagents": _with_subagents(timing, usage, subagents),
        "bounds": bounds_of(session, timing, wall),
        "extremes": {
            "requestMs": known_max(requests["durationMs"]),
            "turnMs": known_max([turn.duration for turn in turns]),
            "toolOutputChars": known_max([c.output_chars for c in session.calls] or [0]),
        },
        "speed": _speed(session.requests),
        "contextSources": [context.describe(segment) for segment in segments],
        "copiedRequests": session.copied_requests,
        "compactions": list(Rows.from_columns(timed_columns(session.compactions, origin))),
        "questions": [blank_question(len(q.options), q.answer) for q in session.questions],
        "blindSpots": blind_spots(turns, yardstick, is_top=not is_subagent),
        "warnings": _warnings(session, yardstick),
        "requests": packed(requests),
        "toolEvents": packed(call_columns(session.calls, session.requests, origin)),
        "turns": packed(turn_columns(session, work)),
        "waits": packed(wait_columns(session, wall)),
        "turnDurationsMs": msgpack.encode(reply_gaps(turns)),
        "billing": billing_of(session),
        "spentTokens": spent_tokens(session, segments),
        "findings": findings(evidence),
        "subagents": subagents,
    }


def _identity(session: Session, work: Work) -> Identity:
    last = work.turns[-1] if work.turns else None
    return {
        "id": session.id,
        "path": session.path,
        "format": session.format,
        "agentVersion": session.agent_version,
        "cwd": session.cwd,
        "models": list({r.model: None for r in session.requests if r.model}),
        "startedAt": None if work.wall.start is None else iso_time(work.wall.start),
        "ending": last.ending if last else None,
        "answered": last is not None and last.answered,
        "origin": session.origin,
        "telemetry": session.has_telemetry,
        "title": title_of(session),
        "replayed": session.is_replayed,
        "terminalReason": start_of(session.stopped_by),
        "archived": False,
    }


def _model_time(session: Session, requests: Rows) -> Split:
    model = split(with_models(requests) if session.lists_every_request else Rows.of([]))
    usages = [session.requests[index].usage for index in model.indexes]
    model.basis["reasoningTokens"] = known_sum([usage.reasoning for usage in usages if usage])
    return model


def _name_subagents(session: Session, subagents: list[Record]) -> None:
    """A subagent goes by the description that it was launched with."""
    launches = {call.agent_id: argument_of(call) for call in session.calls if call.agent_id}
    for identity in (record["session"] for record in subagents):
        if description := launches.get(identity["id"] or ""):
            identity["title"] = start_of(description)


def timing_of(session: Session, work: Work) -> Timing:
    requests, wall, user_ms = session.requests, work.wall, work.wall.buckets["userMs"]
    stops = [request.stop for request in requests]
    silent = [request for request in requests if not request.has_text and not request.calls]
    empty = len([request for request in silent if request.is_empty_stop])
    unsure = any(r.has_text is None and r.stop == "stop" and not r.lost_part for r in silent)
    return {
        "wallMs": wall.duration,
        "activeMs": None if wall.duration is None else wall.duration - (user_ms or 0),
        "modelMs": known_sum([request.duration for request in requests]),
        "toolWallMs": None if wall.duration is None else tool_wall(session.calls),
        "requests": len(requests) if session.lists_every_request else None,
        "failedRequests": stops.count("error"),
        "retriedRequests": len(work.retries),
        "abortedRequests": stops.count("aborted"),
        "emptyStops": None if unsure and not empty else empty,
        "peakContextTokens": known_max([request.context for request in requests]),
        "tools": per_tool(session.calls),
    }


def _usage(usages: list[Usage]) -> UsageTotals:
    inputs = [usage for usage in usages if usage.has_input]
    uncached = known_sum([usage.input for usage in inputs])
    output = known_sum([usage.output for usage in usages])
    read = known_sum([usage.cache_read for usage in inputs])
    written = known_sum([usage.cache_write for usage in inputs])
    return {
        "inputTokens": uncached,
        "outputTokens": output,
        "cacheReadTokens": read,
        "cacheWriteTokens": written,
        "totalTokens": known_sum((uncached, output, read, written)),
        "costUsd": None,
    }


def _with_subagents(timing: Timing, usage: UsageTotals, subagents: list[Record]) -> WithSubagents:
    own: WithSubagents = {
        "requests": timing["requests"],
        "failedRequests": timing["failedRequests"],
        "retriedRequests": timing["retriedRequests"],
        "emptyStops": timing["emptyStops"],
        "toolCalls": sum([tool["calls"] for tool in timing["tools"].values()]),
        "toolErrors": sum([tool["errors"] for tool in timing["tools"].values()]),
        "peakContextTokens": timing["peakContextTokens"],
        "totalTokens": usage["totalTokens"],
        "costUsd": None,
    }
    return combine([own, *(subagent["withSubagents"] for subagent in subagents)])


def _per_event(hooks: list[Hook]) -> dict[str, HookTotals]:
    """Slowest total first."""
    durations: dict[str, list[int | None]] = defaultdict(list)
    for hook in hooks:
        durations[hook.event].append(hook.duration)
    totals: dict[str, HookTotals] = {
        event: {"calls": len(own), "totalMs": known_sum(own), "maxMs": known_max(own)}
        for event, own in durations.items()
    }
    return dict(sorted(totals.items(), key=lambda item: (-(item[1]["totalMs"] or 0), item[0])))


def _speed(requests: list[Request]) -> Speed:
    """It takes first-token times, without which waiting would count as writing."""
    streamed = [request for request in requests if request.first_token_ms is not None]
    writing = [
        (request.usage.output, request.duration - (request.first_token_ms or 0))
        for request in streamed
        if request.usage and request.usage.output and request.duration
    ]
    writing_ms = sum(ms for _, ms in writing)
    firsts = [request.first_token_ms or 0 for request in streamed]
    rate = sum(tokens for tokens, _ in writing) * 1000 / writing_ms if writing_ms > 0 else None
    return {
        "medianFirstTokenMs": sorted(firsts)[(len(firsts) - 1) // 2] if firsts else None,
        "outputTokensPerSecond": None if rate is None else round(rate, 1),
    }


def _lacks_content(replies: list[Request]) -> bool:
    """One empty reply is a failure. Several that were all paid for are more likely misread."""
    if any(reply.has_text or reply.calls for reply in replies):
        return False
    paid = [
        reply
        for reply in replies
        if reply.usage and (reply.usage.output or 0) >= _SUBSTANTIAL_TOKENS
    ]
    return len(paid) >= 2 or any(reply.has_text is None for reply in replies)


def _warning(damage: Damage, yardstick: Yardstick) -> WarningRow:
    row: WarningRow = {"code": damage.code, "line": damage.line, "message": damage.message}
    held = yardstick.line(damage.line) if damage.code in _LOST_LINES else None
    if at_most := damage.at_most or held:
        row["atMost"] = at_most
    return row


def _warnings(session: Session, yardstick: Yardstick) -> list[WarningRow]:
    warnings = [_warning(damage, yardstick) for damage in session.damage]
    replies = [r for r in session.requests if r.stop in ("stop", "toolUse") and not r.lost_part]
    if not session.has_telemetry and _lacks_content(replies) and not session.content_is_optional:
        message = "no reply has text or a tool call in the usual place; has the format changed?"
        warnings.append({"code": "no-content", "line": None, "message": message})
    if not session.requests and session.lists_every_request:
        copied = " apart from copied history" if session.copied_requests else ""
        message = f"no request was recognised in this log{copied}"
        warnings.append({"code": NO_REQUESTS, "line": None, "message": message})
    return warnings
