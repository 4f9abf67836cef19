"""The most work that a missing part of a log can hold, judged by the parts that are there."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

from turnclock.analyzer.metrics.breakdown import WallTime
from turnclock.analyzer.model.session import Compaction, Gap, Request, Session, Unseen

_TITLE_TOKENS = 1000
_CACHE_LIFETIME_MS = 300_000
_FEWEST_TOKENS_PER_CALL = 10
_REMINDER_TOKENS = 10_000
"""An allowance for what an agent adds to a request without logging it."""
_LAST_REPLY_TOKENS = 8000
"""An allowance for a reply whose size no later request shows."""


def together(parts: Iterable[Unseen | None]) -> Unseen | None:
    """A quantity is bounded only if it is bounded in every part."""
    listed: list[Any] = [part or {} for part in parts]
    ways: dict[str, Any] = {"contextTokens": max, "models": lambda own: sorted({*chain(*own)})}
    total: Any = {
        key: ways.get(key, sum)([part[key] for part in listed])
        for key in Unseen.__annotations__
        if listed and all(key in part for part in listed)
    }
    return total or None


class Yardstick:
    """Measures what a thread's log leaves out by the largest requests that it shows."""

    def __init__(self, session: Session, wall: WallTime) -> None:
        self.session, self.wall = session, wall

    def requests(self, count: int) -> Unseen:
        """Requests that are each as large as any in the session could be."""
        unseen: Unseen = {"requests": count, **self.time(1)}
        if self._sized:
            unseen |= _tokens(count, self._context, max(self._output, _LAST_REPLY_TOKENS))
        return unseen

    def usage_of(self, requests: Sequence[Request]) -> Unseen | None:
        """The tokens of requests that are in the log without their usage."""
        sizes = [self._size_between(*self._around(request.line)) for request in requests]
        return together(size and _tokens(1, *size) for size in sizes)

    def in_a_row(self, work: Unseen) -> Unseen:
        """Adds the input of requests that followed each other, so that they could use the cache.

        The whole context is written at the start, after a compaction and when the cache expires.
        """
        if "contextTokens" not in work:
            return work
        count, context = work["requests"], work["contextTokens"]
        writes = min(count, 2 + work["ms"] // _CACHE_LIFETIME_MS) if self._is_cached else count
        return {
            **work,
            "inputTokens": writes * context,
            "cacheReadTokens": (count - writes) * context,
            # All output stays in the context until a compaction.
            "outputTokens": min(work["outputTokens"], 2 * context),
        }

    def outputs(self, replies: Sequence[Request]) -> Unseen:
        """The output of replies whose input is known."""
        return _tokens(1, 0, sum(reply.most_output or self._output for reply in replies))

    def summaries(self, count: int) -> Unseen:
        """A compaction's summary is no longer than the context that it opens."""
        unseen = self.requests(count)
        if self._sized:
            after = [r.context or 0 for r in self._sized if r.after_compaction]
            unseen["outputTokens"] = count * max([self._output, _LAST_REPLY_TOKENS, *after])
        return unseen

    def title(self) -> Unseen:
        """A title is made from the first prompt, which the first request holds too."""
        return _tokens(1, self._sized[0].context or 0, _TITLE_TOKENS) if self._sized else {}

    def time(self, spans: int) -> Unseen:
        """A span without times still lies within the session."""
        return {} if self.wall.duration is None else {"ms": spans * self.wall.duration}

    def records(self, gap: Gap) -> Unseen | None:
        """Unless the log numbers its records, as many requests as fit into the gap are missing."""
        requests = self.session.requests
        if self._shares_its_file:
            return None  # The gap may hold another thread's work, of any length and size.
        if requests[1:] and requests[0].line == requests[-1].line:
            return None  # All records are on one line, so the gap cannot be placed among them.
        after = bisect_left(requests, gap.line, key=lambda request: request.line)
        start = requests[after - 1].start if after else self.wall.start
        # The next request may have lost a call, which ran until the request after that.
        later = [r for r in requests[after : after + 2] if r.prompt is requests[after].prompt]
        end = later[-1].end if later else self._end
        window = None if start is None or end is None else abs(end - start)
        ms = window if gap.ms is None else gap.ms
        if gap.records:
            count = gap.records
        elif ms is not None and self._quickest_ms:
            count = 1 + ms // self._quickest_ms
        else:
            return None
        unseen: Unseen = {"requests": count}
        if size := self._size_in_gap(gap.line, count):
            unseen |= {"contextTokens": size[0], "outputTokens": count * size[1], "ms": ms or 0}
            unseen = self.in_a_row(unseen)
            unseen["toolCalls"] = count + unseen["outputTokens"] // _FEWEST_TOKENS_PER_CALL
        if window is None:
            unseen.pop("ms", None)
        else:
            unseen["ms"] = max(window, ms or 0)
        return unseen

    def line(self, number: int | None) -> Unseen | None:
        """An unreadable line between replies is a gap. After them, the log may have been cut."""
        requests = self.session.requests
        if number and requests and requests[0].line < number < requests[-1].line:
            return self.records(Gap(number, None))
        return None

    def _size_in_gap(self, line: int, count: int) -> tuple[int, int] | None:
        """With room for several requests, the context may have grown and been compacted unseen."""
        previous, following, compactions = self._around(line)
        size = self._size_between(previous, following, compactions)
        if size is None or count == 1 or compactions or following is None:
            return size
        before = previous.context
        cached = following.usage.cache_read if following.usage else 0
        # A compaction spoils the cache, so a request that finds little there may have followed one.
        if before is None or (self._is_cached and 2 * cached < before):
            return None
        others = (pair for pair in pairwise(self._sized) if pair[1] is not following)
        return max(size[0], before + count * _most_growth(others)), size[1]

    def _around(self, line: int) -> tuple[Request, Request | None, list[int | None]]:
        """The requests on either side of a line, and the contexts of compactions between them."""
        after = bisect_left(self._sized, line, key=lambda request: request.line)
        previous = self._sized[after - 1] if after else Request(0)
        following = self._sized[after] if after < len(self._sized) else None
        between = [
            compaction.context
            for compaction in self.session.compactions
            if compaction.line > previous.line
            and (not following or _began_by(compaction, following))
        ]
        return previous, following, between

    def _size_between(
        self, previous: Request, following: Request | None, between: list[int | None]
    ) -> tuple[int, int] | None:
        """The most context and output of a request whose own size is unknown, by its neighbours."""
        if following and not between:
            before, later = previous.context or 0, following.context or 0
            # If the context was halved, a compaction is among what is missing.
            return (max(before, later), self._output) if 2 * later > before else None
        # A compaction hints that the context had outgrown all the requests that are left.
        stated = [context for context in between if context is not None]
        if not self._sized or stated != between:
            return None
        return max([self._context, *stated]), max(self._output, _LAST_REPLY_TOKENS)

    @property
    def _end(self) -> int | None:
        wall = self.wall
        return None if wall.start is None or wall.duration is None else wall.start + wall.duration

    @cached_property
    def _sized(self) -> list[Request]:
        return [request for request in self.session.requests if request.context]

    @cached_property
    def _growth(self) -> int:
        """The most that the context grew from one request to the next."""
        return _most_growth(pairwise(self._sized))

    @cached_property
    def _output(self) -> int:
        """A reply becomes part of the next context, so the growth covers one without a count."""
        return max([self._growth, *(r.usage.output or 0 for r in self._sized if r.usage)])

    @cached_property
    def _context(self) -> int:
        """A request is no larger than the next one, unless the log ends or is compacted there."""
        lasts = [a for a, b in pairwise(self._sized) if b.after_compaction] + self._sized[-1:]
        longest_prompt = max([0, *(prompt.chars for prompt in self.session.prompts[1:])])

        def next_at_most(last: Request) -> int:
            # A token is at least one character.
            added = sum(call.output_chars or 0 for call in last.calls) or longest_prompt
            output = (last.usage and last.usage.output) or last.most_output or 0
            return (last.context or 0) + max(self._growth, output + added) + _REMINDER_TOKENS

        return max([0, *map(next_at_most, lasts), *(r.context or 0 for r in self._sized)])

    @cached_property
    def _shares_its_file(self) -> bool:
        """A server logs every conversation in one file, and some agents log subagents there."""
        session = self.session
        has_inside = any(own.path == session.path for own in session.subagents)
        return session.seen_by_server or session.may_hold_subagents or has_inside

    @cached_property
    def _is_cached(self) -> bool:
        return any(request.usage.cache_read for request in self._sized if request.usage)

    @cached_property
    def _quickest_ms(self) -> int | None:
        return min((r.duration for r in self._sized if r.duration), default=None)


def _most_growth(steps: Iterable[tuple[Request, Request]]) -> int:
    return max([0, *((later.context or 0) - (earlier.context or 0) for earlier, later in steps)])


def _tokens(count: int, context: int, output: int) -> Unseen:
    """Requests of this size, none of which is known to have used the cache."""
    return {
        "contextTokens": context,
        "inputTokens": count * context,
        "cacheReadTokens": 0,
        "outputTokens": count * output,
    }


def _began_by(compaction: Compaction, request: Request) -> bool:
    """Copilot CLI compacts in the background, and logs that only after later requests."""
    if compaction.line < request.line:
        return True
    return None not in (compaction.start, request.end) and (compaction.start or 0) < (
        request.end or 0
    )
