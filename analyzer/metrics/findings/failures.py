"""Findings about requests and calls that went wrong."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from turnclock.analyzer.metrics.blind_spots import lost_results
from turnclock.analyzer.metrics.findings.evidence import (
    Evidence,
    Found,
    by_subject,
    spared_tokens,
    spent,
    whole,
)
from turnclock.analyzer.metrics.findings.pool import Pool, Words
from turnclock.analyzer.metrics.tools import total_time
from turnclock.analyzer.metrics.turns import backoff
from turnclock.analyzer.model.session import Request, ToolCall
from turnclock.analyzer.model.settings import Settings
from turnclock.analyzer.wording.units import counted, duration

_STALL_MS = 60_000
_NO_CONNECTION = re.compile(
    r"(?:Operation|Connection) timed out|i/o timeout|ETIMEDOUT|Could not resolve host"
    r"|Network is unreachable"
)


def failed_requests(evidence: Evidence) -> Iterator[Found]:
    by_cause: dict[str, list[Request]] = defaultdict(list)
    for request in evidence.session.requests:
        if request.stop == "error":
            by_cause[request.failure or "other"].append(request)
    for cause, failed in by_cause.items():
        ms, tokens = spent(failed)
        # A failure that ended its turn did not make the run any longer.
        retried = [request for request in failed if request in evidence.work.retries]
        waited = sum(backoff(request, evidence.work.retries[request]) or 0 for request in retried)
        saved = evidence.sooner(whole(retried))
        yield Found(
            max(failed, key=lambda request: request.duration or 0),
            cause,
            len(failed),
            {},
            None if ms is None else ms + waited,
            tokens,
            None if saved is None else saved + waited,
            spared_tokens(retried),
        )


def word_failed_requests(pool: Pool, settings: Settings) -> Words:
    cause = "" if pool.subject == "other" else f" ({pool.subject})"
    took = "" if pool.ms is None else f" and took {duration(pool.ms)} with any backoff"
    remedies: dict[str | None, str] = {
        "timeout": f"Time out sooner: set {settings.timeout}."
        if settings.timeout
        else "Time out sooner, or check the provider's latency.",
        "rate-limit": "Run fewer sessions at once, or raise the rate limit.",
        "overloaded": f"Fall back to another model: set {settings.fallback}."
        if settings.fallback
        else "Set a fallback model or provider.",
        "context-overflow": "Compact earlier, or trim large tool results.",
        "quota": "Add credit or raise the quota.",
        "auth": "Log in again, or check the key.",
        "connection": "Check the network, and any proxy or VPN on the way to the provider.",
    }
    if pool.subject == "connection" and (pool.ms or 0) > _STALL_MS * pool.count:
        remedies["connection"] = f"{remedies['timeout']} {remedies['connection']}"
    return (
        f"{counted(pool.count, 'request')} failed{cause}{took}",
        remedies.get(
            pool.subject, "Read the error on that line; if it recurs, check the provider."
        ),
    )


def empty_stops(evidence: Evidence) -> Iterator[Found]:
    if empty := [r for r in evidence.session.requests if not r.calls and r.is_empty_stop]:
        # Asking again makes the run right, not shorter, so there is no saving.
        yield Found(empty[0], None, len(empty), {"model": empty[0].model}, *spent(empty))


def word_empty_stops(pool: Pool, settings: Settings) -> Words:
    models = set(pool.values("model"))
    whose = f" to {pool.details['model']}" if len(models) == 1 and None not in models else ""
    how = f" with {settings.switch_model}" if settings.switch_model else ""
    return (
        f"{counted(pool.count, 'request')}{whose} stopped with no text and no tool call",
        "Have the agent treat an empty reply as a failure and ask again."
        if settings.is_users_own
        else f"Check that the work was done. If this recurs, choose another model{how}.",
    )


def output_limit(evidence: Evidence) -> Iterator[Found]:
    requests = evidence.session.requests
    if cut := [request for request in requests if request.stop == "length"]:
        last = {request.prompt: request for request in requests}
        redone = [r for r in cut if not r.has_text and last[r.prompt] is not r]
        saved = evidence.sooner(whole(redone))
        yield Found(cut[0], None, len(cut), {}, *spent(cut), saved, spared_tokens(redone))


def word_output_limit(pool: Pool, settings: Settings) -> Words:
    return (
        f"The output limit cut off {counted(pool.count, 'request')}",
        f"Raise {settings.output_limit or 'that limit'}, or ask for the work in smaller pieces.",
    )


def could_not_connect(call: ToolCall) -> bool:
    return bool(call.is_shell and call.error and _NO_CONNECTION.search(call.error))


def failed_connections(evidence: Evidence) -> Iterator[Found]:
    if calls := list(filter(could_not_connect, evidence.session.calls)):
        worst = max(calls, key=lambda call: call.duration or 0)
        details = {"commands": [call.subject for call in calls]}
        ms, saved = total_time(calls), evidence.sooner(whole(calls))
        yield Found(worst, "network", len(calls), details, ms, None, saved)


def word_failed_connections(pool: Pool, settings: Settings) -> Words:
    ((most, _),) = Counter(name for own in pool.values("commands") for name in own).most_common(1)
    calls = counted(pool.count, "command")
    return (
        f"{calls} took {duration(pool.ms)} and failed to connect, most often {most}",
        "The example's error names the host. Make it reachable, as with an HTTPS remote where SSH "
        f"is blocked, or say in {settings.instructions} to skip that step.",
    )


def unfinished_calls(evidence: Evidence) -> Iterator[Found]:
    session = evidence.session
    # A result may be among the lines that could not be read.
    lost_after = max((damage.line or 0 for damage in session.damage), default=0)
    calls = [c for c in session.calls if not c.finished and c.kind != "question"]
    lost = set(lost_results(session) if calls else ())
    unfinished = (call for call in calls if call.line > lost_after and call not in lost)
    for subject, own in by_subject(unfinished).items():
        yield Found(own[0], subject, len(own), {"ends_log": own[0].prompt is session.prompts[-1]})


def word_unfinished_calls(pool: Pool, settings: Settings) -> Words:
    calls = f"{counted(pool.count, 'call')} to {pool.subject}"
    if pool.details["ends_log"]:
        return (
            f"The log ends during {calls}",
            "If the agent is no longer running, check whether that call hung.",
        )
    return (
        f"{calls} never finished",
        "The agent was stopped during it. If the call hung, give the tool a timeout.",
    )
