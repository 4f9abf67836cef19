"""What the rules look at, and what they return."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import Struct, field

from turnclock.analyzer.metrics.breakdown import Work
from turnclock.analyzer.metrics.context import Segment
from turnclock.analyzer.metrics.intervals import (
    intervals_of,
    known_sum,
    length,
    subtract,
    union,
)
from turnclock.analyzer.metrics.model_time import Split
from turnclock.analyzer.metrics.tokens import Tokens
from turnclock.analyzer.model.session import Request, Session, Span, ToolCall


class Evidence(Struct):
    session: Session
    work: Work
    segments: list[Segment]
    split: Split
    is_subagent: bool

    def sooner(self, cuts: Mapping[Span, float]) -> int | None:
        """How much sooner the thread would end if each span were shorter by so many ms.

        Time that other work filled anyway is no saving.
        """
        timed = [
            (s.start, s.end, round(ms))
            for s, ms in cuts.items()
            if s.start is not None and s.end is not None
        ]
        if not timed:
            return None
        freed = union([(max(start, end - ms), end) for start, end, ms in timed])
        low, high = freed[0][0], freed[-1][1]
        busy = [(start, end - ms) for start, end, ms in timed if end - ms > start]
        others = [
            span for span in (*self.session.requests, *self.session.calls) if span not in cuts
        ]
        busy += [(start, end) for start, end in intervals_of(others) if start < high and end > low]
        return length(subtract(freed, union(busy)))


class Found(Struct):
    """All the cases of one subject in one thread."""

    case: Span
    """The worst or the first of them."""
    subject: str | None
    count: int
    details: dict[str, Any] = {}
    """What the rule needs to word the finding."""
    ms: int | None = None
    tokens: int | None = None
    saves_ms: int | None = None
    saves: Tokens = field(default_factory=Tokens)


def spent(requests: list[Request]) -> tuple[int | None, int | None]:
    tokens = (r.context + (r.usage.output or 0) for r in requests if r.context and r.usage)
    return known_sum(r.duration for r in requests), known_sum(tokens)


def whole(spans: Iterable[Span]) -> dict[Span, float]:
    return {span: span.duration for span in spans if span.duration is not None}


def by_subject(calls: Iterable[ToolCall]) -> dict[str, list[ToolCall]]:
    groups: dict[str, list[ToolCall]] = defaultdict(list)
    for call in calls:
        groups[call.subject].append(call)
    return groups


def spared_tokens(requests: Iterable[Request]) -> Tokens:
    """The tokens that are saved if these requests are not made."""
    tokens = Tokens()
    for usage in filter(None, (request.usage for request in requests)):
        tokens.add_request(usage)
    return tokens
