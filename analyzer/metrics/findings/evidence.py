"""What the rules look at, and what they return."""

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
from turnclock.analyzer.model.session import Request, Session, Span, ToolCall

UNCACHED, OUTPUT, READ, WRITTEN, FOR_AN_HOUR = range(5)
Words = tuple[str, str]
"""A finding's message and its remedy."""


class Evidence(Struct):
    session: Session
    work: Work
    segments: list[Segment]
    split: Split
    active_ms: int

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


class Tokens(Struct):
    """For each model, how many fewer tokens of each kind a remedy would have been billed.

    A count is negative where the remedy moves tokens to that kind.
    """

    by_model: dict[str, list[int]] = {}

    def add(self, request: Request, kind: int, count: float) -> None:
        if request.usage and request.model:
            self.by_model.setdefault(request.model, [0] * 5)[kind] += round(count)

    def add_input(self, request: Request) -> None:
        """What is new in a request would be sent with the next one, so only the rest is saved."""
        if usage := request.usage:
            is_cached = usage.cache_read or usage.cache_write
            self.add(
                request,
                READ if is_cached else UNCACHED,
                usage.cache_read if is_cached else usage.input,
            )

    def add_unread(self, request: Request, count: float) -> None:
        """Tokens that the request did not read from the cache."""
        if (usage := request.usage) and usage.cache_write > usage.input:
            self.add(request, WRITTEN, count)
            self.add(request, FOR_AN_HOUR, count if usage.cache_write_1h else 0)
        else:
            self.add(request, UNCACHED, count)

    @classmethod
    def of(cls, needless: Iterable[Request]) -> "Tokens":
        tokens = cls()
        for request in needless:
            tokens.add_input(request)
            tokens.add(request, OUTPUT, (request.usage and request.usage.output) or 0)
        return tokens


class Found(Struct):
    case: Request | ToolCall
    """The worst or the first case, which the message names."""
    details: dict[str, Any]
    """The further arguments of the function that words the finding."""
    ms: int | None = None
    tokens: int | None = None
    saves_ms: int | None = None
    saves: Tokens = field(default_factory=Tokens)


def and_more(items: int) -> str:
    return f" (+{items - 1} more)" if items > 1 else ""


def spent(requests: list[Request]) -> tuple[int | None, int | None]:
    tokens = (r.context + (r.usage.output or 0) for r in requests if r.context and r.usage)
    return known_sum(r.duration for r in requests), known_sum(tokens)


def whole(spans: Iterable[Span]) -> dict[Span, float]:
    return {span: span.duration for span in spans if span.duration is not None}


def with_setting(remedy: str, setting: str) -> str:
    return f"{remedy}: set {setting}." if setting else f"{remedy}."
