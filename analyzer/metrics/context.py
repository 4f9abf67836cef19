"""What filled the context.

Logs give each request's size, not its parts. Growth from one request to the next goes first to
the earlier reply, up to its output count. The rest is shared by size among the results and
prompts that came in between. So the parts are estimates, and their sum is measured.
"""

from msgspec import Struct

from turnclock.analyzer.metrics.tokens import CHARS_PER_TOKEN
from turnclock.analyzer.model.codes import MISSING_START
from turnclock.analyzer.model.report import ContextSegment
from turnclock.analyzer.model.session import Prompt, Request, Session, ToolCall

_START, _USER, _MODEL, _OTHER = range(4)
_FEWEST_LOST_TOKENS = 2_048  # Caches work in blocks, so a little less is often read.
_KEPT_SHARE = 0.9  # A context that shrank by more was rewritten, and so cannot be in the cache.
Source = int | str
"""One of the constants above, or a tool's name."""


class Segment(Struct):
    """The requests with a known context between two compactions."""

    requests: list[Request] = []
    starting_prompt: int | None = None
    """None if the log lacks its start. `sources` then has the whole first context in its place."""
    held: list[tuple[float, float]] = []
    """For each request, the tokens of the starting prompt and those of tool results."""
    results: list[tuple[ToolCall, int, int]] = []
    """A large result, its estimated tokens, and the index of the first request that held it."""
    sources: dict[Source, float] = {}
    peak: Request | None = None


def segments_of(session: Session, large_chars: int) -> list[Segment]:
    """Only results of `large_chars` or more are listed one by one."""
    runs: list[list[Request]] = [[]]
    for request in session.requests:
        if request.after_compaction:
            runs.append([])
        if request.context is not None:
            runs[-1].append(request)
    start = _starting_prompt(session, runs[0][0]) if runs[0] else None
    return [_attribute(run, start, run is runs[0], large_chars) for run in runs if run]


def _starting_prompt(session: Session, first: Request) -> int | None:
    """The first request holds earlier conversation too, if the log begins in mid-session."""
    if session.copied_requests or any(damage.code == MISSING_START for damage in session.damage):
        return None
    typed = first.prompt.chars // CHARS_PER_TOKEN if first.prompt else 0
    return max(0, (first.context or 0) - typed)


def _attribute(
    requests: list[Request], start: int | None, is_first: bool, large_chars: int
) -> Segment:
    sizes = [request.context or 0 for request in requests]
    peak_index = sizes.index(max(sizes))
    front = sizes[0] if start is None else min(start, sizes[0])
    segment = Segment(requests, start, [(front, 0)], peak=requests[peak_index])
    sources: dict[Source, float] = {_START: front, _USER: 0, _MODEL: 0, _OTHER: 0}
    sources[_USER if is_first else _OTHER] = sizes[0] - front
    segment.sources = dict(sources)
    for index in range(1, len(requests)):
        before, growth = requests[index - 1], sizes[index] - sizes[index - 1]
        if growth < 0:
            _shrink(sources, sizes[index - 1], sizes[index])
        else:
            said = min(growth, _output_of(before))
            sources[_MODEL] += said
            prompt = requests[index].prompt if requests[index].prompt is not before.prompt else None
            per_char = _share(sources, growth - said, before.calls, prompt)
            for call in before.calls:
                if call.output_chars and call.output_chars >= large_chars:
                    segment.results.append((call, round(per_char * call.output_chars), index))
        talk = sources[_USER] + sources[_MODEL] + sources[_OTHER]
        segment.held.append((sources[_START], sizes[index] - sources[_START] - talk))
        if index == peak_index:
            segment.sources = dict(sources)
    return segment


def _output_of(request: Request) -> int:
    """Where the log lacks the count, the reply's size gives an estimate."""
    if request.usage and request.usage.output is not None:
        return request.usage.output
    return (request.most_output or 0) // CHARS_PER_TOKEN


def _share(
    sources: dict[Source, float], tokens: int, calls: list[ToolCall], prompt: Prompt | None
) -> float:
    """Shares the tokens among results and prompt by size, and returns the tokens per character.

    Each counts one character more than it has, so that a result with only an image gets a share.
    """
    weight = prompt.chars + 1 if prompt else 0
    for call in calls:
        weight += (call.output_chars or 0) + 1
    if not weight:
        sources[_OTHER] += tokens
        return 0
    per_char = tokens / weight
    if prompt:
        sources[_USER] += per_char * (prompt.chars + 1)
    for call in calls:
        sources[call.name] = sources.get(call.name, 0) + per_char * ((call.output_chars or 0) + 1)
    return per_char


def _shrink(sources: dict[Source, float], before: int, after: int) -> None:
    """The log does not say what was dropped, so all but the starting prompt shrink alike."""
    start = sources[_START]
    scale = (after - start) / (before - start) if after > start else 0
    for source in sources:
        sources[source] *= scale
    sources[_START] = min(start, after)


def lost_tokens(before: Request, request: Request) -> int:
    """The tokens that were in the cache and in the context, but were not read from the cache."""
    old, new = before.usage, request.usage
    if not (old and new) or before.model != request.model:
        return 0
    context = request.context or 0
    lost = min(old.cache_read + old.cache_write, context) - new.cache_read
    is_kept = context >= _KEPT_SHARE * (before.context or 0)
    return lost if is_kept and lost >= _FEWEST_LOST_TOKENS else 0


def describe(segment: Segment) -> ContextSegment:
    peak = segment.peak or segment.requests[0]
    tokens = {source: int(share) for source, share in segment.sources.items()}
    tokens[max(tokens, key=tokens.__getitem__)] += (peak.context or 0) - sum(tokens.values())
    tools = [(name, count) for name, count in tokens.items() if isinstance(name, str) and count]
    start = None if segment.starting_prompt is None else tokens[_START]
    return {
        "line": peak.line,
        "contextTokens": peak.context or 0,
        "estimate": True,
        "startingPrompt": start,
        "userText": tokens[_USER],
        "modelOutput": tokens[_MODEL],
        "tools": dict(sorted(tools, key=lambda item: -item[1])),
        "other": tokens[_OTHER] + tokens[_START] - (start or 0),
    }
