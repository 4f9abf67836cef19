"""What a log says about itself: token totals, costs and turn clocks."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

Records = list[tuple[int, dict[str, Any]]]
"""Each record of a log, with the number of its line."""


class Clock(NamedTuple):
    line: int
    at_ms: float
    ms: float
    task_line: int | None = None
    """Where Codex's task began. Its clock runs on through approvals and through further prompts."""


@dataclass
class Stated:
    """A figure that the log does not state is None."""

    tokens: float | None = None
    output_tokens: float | None = None
    cost: float | None = None
    clocks: list[Clock] = field(default_factory=list)
    why_lower: str | None = None
    why_higher: str | None = None
    """Known reasons why the log's totals can be lower, or higher, than its own records."""


def stated_in(path: Path, format_name: str, ids: set[str | None]) -> Stated:
    """`ids` are the sessions that are meant, if the file is a database of many."""
    with path.open("rb") as file:
        if format_name == "opencode" and file.read(6) == b"SQLite":
            return _opencode_database(path, ids)
    read = _FORMATS.get(format_name)
    return read(_records(path)) if read else Stated()


def _records(path: Path) -> Records:
    with path.open(encoding="utf-8-sig", errors="replace", newline="\n") as file:
        records = [(number, _parsed(line)) for number, line in enumerate(file, 1)]
    if records and records[0][1] is None:  # It may be one document over many lines.
        records.append((1, _parsed(path.read_text(encoding="utf-8-sig", errors="replace"))))
    return [(number, record) for number, record in records if isinstance(record, dict)]


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _sum(values: Iterator[Any] | list[Any]) -> float | None:
    """Agents write zeros for what they do not know."""
    return sum(value for value in values if isinstance(value, int | float)) or None


def _clock(line: int, record: dict[str, Any], ms: Any) -> list[Clock]:
    try:
        return [Clock(line, datetime.fromisoformat(record["timestamp"]).timestamp() * 1000, +ms)]
    except (KeyError, TypeError, ValueError):
        return []


def _claude(records: Records) -> Stated:
    stated, seen = Stated(), set()
    for line, record in records:
        is_clock = record.get("subtype") == "turn_duration" and not record.get("isSidechain")
        if is_clock and (key := (record.get("uuid"), record.get("timestamp"))) not in seen:
            seen.add(key)
            stated.clocks += _clock(line, record, record.get("durationMs"))
        elif record.get("type") == "cost-state" and not record.get("hasUnknownModelCost"):
            stated.cost = _sum([record.get("totalCostUSD")])
            stated.why_lower = "Claude Code's total starts anew after it was killed"
        elif record.get("type") == "assistant":
            stated.cost = None  # That total was not the last word.
    if stated.cost is None:  # 1.0 states the cost of each reply.
        costs = {_at(record, "message", "id"): record.get("costUSD") for _, record in records}
        stated.cost = _sum(list(costs.values()))
    return stated


def _claude_stream(records: Records) -> Stated:
    results = [record for _, record in records if record.get("type") == "result"]
    kinds = ("input", "output", "cache_read_input", "cache_creation_input")
    tokens = _sum(_at(result, "usage", f"{kind}_tokens") for result in results for kind in kinds)
    # With several results, some versions add each cost to the one before.
    return Stated(
        tokens, cost=_sum([results[0].get("total_cost_usd")]) if len(results) == 1 else None
    )


def _codex(records: Records) -> Stated:
    """The running total starts anew in a resumed process, and a fork inherits its parent's."""
    stated, tokens, previous = Stated(), 0.0, None
    task_line, ids = 0, set()
    for line, record in records:
        payload = record.get("payload")
        total, last = (
            _sum(_at(payload, "info", key, kind) for kind in ("input_tokens", "output_tokens"))
            for key in ("total_token_usage", "last_token_usage")
        )
        if total is not None:
            starts_anew = previous is None or total < previous or total == last != previous
            tokens += (last or 0) if starts_anew else total - (previous or 0)
            previous = total
        elif record.get("type") == "session_meta":
            previous = None if _at(payload, "id") not in ids else previous
            ids.add(_at(payload, "id"))
        elif _at(payload, "type") == "task_started":
            task_line = line
        elif _at(payload, "type") in ("task_complete", "turn_aborted"):
            clocks = _clock(line, record, _at(payload, "duration_ms"))
            stated.clocks += [clock._replace(task_line=task_line) for clock in clocks]
        elif record.get("type") in ("compacted", "token_usage_record"):
            stated.why_lower = "Codex's running total misses compactions, and replies before a kill"
    stated.tokens = tokens or None
    return stated


