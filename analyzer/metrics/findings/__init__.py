"""Findings: what to change, and what that would have saved.

A finding has two functions, which `_RULES` lists under its code. One finds its facts in a thread,
for the record. The other words what a session or a whole history adds up to, and returns None if
the agent offers no remedy. Messages hold no conversation text, because they are posted in public.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from turnclock.analyzer.metrics.findings import (
    approvals,
    cache,
    calls,
    failures,
    replies,
    results,
    sizes,
    slower,
)
from turnclock.analyzer.metrics.findings.evidence import Evidence, Found
from turnclock.analyzer.metrics.findings.pool import Case, Pool, Stake, Words, pools
from turnclock.analyzer.metrics.intervals import intervals_of, length, subtract, union
from turnclock.analyzer.model.record import FindingFacts, Record
from turnclock.analyzer.model.report import (
    Change,
    Place,
    Report,
    SessionReport,
    ended_at,
    place_of,
    started_at,
    threads,
)
from turnclock.analyzer.model.session import Request, Session, ToolCall
from turnclock.analyzer.model.settings import Settings


class _Rule(NamedTuple):
    find: Callable[[Evidence], Iterator[Found]] | None
    """None if only a history can show it."""
    word: Callable[[Pool, Settings], Words | None]
    is_failure: bool = False
    """It spoils a run, so it is listed if it is common, even if the remedy saves nothing."""


FAILED_REQUESTS, EMPTY_STOP, UNFINISHED_CALL = "failed-requests", "empty-stop", "unfinished-call"
_COMMON_SHARE = 0.1
_RULES = {
    FAILED_REQUESTS: _Rule(failures.failed_requests, failures.word_failed_requests, True),
    EMPTY_STOP: _Rule(failures.empty_stops, failures.word_empty_stops, True),
    "output-limit": _Rule(failures.output_limit, failures.word_output_limit, True),
    UNFINISHED_CALL: _Rule(failures.unfinished_calls, failures.word_unfinished_calls, True),
    "no-connection": _Rule(failures.failed_connections, failures.word_failed_connections),
    "starting-prompt": _Rule(sizes.starting_prompt, sizes.word_starting_prompt),
    "long-context": _Rule(sizes.long_context, sizes.word_long_context),
    "context-bloat": _Rule(results.bloat, results.word_bloat),
    "lost-cache": _Rule(cache.lost_cache, cache.word_lost_cache),
    "repeated-call": _Rule(calls.repeats, calls.word_repeats),
    "round-trips": _Rule(calls.round_trips, calls.word_round_trips),
    "slow-command": _Rule(calls.slow_commands, calls.word_slow_commands),
    "slow-hook": _Rule(calls.slow_hooks, calls.word_slow_hooks),
    "permission-wait": _Rule(approvals.permission_waits, approvals.word_permission_waits),
    "heavy-reasoning": _Rule(replies.heavy_reasoning, replies.word_heavy_reasoning),
    slower.CODE: _Rule(None, slower.word_slower),
}


def findings(evidence: Evidence) -> list[FindingFacts]:
    return [
        _facts(code, found, evidence.session)
        for code, rule in _RULES.items()
        for found in (rule.find(evidence) if rule.find else ())
    ]


def add_findings(session: SessionReport, cases: Iterable[Case]) -> None:
    for pool, (message, remedy) in _worded(cases, Stake.of(session), sessions=1):
        facts = pool.worst.facts
        threads(session)[pool.worst.thread]["findings"].append(
            {
                "code": facts["code"],
                "subject": pool.subject,
                "message": message,
                "remedy": remedy,
                "ms": pool.ms,
                "tokens": pool.tokens,
                "line": facts["line"],
                "request": facts["request"],
                "call": facts["call"],
                "savesMs": pool.saves_ms,
                "savesUsd": pool.saves_usd,
            }
        )


def changes(report: Report, cases: Iterable[Case]) -> list[Change]:
    stake = Stake.of_all(report)
    indexes = {id(session): index for index, session in enumerate(report["sessions"])}

    def place(case: Case) -> Place:
        return place_of(case.facts, case.session, indexes[id(case.session)], case.thread)

    return [
        {
            "code": pool.worst.facts["code"],
            "subject": pool.subject,
            "message": message,
            "remedy": remedy,
            "sessions": pool.sessions(),
            "savesMs": pool.saves_ms,
            "savesUsd": pool.saves_usd,
            "worst": place(pool.worst),
        }
        for pool, (message, remedy) in _worded(cases, stake, len(indexes))
    ]


def changes_in(session: SessionReport, index: int = 0) -> list[Change]:
    """The findings of the session and its subagents, the most valuable first.

    `index` is the session's place in its report.
    """
    found: list[Change] = [
        {
            "code": finding["code"],
            "subject": finding["subject"],
            "message": finding["message"],
            "remedy": finding["remedy"],
            "sessions": 1,
            "savesMs": finding["savesMs"],
            "savesUsd": finding["savesUsd"],
            "worst": place_of(finding, session, index, number),
        }
        for number, thread in enumerate(threads(session))
        for finding in thread["findings"]
    ]
    return Stake.of(session).ranked(found)


def _worded(cases: Iterable[Case], stake: Stake, sessions: int) -> Iterator[tuple[Pool, Words]]:
    for pool in pools(cases, stake):
        rule = _RULES[pool.worst.facts["code"]]
        is_common = pool.sessions() >= max(min(2, sessions), _COMMON_SHARE * sessions)
        is_due = stake.is_worth(pool.saves_ms, pool.saves_usd) or (rule.is_failure and is_common)
        if is_due and (words := rule.word(pool, pool.worst.settings)):
            yield pool, words


def _facts(code: str, found: Found, session: Session) -> FindingFacts:
    case = found.case
    return {
        "code": code,
        "subject": found.subject,
        "count": found.count,
        "ms": found.ms,
        "tokens": found.tokens,
        "line": case.line,
        "request": session.requests.index(case) + 1 if isinstance(case, Request) else None,
        "call": session.calls.index(case) + 1
        if isinstance(case, ToolCall) and case in session.calls
        else None,
        "savesMs": found.saves_ms,
        "details": found.details,
        "savedTokens": found.saves.tally(),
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
