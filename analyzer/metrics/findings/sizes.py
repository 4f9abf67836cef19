"""Findings about a context that is larger than it need be: at its start, or after long work."""

from collections import Counter
from collections.abc import Iterator
from statistics import median_low
from typing import Any

from turnclock.analyzer.metrics.context import Segment
from turnclock.analyzer.metrics.findings.evidence import Evidence, Found
from turnclock.analyzer.metrics.findings.pool import Pool, Words
from turnclock.analyzer.metrics.tokens import CHARS_PER_TOKEN, OUTPUT, Tokens
from turnclock.analyzer.metrics.tools import server_of
from turnclock.analyzer.model.session import Request
from turnclock.analyzer.model.settings import Settings
from turnclock.analyzer.wording.units import amount, counted, listed

FRESH_START_TOKENS = 15_000
"""A summary and the files that the agent reads again, after a compaction or in a new session."""
_SUMMARY_TOKENS = 4_000
_COMPACT_AT_TOKENS = 120_000
_LEAST_ROOM_TOKENS = 40_000  # With less room to work in, the agent would compact all the time.
_BUILT_IN_TOKENS = 25_000  # Claude Code, the largest, starts with about this much on its own.
_SMALLEST_CUT_TOKENS = 3_000
_NOTABLE_PART_TOKENS = 500
_MOST_SERVERS = 3


def starting_prompt(evidence: Evidence) -> Iterator[Found]:
    """The cut is half of what the user added, and all that belongs to unused MCP servers."""
    session, segments = evidence.session, evidence.segments
    if evidence.is_subagent or not segments or not (size := segments[0].starting_prompt):
        return
    names = {call.name for thread in session.family() for call in thread.calls}
    called = sorted(set(filter(None, map(server_of, names))))
    idle = {name: chars for name, chars in session.servers.items() if name not in called}
    shown = sum(session.preamble.values()) / 2 + sum(idle.values())
    cut = round(min(size / 2, max(shown / CHARS_PER_TOKEN, (size - _BUILT_IN_TOKENS) / 2)))
    requests = [request for segment in segments for request in segment.requests]
    is_heavy, saves = cut >= _SMALLEST_CUT_TOKENS, Tokens()
    for usage in filter(None, (request.usage for request in requests if is_heavy)):
        # What the user added comes last, behind the part that other sessions keep in the cache.
        saves.add_slice(usage, size - cut, cut)
    details = {
        "size": size,
        "cut": cut,
        "parts": {name: chars // CHARS_PER_TOKEN for name, chars in session.preamble.items()},
        "idle": sorted(idle, key=idle.__getitem__, reverse=True),
        "called": called,
    }
    count = len(requests) if is_heavy else 0
    if count or called:
        yield Found(requests[0], "starting prompt", count, details, None, size * count, None, saves)


def word_starting_prompt(pool: Pool, settings: Settings) -> Words:
    heavy = [case.facts["details"] for case in pool.cases if case.facts["count"]]
    sizes = sorted(own["size"] for own in heavy)
    span = " to ".join(dict.fromkeys(map(amount, (sizes[0], sizes[-1]))))
    message = f"A starting prompt of {span} tokens went with {counted(pool.count, 'request')}"
    parts = {
        name: median_low(own["parts"].get(name, 0) for own in heavy)
        for name in _usual(heavy, "parts")
    }
    known = [f"{name} ≈{amount(n)}" for name, n in parts.items() if n >= _NOTABLE_PART_TOKENS]
    message += f"; it holds {listed(known)}" if known else ""
    called = {name for own in pool.values("called") for name in own}
    idle = [name for name in _usual(heavy, "idle") if name not in called][:_MOST_SERVERS]
    steps = [f"shorten {settings.instructions}" + (" and the skills" if "skills" in parts else "")]
    if settings.mcp_servers:
        which = f"{listed(idle)} (never called)" if idle else "unused MCP servers"
        steps.append(f"turn off {which} in {settings.mcp_servers}")
    look = f" {settings.list_context} shows the parts." if settings.list_context else ""
    cut = amount(median_low(own["cut"] for own in heavy))
    return message, f"Cut {cut} tokens: {', and '.join(steps)}.{'' if known else look}"


def _usual(threads: list[dict[str, Any]], detail: str) -> list[str]:
    """The names that at least half of the threads have under this detail."""
    names = Counter(name for details in threads for name in details[detail])
    return [name for name, count in names.most_common() if 2 * count >= len(threads)]


def long_context(evidence: Evidence) -> Iterator[Found]:
    """Plays the thread again as if it had compacted whenever its context passed the limit."""
    saves = Tokens()
    compactions = sum(_compact_sooner(segment, saves) for segment in evidence.segments)
    if compactions:
        requests = (request for segment in evidence.segments for request in segment.requests)
        large = [request for request in requests if _size(request) > _COMPACT_AT_TOKENS]
        worst = max(large, key=_size)
        details = {"compactions": compactions, "peak": worst.context}
        yield Found(
            worst, "context", len(large), details, None, sum(map(_size, large)), None, saves
        )


def _compact_sooner(segment: Segment, saves: Tokens) -> int:
    """Adds what is saved, less the cost of each compaction. Returns the number of compactions."""
    start = segment.starting_prompt
    if start is None or start + FRESH_START_TOKENS > _COMPACT_AT_TOKENS - _LEAST_ROOM_TOKENS:
        return 0
    compactions = dropped = 0
    for request in segment.requests:
        size, usage = _size(request), request.usage
        dropped = min(dropped, max(0, size - start))
        if usage and size - dropped > _COMPACT_AT_TOKENS:
            compactions += 1
            # The compaction reads what this request did, and the request then starts afresh.
            saves.add_slice(usage, start, dropped)
            saves.add_input(usage, -start, -FRESH_START_TOKENS)
            saves.add(usage, OUTPUT, -_SUMMARY_TOKENS)
            dropped = size - start - FRESH_START_TOKENS
        elif usage and dropped:
            saves.add_slice(usage, start, dropped)
    return compactions


def _size(request: Request) -> int:
    return request.context or 0


def word_long_context(pool: Pool, settings: Settings) -> Words:
    limit, peak = amount(_COMPACT_AT_TOKENS), amount(max(pool.values("peak")))
    how = f"Have the agent summarise its conversation at {limit}."
    if settings.compact_at_120k:
        how = f"Set {settings.compact_at_120k}, which compacts near {limit}."
    elif settings.compact:
        how = f"Run {settings.compact} at {limit}."
    added = counted(sum(pool.values("compactions")), "compaction")
    return (
        f"{counted(pool.count, 'request')} sent {limit} to {peak} tokens of context",
        f"{how} That adds {added}, and each takes about a minute.",
    )
