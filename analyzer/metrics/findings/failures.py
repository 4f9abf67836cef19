"""Findings about requests and calls that went wrong."""

from collections.abc import Iterator

from turnclock.analyzer.metrics.findings.evidence import (
    Evidence,
    Found,
    Tokens,
    and_more,
    spent,
    whole,
    with_setting,
)
from turnclock.analyzer.metrics.gaps import lost_results
from turnclock.analyzer.metrics.turns import backoff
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
    cost = "" if ms is None else f", costing {duration(ms)}"
    cost += f" and {duration(waited)} of backoff" if ms is not None and waited else ""
    # A failure that ended its turn did not make the run any longer.
    saved = evidence.sooner(whole(retries))
    yield Found(
        "failed-requests",
        [worst, *failed],
        f"{counted(len(failed), 'request')} failed{cost}",
        _remedy(worst.failure, evidence.settings),
        None if ms is None else ms + waited,
        tokens,
        None if saved is None else saved + waited,
        Tokens.of(retries),
    )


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
        message = f"request {evidence.number(empty[0])} stopped with no text and no tool call"
        remedy = "Have the agent treat an empty reply as a failure and ask again."
        message += and_more(len(empty))
        # Asking again makes the run right, not shorter.
        yield Found("empty-stop", empty, message, remedy, *spent(empty))


def output_limit(evidence: Evidence) -> Iterator[Found]:
    requests = evidence.session.requests
    if cut := [request for request in requests if request.stop == "length"]:
        message = f"request {evidence.number(cut[0])} was cut by the output limit"
        setting = evidence.settings.output_limit
        limit = f"the output limit ({setting})" if setting else "the output limit"
        last = {request.prompt: request for request in requests}
        redone = [r for r in cut if not r.has_text and last[r.prompt] is not r]
        yield Found(
            "output-limit",
            cut,
            message + and_more(len(cut)),
            f"Raise {limit}, or ask for the work in smaller pieces.",
            *spent(cut),
            evidence.sooner(whole(redone)),
            Tokens.of(redone),
        )


def unfinished_calls(evidence: Evidence) -> Iterator[Found]:
    session = evidence.session
    # A result may be among the lines that could not be read.
    lost_after = max((damage.line or 0 for damage in session.damage), default=0)
    lost = set(lost_results(session))
    calls = [c for c in session.calls if not c.finished and c.kind != "question" and c not in lost]
    if not (calls := [call for call in calls if call.line > lost_after]):
        return
    if calls[0].prompt is session.prompts[-1]:
        message = f"the log ends during a call to {calls[0].name}"
        remedy = "If the agent is no longer running, check whether that call hung."
    else:
        message = f"a call to {calls[0].name} never finished"
        remedy = "The agent was stopped during it. If the call hung, give the tool a timeout."
    yield Found("unfinished-call", calls, message + and_more(len(calls)), remedy)
