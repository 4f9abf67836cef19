"""Findings: what to change, and what that would have saved.

A finding has two functions, which `_RULES` lists under its code. One finds its facts in a session,
for the record. The other words them, for the report. Messages hold no conversation text, because
they are posted in public.
"""

from collections.abc import Callable, Iterator

from turnclock.analyzer.metrics.findings import calls, failures, replies, tokens
from turnclock.analyzer.metrics.findings.evidence import Evidence, Found, Words
from turnclock.analyzer.metrics.intervals import intervals_of, length, subtract, union
from turnclock.analyzer.model.record import FindingFacts, Record
from turnclock.analyzer.model.report import Finding, SessionReport, ended_at, started_at, threads
from turnclock.analyzer.model.session import Request, Session, Settings

_RULES: dict[str, tuple[Callable[[Evidence], Iterator[Found]], Callable[..., Words]]] = {
    "failed-requests": (failures.failed_requests, failures.word_failed_requests),
    "empty-stop": (failures.empty_stops, failures.word_empty_stops),
    "output-limit": (failures.output_limit, failures.word_output_limit),
    "unfinished-call": (failures.unfinished_calls, failures.word_unfinished_calls),
    "context-bloat": (tokens.bloat, tokens.word_bloat),
    "lost-cache": (tokens.lost_cache, tokens.word_lost_cache),
    "repeated-call": (calls.repeats, calls.word_repeats),
    "round-trips": (calls.round_trips, calls.word_round_trips),
    "slow-command": (calls.slow_commands, calls.word_slow_commands),
    "permission-wait": (calls.permission_waits, calls.word_permission_waits),
    "slow-request": (replies.slow_requests, replies.word_slow_requests),
    "heavy-reasoning": (replies.heavy_reasoning, replies.word_heavy_reasoning),
}


def findings(evidence: Evidence) -> list[FindingFacts]:
    return [
        _facts(code, found, evidence.session)
        for code, (find, _) in _RULES.items()
        for found in find(evidence)
    ]


def worded(facts: FindingFacts, settings: Settings, saves_usd: float | None) -> Finding:
    _, word = _RULES[facts["code"]]
    message, remedy = word(facts, settings, **facts["details"])
    return {
        "code": facts["code"],
        "message": message,
        "remedy": remedy,
        "ms": facts["ms"],
        "tokens": facts["tokens"],
        "line": facts["line"],
        "request": facts["request"],
        "call": facts["call"],
        "savesMs": facts["savesMs"],
        "savesUsd": saves_usd,
    }


def _facts(code: str, found: Found, session: Session) -> FindingFacts:
    case = found.case
    return {
        "code": code,
        "ms": found.ms,
        "tokens": found.tokens,
        "line": case.line,
        "request": session.requests.index(case) + 1 if isinstance(case, Request) else None,
        "call": session.calls.index(case) + 1 if case in session.calls else None,
        "savesMs": found.saves_ms,
        "details": found.details,
        "savedTokens": found.saves.by_model,
    }


def limit_to_critical_path(parent: Session, subagents: list[Record]) -> None:
    """A faster subagent saves only the time in which its parent waited for nothing else."""
    spans = [(started_at(record) or 0, ended_at(record)) for record in subagents]
    own = intervals_of([*parent.requests, *(c for c in parent.calls if c.kind != "subagent")])
    for index, record in enumerate(subagents):
        timed = [f for thread in threads(record) for f in thread["findings"] if f["savesMs"]]
        busy = union(own + spans[:index] + spans[index + 1 :]) if timed else []
        _, end = spans[index]
        for finding in timed:
            finding["savesMs"] = length(subtract([(end - (finding["savesMs"] or 0), end)], busy))


def share_saved(finding: Finding, session: SessionReport) -> float:
    """The larger of a finding's shares in the session's time and money.

    Tokens stand in for money where that is unknown.
    """
    totals, ms = session["withSubagents"], finding["savesMs"] or 0
    of_time = ms / max(1, ms, session["timing"]["activeMs"] or 0)
    if totals["costUsd"]:
        return max(of_time, (finding["savesUsd"] or 0) / totals["costUsd"])
    return max(of_time, (finding["tokens"] or 0) / (totals["totalTokens"] or 1))
