"""Findings: what to change, and what that would have saved.

A rule is a function from `Evidence` to findings, listed in `RULES`. Messages hold no
conversation text, because they are posted in public.
"""

from collections.abc import Callable, Iterator
from typing import Any, Literal

from turnclock.analyzer.metrics.findings import calls, failures, replies, tokens
from turnclock.analyzer.metrics.findings.evidence import Evidence, Found
from turnclock.analyzer.metrics.intervals import intervals_of, length, subtract, union
from turnclock.analyzer.model.extras import Extras, SpanRef
from turnclock.analyzer.model.report import Finding, SessionReport, ended_at, started_at, threads
from turnclock.analyzer.model.session import Session

RULES: tuple[Callable[[Evidence], Iterator[Found]], ...] = (
    failures.failed_requests,
    failures.empty_stops,
    failures.output_limit,
    failures.unfinished_calls,
    tokens.bloat,
    tokens.lost_cache,
    calls.repeats,
    calls.round_trips,
    calls.slow_commands,
    calls.permission_waits,
    replies.slow_requests,
    replies.heavy_reasoning,
)


def findings(evidence: Evidence) -> list[Found]:
    return [found for rule in RULES for found in rule(evidence)]


def span_numbers(session: Session, found: list[Found]) -> list[list[SpanRef]]:
    """A page leads only to the case that a finding names, so the others are not kept."""
    lists: tuple[tuple[Literal["request", "call"], list[Any]], ...] = (
        ("request", session.requests),
        ("call", session.calls),
    )
    return [
        [(kind, spans.index(f.spans[0]) + 1) for kind, spans in lists if f.spans[0] in spans]
        for f in found
    ]


def limit_to_critical_path(parent: Session, subagents: list[SessionReport]) -> None:
    """A faster subagent saves only the time in which its parent waited for nothing else."""
    spans = [(started_at(report) or 0, ended_at(report)) for report in subagents]
    for index, report in enumerate(subagents):
        timed = [f for thread in threads(report) for f in thread["findings"] if f.get("savesMs")]
        if timed:
            own = [*parent.requests, *(call for call in parent.calls if call.kind != "subagent")]
            busy, end = (
                union(intervals_of(own) + spans[:index] + spans[index + 1 :]),
                spans[index][1],
            )
            for finding in timed:
                finding["savesMs"] = length(
                    subtract([(end - (finding["savesMs"] or 0), end)], busy)
                )


def share_saved(finding: Finding, session: SessionReport) -> float:
    """The larger of a finding's shares in the session's time and money.

    Tokens stand in for money where that is unknown.
    """
    totals, usd, ms = session["withSubagents"], finding.get("savesUsd"), finding.get("savesMs") or 0
    of_time = ms / max(1, ms, session["timing"]["activeMs"] or 0)
    if totals["costUsd"]:
        return max(of_time, (usd or 0) / totals["costUsd"])
    return max(of_time, (finding["tokens"] or 0) / (totals["totalTokens"] or 1))


def rank(session: SessionReport, extras: Extras) -> None:
    """Puts each thread's most valuable findings first. It needs their savings in dollars."""
    for thread, its in zip(threads(session), extras.family(), strict=True):
        if len(found := thread["findings"]) > 1:
            order = sorted(range(len(found)), key=lambda index: -share_saved(found[index], session))
            thread["findings"] = [found[index] for index in order]
            its.finding_spans = [its.finding_spans[index] for index in order]
