"""Findings about large tool results, which every later request sends again."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from turnclock.analyzer.metrics.context import Segment
from turnclock.analyzer.metrics.findings.evidence import Evidence, Found
from turnclock.analyzer.metrics.findings.pool import Pool, Words
from turnclock.analyzer.metrics.tokens import Tokens
from turnclock.analyzer.model.session import ToolCall
from turnclock.analyzer.model.settings import Settings
from turnclock.analyzer.wording.units import amount, counted

LARGE_RESULT_CHARS = 20_000
_TRIMMED_CHARS = 5_000
_SKILL_TOKENS = 5_000  # The Agent Skills specification advises this much at most.
_FEWEST_CHARS_PER_TOKEN = 2
# The agent asked for this text. If it were cut, the agent would fetch the rest in more requests.
_WANTED_WHOLE = re.compile(r"read|view|open|file|fetch|diff|show|search|grep|output", re.IGNORECASE)

_Source = Literal["skill", "subagent", "shell", "tool"]


def bloat(evidence: Evidence) -> Iterator[Found]:
    results: dict[str, list[tuple[int, int, ToolCall]]] = defaultdict(list)
    saves: dict[str, Tokens] = defaultdict(Tokens)
    for segment in evidence.segments:
        for call, estimate, first in segment.results:
            chars, sends = call.output_chars or 1, len(segment.requests) - first
            if (source := _source(call)) is None or sends < 2:
                continue
            tokens, subject = min(estimate, chars // _FEWEST_CHARS_PER_TOKEN), call.subject
            kept = _SKILL_TOKENS if source == "skill" else tokens * _TRIMMED_CHARS / chars
            if tokens > kept:
                results[subject].append((tokens * sends, sends, call))
                _add_resent(saves[subject], segment, first, tokens - kept)
                if source != "skill" and (usage := segment.requests[first].usage):
                    saves[subject].add_request(usage, -1)  # It asks for a part that was cut.
    for subject, own in results.items():
        _, sends, call = max(own, key=lambda result: result[0])
        details = {"chars": call.output_chars, "sends": sends, "source": _source(call)}
        resent = sum(result[0] for result in own)
        yield Found(call, subject, len(own), details, None, resent, None, saves[subject])


def _source(call: ToolCall) -> _Source | None:
    """None for a result that cannot be made smaller without loss."""
    if call.name.lower() == "skill":
        return "skill"
    if call.kind == "subagent":
        return "subagent"
    if call.is_shell:
        return "shell" if call.effort == "build" and call.command else None
    is_wanted = call.reads_only or call.effort or call.polls or _WANTED_WHOLE.search(call.name)
    return None if is_wanted or call.kind == "question" else "tool"


def _add_resent(saves: Tokens, segment: Segment, first: int, tokens: float) -> None:
    """The result lies just before the end of the first request that held it."""
    start = (segment.requests[first].context or 0) - tokens
    for usage in filter(None, (request.usage for request in segment.requests[first:])):
        saves.add_slice(usage, start, tokens)


def word_bloat(pool: Pool, settings: Settings) -> Words:
    size, details = f"{_TRIMMED_CHARS // 1000}k characters", pool.details
    chars, sends = amount(details["chars"]), details["sends"]
    one = f"{chars} characters stayed in the context for {sends} requests"
    message = f"One {pool.subject} result of {one}"
    if pool.count > 1:
        message = f"{pool.subject} gave {counted(pool.count, 'large result')}; one of {one}"
    file, tokens = settings.instructions, f"{_SKILL_TOKENS // 1000}k tokens"
    remedies: dict[_Source, str] = {
        "skill": f"Cut each SKILL.md to {tokens}, and move the rest to files that it names.",
        "subagent": f"Ask in {file} that subagents report back in {size} at most.",
        "shell": f"Say in {file} to run it quietly, or to pipe it through `tail -n 60`.",
        "tool": f"Have the tool return {size} at most, or ask in {file} for narrower queries.",
    }
    return message, remedies[details["source"]]
