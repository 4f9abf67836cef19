"""Step 6.

Prices per model: the user's own, else those bundled with genai-prices. Nothing is fetched.
"""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from typing import Any

from msgspec import Struct

from turnclock.analyzer.metrics.cost import Counts
from turnclock.analyzer.model.clock import moment

_BEDROCK = re.compile(r"(?:^|[./])(?:anthropic|amazon|meta|mistral|cohere|deepseek|openai|qwen)\.")
_LOCAL_TAG = re.compile(
    r":(?:latest|\d+(?:\.\d+)?b\b)|\.gguf$|^(?:ollama|lmstudio)/", re.IGNORECASE
)
"""A local model may be named much like a hosted one, but no hosted price applies to it."""


class Rates(Struct, frozen=True):
    """Dollars per million tokens, in the order of `Counts`."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float


Tiers = tuple[tuple[int, Rates], ...]
"""Rates for a context above each size, smallest first."""


class Prices:
    def __init__(self, own: Mapping[str, Rates] | None = None) -> None:
        self.own = own or {}

    def costs(
        self, model: str, at: int | None, uses: list[Counts], summed: bool
    ) -> list[float] | None:
        tiers = ((0, self.own[model]),) if model in self.own else _bundled(model, at)
        if tiers is None:
            return None
        (_, base), *higher = tiers
        costs = []
        for uncached, output, read, written, for_an_hour in uses:
            rates = base
            for above, dearer in () if summed else higher:
                if uncached + read + written > above:
                    rates = dearer
            costs.append(
                uncached * rates.input
                + output * rates.output
                + read * rates.cache_read
                + (written - for_an_hour) * rates.cache_write
                + for_an_hour * rates.cache_write_1h
            )
        return [cost / 1e6 for cost in costs]

    def per_search(self, model: str, at: int | None) -> float | None:
        thousand = getattr(_price(model, at), "web_searches_kcount", None)
        return None if thousand is None else float(thousand) / 1000


@cache
def _model_info(model: str) -> Any:
    from genai_prices import Usage, calc_price

    if _LOCAL_TAG.search(model):
        return None
    provider = "aws" if _BEDROCK.search(model) else "google" if "@" in model[1:] else None
    for name, seller in dict.fromkeys(
        (n, p) for p in (provider, None) for n in (model, model.rpartition("/")[2])
    ):
        try:
            return calc_price(Usage(input_tokens=1), name, provider_id=seller).model
        except LookupError:
            continue
    return None


def _price(model: str, at: int | None) -> Any:
    info = _model_info(model)
    return info and info.get_prices(datetime.now(UTC) if at is None else moment(at))


@cache
def _bundled(model: str, at: int | None) -> Tiers | None:
    """The model's rates.

    Calling `calc_price` for each request would take longer than the reading.
    """
    price = _price(model, at)
    if not price or price.input_mtok is None:
        return None
    write = price.input_mtok if price.cache_write_mtok is None else price.cache_write_mtok
    columns = (
        price.input_mtok,
        price.output_mtok or 0,
        price.input_mtok if price.cache_read_mtok is None else price.cache_read_mtok,
        write,
        write if price.cache_write_1h_mtok is None else price.cache_write_1h_mtok,
    )
    starts = sorted({0, *(t.start for column in columns for t in getattr(column, "tiers", ()))})
    return tuple((start, Rates(*(_rate(c, start) for c in columns))) for start in starts)


def _rate(column: Any, above: int) -> float:
    reached = [tier.price for tier in getattr(column, "tiers", ()) if tier.start <= above]
    return float(reached[-1] if reached else getattr(column, "base", column))
