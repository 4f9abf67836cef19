"""Findings about requests and calls that went wrong."""

from collections.abc import Iterator

from turnclock.analyzer.metrics.blind_spots import lost_results
from turnclock.analyzer.metrics.findings.evidence import (
    Evidence,
    Found,
    Tokens,
    Words,
    and_more,
    spent,
    whole,
    with_setting,
)
from turnclock.analyzer.metrics.turns import backoff
from turnclock.analyzer.model.record import FindingFacts
from turnclock.analyzer.model.session import Failure, Settings
from turnclock.analyzer.wording.units import counted, duration


def failed_requests(evidence: Evidence) -> Iterator[Found]:
    failed = [request for request in evidence.session.requests if request.stop == "error"]
    if not failed:
        return
    ms, tokens = spent(failed)
    retries = evidence.work.retries
    waited = sum(backoff(*pair) or 0 for pair in retries.items())
    worst = max(failed, key=lambda request: request.duration or 0)
    # A failure that ended its turn did not make the run any longer.
    saved = evidence.sooner(whole(retries))
    yield Found(
        worst,
        {"count": len(failed), "backoff_ms": waited, "failure": worst.failure},
        None if ms is None else ms + waited,
        tokens,
        None if saved is None else saved + waited,
        Tokens.of(retries),
    )


def word_failed_requests(
    found: FindingFacts, settings: Settings, count: int, backoff_ms: int, failure: Failure | None
) -> Words:
    message = f"{counted(count, 'request')} failed"
    if found["ms"] is not None:
        message += f", costing {duration(found['ms'] - backoff_ms)}"
        message += f" and {duration(backoff_ms)} of backoff" if backoff_ms else ""
    return message, _remedy(failure, settings)


def _remedy(failure: Failure | None, settings: Settings) -> str:
    remedies: dict[Failure | None, str] = {
        "timeout": with_setting("Time out sooner", settings.timeout)
        if settings.timeout
        else "Time out sooner, or check the provider's latency.",
        "rate-limit": "Run fewer sessions at once, or raise the rate limit.",
        "overloaded": with_setting("Fall back to another model", settings.fallback)
        if settings.fallback
        else "Set a fallback model or provider.",
        "context-overflow": "Compact earlier, or trim large tool results.",
        "quota": "Add credit or raise the quota.",
        "auth": "Log in again, or check the key.",
        "connection": "Check the network, and any proxy or VPN on the way to the provider.",
    }
    return remedies.get(failure, "Read the error on that line; if it recurs, check the provider.")


def empty_stops(evidence: Evidence) -> Iterator[Found]:
    if empty := [r for r in evidence.session.requests if not r.calls and r.is_empty_stop]:
        # Asking again makes the run right, not shorter, so there is no saving.
        yield Found(empty[0], {"count": len(empty)}, *spent(empty))


def word_empty_stops(found: FindingFacts, settings: Settings, count: int) -> Words:
    return (
        f"request {found['request']} stopped with no text and no tool call{and_more(count)}",
        "Have the agent treat an empty reply as a failure and ask again.",
    )


def output_limit(evidence: Evidence) -> Iterator[Found]:
    requests = evidence.session.requests
    if cut := [request for request in requests if request.stop == "length"]:
        last = {request.prompt: request for request in requests}
        redone = [r for r in cut if not r.has_text and last[r.prompt] is not r]
        saved = evidence.sooner(whole(redone))
        yield Found(cut[0], {"count": len(cut)}, *spent(cut), saved, Tokens.of(redone))


def word_output_limit(found: FindingFacts, settings: Settings, count: int) -> Words:
    setting = f" ({settings.output_limit})" if settings.output_limit else ""
    return (
        f"request {found['request']} was cut by the output limit{and_more(count)}",
        f"Raise the output limit{setting}, or ask for the work in smaller pieces.",
    )


def unfinished_calls(evidence: Evidence) -> Iterator[Found]:
    session = evidence.session
    # A result may be among the lines that could not be read.
    lost_after = max((damage.line or 0 for damage in session.damage), default=0)
    calls = [c for c in session.calls if not c.finished and c.kind != "question"]
    lost = set(lost_results(session) if calls else ())
    if calls := [call for call in calls if call.line > lost_after and call not in lost]:
        ends_log = calls[0].prompt is session.prompts[-1]
        yield Found(calls[0], {"count": len(calls), "tool": calls[0].name, "ends_log": ends_log})


def word_unfinished_calls(
    found: FindingFacts, settings: Settings, count: int, tool: str, ends_log: bool
) -> Words:
    if ends_log:
        return (
            f"the log ends during a call to {tool}{and_more(count)}",
            "If the agent is no longer running, check whether that call hung.",
        )
    return (
        f"a call to {tool} never finished{and_more(count)}",
        "The agent was stopped during it. If the call hung, give the tool a timeout.",
    )
