"""Prices per model: the user's own, else those bundled with genai-prices. Nothing is fetched."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

from msgspec import msgpack

from turnclock.analyzer.metrics.billing import HALF_HOUR_MS, billing_of
from turnclock.analyzer.metrics.cost import Rates, Tiers, bill_costs
from turnclock.analyzer.model.clock import moment
from turnclock.analyzer.model.session import Session
from turnclock.analyzer.pipeline.store import Store

_BEDROCK = re.compile(r"(?:^|[./])(?:anthropic|amazon|meta|mistral|cohere|deepseek|openai|qwen)\.")
_LOCAL_TAG = re.compile(
    r":(?:latest|\d+(?:\.\d+)?b\b)|\.gguf$|^(?:ollama|lmstudio)/", re.IGNORECASE
)
"""A local model may be named much like a hosted one, but no hosted price applies to it."""


class _Tariff(NamedTuple):
    tiers: Tiers | None
    per_search: float | None


_Tariffs = dict[tuple[str, int], _Tariff]
"""The bundled prices of models, each in one half hour."""


class Prices:
    def __init__(self, own: Mapping[str, Rates] | None = None) -> None:
        self.own = own or {}
        self._known: _Tariffs = {}

    def tiers(self, model: str, at: int | None) -> Tiers | None:
        return [(0, self.own[model])] if model in self.own else self._tariff(model, at).tiers

    def per_search(self, model: str, at: int | None) -> float | None:
        return self._tariff(model, at).per_search

    def costs(self, session: Session) -> list[float | None]:
        """The dollars of each bill of a session and its subagents, or None if it has no price."""
        costs: list[float | None] = []
        for billing in map(billing_of, session.family()):
            costs += [] if billing["loggedUsd"] is None else [billing["loggedUsd"]]
            costs += bill_costs(billing, self)[1]
        return costs

    @contextmanager
    def remembered_in(self, store: Store) -> Iterator[None]:
        """Loading the price list takes a third of a second, so what it answered is stored."""
        key = store.key("prices")
        if stored := store.get(key):
            self._known |= msgpack.decode(stored, type=_Tariffs)
        before = len(self._known)
        yield
        if len(self._known) > before:
            store.put(key, msgpack.encode(self._known))

    def _tariff(self, model: str, at: int | None) -> _Tariff:
        """A session without a date gets today's prices."""
        key = model, int(time.time() * 1000 // HALF_HOUR_MS * HALF_HOUR_MS) if at is None else at
        if key not in self._known:
            info = _model_info(model)
            price = info and info.get_prices(moment(key[1]))
            thousand = getattr(price, "web_searches_kcount", None)
            self._known[key] = _Tariff(
                _tiers(price), None if thousand is None else float(thousand) / 1000
            )
        return self._known[key]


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


def _tiers(price: Any) -> Tiers | None:
    """Calling the library's `calc_price` for each request would take longer than the reading."""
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
