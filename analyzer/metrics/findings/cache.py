"""Findings about a lost prompt cache, where the cause is known and can be removed."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from turnclock.analyzer.metrics.context import Segment, lost_tokens
from turnclock.analyzer.metrics.findings.evidence import Evidence, Found
from turnclock.analyzer.metrics.findings.pool import Pool, Words
from turnclock.analyzer.metrics.findings.sizes import FRESH_START_TOKENS
from turnclock.analyzer.metrics.tokens import FOR_AN_HOUR, READ, WRITTEN, Tokens
from turnclock.analyzer.model.session import Request, Usage
from turnclock.analyzer.model.settings import Settings
from turnclock.analyzer.wording.units import amount, counted, duration

_LIFETIME_MS = 300_000
_LONGEST_LIFETIME_MS = 3_600_000
_PATTERN = 3

_Cause = Literal["cache lifetime", "long break", "tool loading", "changing prompt"]


class _Loss(NamedTuple):
    tokens: int
    pause: int
    request: Request
    usage: Usage
    segment: Segment
    place: int
    """The index of the request in its segment."""


def lost_cache(evidence: Evidence) -> Iterator[Found]:
    losses: dict[_Cause | None, list[_Loss]] = defaultdict(list)
    for segment in evidence.segments:
        for place, (before, request) in enumerate(pairwise(segment.requests), 1):
            lost, usage = lost_tokens(before, request), request.usage
            if usage and lost > usage.cache_read:
                pause = request.start - before.end if request.start and before.end else 0
                loss = _Loss(lost, pause, request, usage, segment, place)
                losses[_cause(before, request, pause)].append(loss)
    if not evidence.is_subagent:
        yield from _longer_lifetime(losses["cache lifetime"], evidence.session.requests)
        yield from _new_sessions(losses["long break"])
    if found := losses["tool loading"]:
        yield _found("tool loading", found, _tools_up_front(found))
    if len(found := losses["changing prompt"]) >= _PATTERN:
        yield _found("changing prompt", found, _kept(found))


def _cause(before: Request, request: Request, pause: int) -> _Cause | None:
    if pause >= _LONGEST_LIFETIME_MS:
        return "long break"
    is_long_lived = any(r.usage and r.usage.cache_write_1h for r in (before, request))
    if pause >= _LIFETIME_MS and not is_long_lived:
        return "cache lifetime"
    if any(call.loads_tools for call in before.calls):
        return "tool loading"
    # If even the front of the request missed the cache, the system prompt has changed.
    missed_all = request.usage is not None and not request.usage.cache_read
    return "changing prompt" if missed_all and request.prompt is not before.prompt else None


def _found(cause: _Cause, losses: list[_Loss], saves: Tokens) -> Found:
    worst, total = max(losses, key=lambda loss: loss.tokens), sum(loss.tokens for loss in losses)
    return Found(
        worst.request, cause, len(losses), {"pause": worst.pause}, None, total, None, saves
    )


def _kept(losses: list[_Loss]) -> Tokens:
    saves = Tokens()
    for loss in losses:
        saves.add_input(loss.usage, -loss.tokens, loss.tokens)
    return saves


def _longer_lifetime(losses: list[_Loss], requests: list[Request]) -> Iterator[Found]:
    """The setting makes every write dearer, also in sessions that never pause."""
    losses = [loss for loss in losses if loss.usage.cache_write]
    saves, lost = Tokens(), {loss.request: loss.tokens for loss in losses}
    for request in requests:
        if (usage := request.usage) and usage.cache_write:
            kept = min(usage.cache_write, lost.get(request, 0))
            counts = saves.at_rates_of(usage)
            counts[WRITTEN] += kept
            counts[READ] -= kept
            counts[FOR_AN_HOUR] -= usage.cache_write - usage.cache_write_1h - kept
    if losses:
        yield _found("cache lifetime", losses, saves)
    elif saves.tally():
        yield Found(requests[0], "cache lifetime", 0, saves=saves)


def _new_sessions(losses: list[_Loss]) -> Iterator[Found]:
    """A new session still pays for its starting prompt, and must find its way into the work."""
    saves, dear = Tokens(), []
    for loss in losses:
        fresh = (loss.segment.starting_prompt or 0) + FRESH_START_TOKENS
        spared = min(loss.tokens, (loss.request.context or 0) - fresh)
        if loss.segment.starting_prompt is not None and spared > FRESH_START_TOKENS:
            saves.add_input(loss.usage, 0, spared)
            dear.append(loss)
    if dear:
        yield _found("long break", dear, saves)


def _tools_up_front(losses: list[_Loss]) -> Tokens:
    """The requests before each loss would have carried the tools that were loaded there."""
    saves = _kept(losses)
    for loss in losses:
        earlier = loss.segment.requests[: loss.place]
        loaded = max(0, (loss.request.context or 0) - (earlier[-1].context or 0))
        saves.add(loss.usage, READ, -loaded * (len(earlier) - 1))
    return saves


def word_lost_cache(pool: Pool, settings: Settings) -> Words | None:
    pause = duration(pool.details["pause"])
    here = "" if pool.count == 1 else f" ({pause} in the example)"
    when, remedy = {
        "cache lifetime": (
            f"after pauses of 5 to 60 minutes{here}" if here else f"after a pause of {pause}",
            settings.cache_lifetime
            and f"Keep the cache for an hour: set {settings.cache_lifetime}.",
        ),
        "long break": (
            f"after breaks of over an hour{here}" if here else f"after a break of {pause}",
            settings.clear
            and f"No cache lasts that long. Begin new work after a break with {settings.clear}.",
        ),
        "tool loading": (
            "when the agent loaded more tools",
            settings.tools_up_front
            and f"Load all tools at the start: set {settings.tools_up_front}.",
        ),
        "changing prompt": (
            "right after a new prompt",
            "Each prompt changes the system prompt. "
            + (
                "Move any clock or file list out of it."
                if settings.is_users_own
                else "Update the agent, and turn off any extension that adds a clock or file list."
            ),
        ),
    }[pool.subject or ""]
    lost = f"{amount(pool.tokens)} cached tokens were paid for again"
    return (f"{lost} in {counted(pool.count, 'request')} {when}", remedy) if remedy else None
