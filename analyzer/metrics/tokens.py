"""Counting tokens so that they can be priced later, at the rates of the requests that held them."""

from turnclock.analyzer.model.record import Tally
from turnclock.analyzer.model.session import Usage, all_input

UNCACHED, OUTPUT, READ, WRITTEN, FOR_AN_HOUR = range(5)
CHARS_PER_TOKEN = 4
# Some models cost more above an input of 128k, 200k, 256k or 272k. All are multiples of the step.
_SMALLEST_THRESHOLD = 128_000
_SIZE_STEP = 8_000


class Tokens:
    """A count may be negative, as when a remedy moves tokens from one kind to another."""

    def __init__(self) -> None:
        self._counts: dict[tuple[str | None, str | None, int], list[float]] = {}

    def at_rates_of(self, usage: Usage) -> list[float]:
        """The counts, by kind, of the tokens that are priced as this usage was."""
        size = all_input(usage)
        size = 0 if size <= _SMALLEST_THRESHOLD else size - (size - 1) % _SIZE_STEP
        return self._counts.setdefault((usage.model, usage.tier, size), [0.0] * 5)

    def add(self, usage: Usage, kind: int, count: float) -> None:
        self.at_rates_of(usage)[kind] += count

    def add_input(self, usage: Usage, read: float, unread: float) -> None:
        """What was not read from the cache is written to it in the same share as in `usage`."""
        counts = self.at_rates_of(usage)
        counts[READ] += read
        if not usage.cache_write:
            counts[UNCACHED] += unread
        elif unread:
            share = unread / (usage.input + usage.cache_write)
            counts[UNCACHED] += share * usage.input
            counts[WRITTEN] += share * usage.cache_write
            counts[FOR_AN_HOUR] += share * usage.cache_write_1h

    def add_slice(self, usage: Usage, start: float, count: float) -> None:
        """The input from this place on. A cache holds the front of a request."""
        read = min(count, max(0, usage.cache_read - start))
        self.add_input(usage, read, count - read)

    def add_request(self, usage: Usage, times: float = 1) -> None:
        """What a request costs, without its new input, which the next would have sent instead."""
        is_cached = usage.cache_read or usage.cache_write
        self.add_input(usage, times * usage.cache_read, 0 if is_cached else times * usage.input)
        self.add(usage, OUTPUT, times * (usage.output or 0))

    def tally(self) -> Tally:
        return [
            (model or "", tier, size, list(map(round, counts)))
            for (model, tier, size), counts in self._counts.items()
        ]
