"""Findings about tokens that need not have been paid for: large results and a lost cache."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from turnclock.analyzer.metrics.context import Segment
from turnclock.analyzer.metrics.findings.evidence import (
    FOR_AN_HOUR,
    READ,
    Evidence,
    Found,
    Tokens,
    Words,
    and_more,
    with_setting,
)
from turnclock.analyzer.model.record import FindingFacts
from turnclock.analyzer.model.session import Request, Settings, ToolCall
from turnclock.analyzer.wording.units import amount, duration

LARGE_RESULT_CHARS = 20_000
_TRIMMED_CHARS = 5_000
_BLOAT_TOKENS = 5_000
_BLOAT_SHARE = 0.05
_BLOAT_RESENT_TOKENS = 50_000
_FEWEST_CHARS_PER_TOKEN = 2
_CACHE_LOSS_TOKENS = 15_000
_CACHE_LIFETIME_MS = 300_000
_LONGEST_LIFETIME_MS = 3_600_000
_PATTERN = 3
# These are Anthropic's prices in uncached input tokens: a write is 1.25, or 2 if it is kept for an
# hour, and a read is 0.1.
_LOSS_IN_INPUTS = 1.15
_LONG_WRITE_SURCHARGE_IN_INPUTS = 0.75

_Source = Literal["read", "subagent", "shell", "mcp", "other"]
_Cause = Literal["break", "pause", "tools", "prompt", "unknown"]


class _Loss(NamedTuple):
    tokens: int
    pause: int
    request: Request
    starting_prompt: int


def bloat(evidence: Evidence) -> Iterator[Found]:
    by_tool: dict[str, list[tuple[int, int, ToolCall]]] = defaultdict(list)
    saves: dict[str, Tokens] = defaultdict(Tokens)
    for segment in evidence.segments:
        peak = (segment.peak and segment.peak.context) or 0
        added: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        for call, estimate, first in segment.results:
            tokens = min(estimate, (call.output_chars or 0) // _FEWEST_CHARS_PER_TOKEN)
            sends = len(segment.requests) - first
            if tokens >= max(_BLOAT_TOKENS, _BLOAT_SHARE * peak):
                by_tool[call.name].append((tokens * sends, sends, call))
                added[call.name][first] += tokens * (1 - _TRIMMED_CHARS / (call.output_chars or 1))
        for name, by_request in added.items():
            _add_resent(saves[name], segment, by_request)
    for name, results in by_tool.items():
        resent = sum(result[0] for result in results)
        _, sends, call = max(results, key=lambda result: result[0])
        if resent >= _BLOAT_RESENT_TOKENS and sends > 1:
            details = {
                "count": len(results),
                "tool": name,
                "command": call.command,
                "chars": call.output_chars,
                "sends": sends,
                "source": _source(call),
            }
            yield Found(call, details, None, resent, None, saves[name])


def word_bloat(
    found: FindingFacts,
    settings: Settings,
    count: int,
    tool: str,
    command: str | None,
    chars: int,
    sends: int,
    source: _Source,
) -> Words:
    what = f"{tool} ({command})" if command else tool
    resent = f"sent {sends} times{and_more(count)}, ≈{amount(found['tokens'])} tokens"
    return f"{what}: {amount(chars)} chars {resent}", _trimming(source, settings)


def _source(call: ToolCall) -> _Source:
    if call.reads_only:
        return "read"
    if call.kind == "subagent":
        return "subagent"
    return "shell" if call.is_shell else "mcp" if call.name.startswith("mcp_") else "other"


def _add_resent(saves: Tokens, segment: Segment, added: dict[int, float]) -> None:
    held, requests = 0.0, segment.requests
    read: dict[str | None, tuple[Request, float]] = {}
    for index in range(min(added), len(requests)):
        request, new = requests[index], added.get(index, 0)
        was_read = request.usage and request.usage.cache_read * 2 >= (
            requests[index - 1].context or 0
        )
        if was_read:
            read[request.model] = request, read.get(request.model, (request, 0))[1] + held
        if new or not was_read:
            saves.add_unread(request, new if was_read else new + held)
        held += new
    for request, count in read.values():
        saves.add(request, READ, count)


def _trimming(source: _Source, settings: Settings) -> str:
    size = f"{_TRIMMED_CHARS // 1000}k chars"
    if source == "read":
        return f"Ask in {settings.instructions} to search first, and read {size} at a time."
    if source == "subagent":
        return f"Ask subagents for a summary of {size} at most."
    if source == "shell":
        quiet = f"Cut its output to {size} with a quiet option or tail"
        return f"{quiet}, or set {settings.shell_output}." if settings.shell_output else f"{quiet}."
    if source == "mcp" and settings.mcp_output:
        return with_setting(f"Cut its results to {size}", settings.mcp_output)
    return f"Filter or page its results down to {size}."


def lost_cache(evidence: Evidence) -> Iterator[Found]:
    losses: dict[_Cause, list[_Loss]] = defaultdict(list)
    for segment in evidence.segments:
        for before, request in pairwise(segment.requests):
            old, new = before.usage, request.usage
            if old and new and new.cache_read * 2 < old.cache_read + old.cache_write:
                lost = old.cache_read + old.cache_write - new.cache_read
                kept = (request.context or 0) >= 0.9 * (before.context or 0)
                if lost >= _CACHE_LOSS_TOKENS and kept and before.model == request.model:
                    pause = request.start - before.end if request.start and before.end else 0
                    start = evidence.segments[0].requests[0].context or 0
                    losses[_cause(before, request, pause)].append(
                        _Loss(lost, pause, request, start)
                    )
    if 0 < len(losses.get("prompt", ())) < _PATTERN:
        losses["unknown"] += losses.pop("prompt")
    if "pause" in losses and not _longer_lifetime_pays(losses["pause"], evidence.session.requests):
        losses["break"] += losses.pop("pause")
    for cause, found in losses.items():
        if cause == "break" and all(loss.tokens <= loss.starting_prompt for loss in found):
            continue  # A new session would have cost as much, so there is nothing to change.
        worst, total = max(found, key=lambda loss: loss.tokens), sum(loss.tokens for loss in found)
        details = {"count": len(found), "cause": cause, "pause": max(loss.pause for loss in found)}
        saves = _kept_cache(cause, found, evidence.session.requests)
        yield Found(worst.request, details, None, total, None, saves)


def word_lost_cache(
    found: FindingFacts, settings: Settings, count: int, cause: _Cause, pause: int
) -> Words:
    when, remedy = _explained(cause, pause, settings)
    who = f"{count} requests" if count > 1 else f"request {found['request']}"
    return f"{who} lost {amount(found['tokens'])} tokens of prompt cache {when}", remedy


def _cause(before: Request, request: Request, pause: int) -> _Cause:
    is_long_lived = any(r.usage and r.usage.cache_write_1h for r in (before, request))
    if pause >= _LONGEST_LIFETIME_MS:
        return "break"
    if pause >= _CACHE_LIFETIME_MS and not is_long_lived:
        return "pause"
    if any(call.loads_tools for call in before.calls):
        return "tools"
    return "unknown" if request.prompt is before.prompt else "prompt"


def _longer_lifetime_pays(losses: list[_Loss], requests: list[Request]) -> bool:
    lost = sum(loss.tokens for loss in losses)
    written = sum(request.usage.cache_write for request in requests if request.usage)
    return lost * _LOSS_IN_INPUTS > (written - lost) * _LONG_WRITE_SURCHARGE_IN_INPUTS


def _explained(cause: _Cause, pause: int, settings: Settings) -> tuple[str, str]:
    return {
        "break": (
            f"after a pause of {duration(pause)}",
            (
                "No cache lasts that long."
                if pause >= _LONGEST_LIFETIME_MS
                else "A longer cache lifetime would have cost more."
            )
            + " Start a new session after such a break.",
        ),
        "pause": (
            f"after a pause of {duration(pause)}",
            with_setting("Use a longer cache lifetime", settings.cache_lifetime),
        ),
        "tools": (
            "when the agent loaded more tools",
            with_setting("Load all tools at the start", settings.tools_up_front),
        ),
        "prompt": (
            "right after a new prompt",
            "Each prompt changes the start of the request. Look for a clock or a file list in the "
            "system prompt, or for earlier messages that a hook or the agent rewrites.",
        ),
        "unknown": (
            "with no long pause",
            "If you changed tools, instructions or settings there, do that between sessions. "
            "Otherwise the provider dropped the cache.",
        ),
    }[cause]


def _kept_cache(cause: _Cause, losses: list[_Loss], requests: list[Request]) -> Tokens:
    saves = Tokens()
    for tokens, _, request, starting_prompt in losses:
        if cause == "break":  # A new session still pays for its starting prompt.
            saves.add_unread(request, max(0, tokens - starting_prompt))
        else:
            saves.add_unread(request, tokens)
            saves.add(request, READ, -tokens)
    if cause == "pause":  # The longer lifetime makes every other write dearer.
        lost = {loss.request: loss.tokens for loss in losses}
        for request in requests:
            if usage := request.usage:
                brief = usage.cache_write - usage.cache_write_1h - lost.get(request, 0)
                saves.add(request, FOR_AN_HOUR, -max(0, brief))
    return saves