def _copilot(records: Records) -> Stated:
    """A shutdown restates the session, or covers one process. Its count of requests tells which."""
    sessions: dict[Any, Records] = defaultdict(list)
    session_id = None
    for line, record in records:
        if record.get("type") == "session.start":
            session_id = _at(record, "data", "sessionId")
        sessions[session_id].append((line, record))
    parts = [_copilot_session({r.get("id"): r for _, r in own}) for own in sessions.values()]
    is_compacted = any(record.get("type") == "session.compaction_start" for _, record in records)
    is_whole = all(tokens is not None for tokens, _ in parts)
    return Stated(
        _sum(tokens for tokens, _ in parts) if is_whole else None,
        _sum(output for _, output in parts),
        why_lower="Copilot CLI's sums leave out compactions" if is_compacted else None,
    )


def _copilot_session(events: dict[Any, dict[str, Any]]) -> tuple[float | None, float | None]:
    tokens, since_shutdown, outputs = 0.0, 0, []
    for event in events.values():
        if event.get("type") == "assistant.message":
            since_shutdown += 1
            outputs.append(_at(event, "data", "outputTokens"))
        elif event.get("type") == "session.shutdown":
            models = (_at(event, "data", "modelMetrics") or {}).values()
            counted = _sum(_at(model, "requests", "count") for model in models) or 0
            own = _sum(
                _at(m, "usage", key) for m in models for key in ("inputTokens", "outputTokens")
            )
            tokens = (own or 0) + (0 if counted > since_shutdown else tokens)
            since_shutdown = 0
    return None if since_shutdown else tokens, _sum(outputs)


def _pi(records: Records) -> Stated:
    entries = {(r.get("id") or line, r.get("timestamp")): r for line, r in records}.values()
    usages = [_at(entry, "message", "usage") or entry.get("usage") for entry in entries]
    return Stated(
        _sum(_at(usage, "totalTokens") for usage in usages),
        cost=_sum(_at(usage, "cost", "total") for usage in usages),
    )


def _gemini(records: Records) -> Stated:
    """A reply is written several times under one id."""
    lists = (_at(r, "messages") or _at(r, "$set", "messages") or [r] for _, r in records)
    replies = [message for messages in lists for message in messages if _at(message, "tokens")]
    return Stated(_sum(list({m.get("id"): _at(m, "tokens", "total") for m in replies}.values())))


def _qwen(records: Records) -> Stated:
    events = (_at(record, "systemPayload", "uiEvent") for _, record in records)
    return Stated(_sum(_at(event, "total_token_count") for event in events))


def _opencode(parts: list[Any]) -> Stated:
    steps = [part for part in parts if _at(part, "type") == "step-finish"]
    return Stated(
        _sum(_at(step, "tokens", "total") for step in steps),
        cost=_sum(step.get("cost") for step in steps),
    )


def _opencode_export(records: Records) -> Stated:
    messages = (message for _, export in records for message in export.get("messages") or ())
    return _opencode([part for message in messages for part in _at(message, "parts") or ()])


def _opencode_database(path: Path, ids: set[str | None]) -> Stated:
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
        query = "SELECT data FROM part WHERE session_id = ?"
        return _opencode([_parsed(row[0]) for own in ids for row in database.execute(query, [own])])


def _atif(records: Records) -> Stated:
    totals = [record.get("final_metrics") for _, record in records]
    kinds = ("total_prompt_tokens", "total_completion_tokens")
    return Stated(
        _sum(_at(total, kind) for total in totals for kind in kinds),
        cost=_sum(_at(total, "total_cost_usd") for total in totals),
        why_higher="the trajectory's total covers steps that are in other files",
    )


_FORMATS: dict[str, Callable[[Records], Stated]] = {
    "claude-code": _claude,
    "claude-code-stream": _claude_stream,
    "codex": _codex,
    "copilot": _copilot,
    "pi": _pi,
    "gemini": _gemini,
    "qwen-code": _qwen,
    "opencode": _opencode_export,
    "atif": _atif,
}
