"""Prices per model: the user's own, else those bundled with genai-prices. Nothing is fetched."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from typing import Any, NamedTuple

from msgspec import msgpack

from turnclock.analyzer.metrics.billing import HALF_HOUR_MS, billing_of
from turnclock.analyzer.metrics.cost import Rates, Steps, bill_costs
from turnclock.analyzer.model.clock import moment
from turnclock.analyzer.model.session import Session
from turnclock.analyzer.pipeline.store import Store

_BEDROCK = re.compile(r"(?:^|[./])(?:anthropic|amazon|meta|mistral|cohere|deepseek|openai|qwen)\.")
_LOCAL_TAG = re.compile(
    r":(?:latest|\d+(?:\.\d+)?b\b)|\.gguf$|^(?:ollama|lmstudio)/", re.IGNORECASE
)
"""A local model may be named much like a hosted one, but no hosted price applies to it."""
_HALF_PRICE = ("batch", "flex")
"""The providers sell these tiers at half price. The list lacks them for many older models."""


class _Tariff(NamedTuple):
    steps: Steps | None
    per_search: float | None
    factor: float | None
    """The service tier's price of input, as a multiple of the standard one."""


_Tariffs = dict[tuple[str, int, str | None], _Tariff]
"""The bundled prices of models, each in one half hour and one service tier."""


class Prices:
    def __init__(self, own: Mapping[str, Rates] | None = None) -> None:
        self.own = own or {}
        self._known: _Tariffs = {}

    def steps(self, model: str, at: int | None, tier: str | None) -> Steps | None:
        if model not in self.own:
            return self._tariff(model, at, tier).steps
        factor = self._tariff(model, at, tier).factor if tier else None
        return _scaled([(0, self.own[model])], factor or 1)

    def knows_tier(self, model: str, at: int | None, tier: str) -> bool:
        return self._tariff(model, at, tier).factor is not None

    def per_search(self, model: str, at: int | None) -> float | None:
        return self._tariff(model, at, None).per_search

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

    def _tariff(self, model: str, at: int | None, tier: str | None) -> _Tariff:
        """A session without a date gets today's prices."""
        if at is None:
            at = int(time.time() * 1000 // HALF_HOUR_MS * HALF_HOUR_MS)
        if (key := (model, at, tier)) not in self._known:
            self._known[key] = _bundled(model, moment(at), tier)
        return self._known[key]


def _bundled(model: str, when: datetime, tier: str | None) -> _Tariff:
    info = _model_info(model)
    price = info and info.get_prices(when)
    thousand = getattr(price, "web_searches_kcount", None)
    steps, factor = _steps(price), 0.5 if tier in _HALF_PRICE else None
    if tier and steps and steps[0][1].input:
        if variant := _variant(info, when, tier):
            steps, factor = variant, variant[0][1].input / steps[0][1].input
        elif factor := _factor_today(info, tier) or factor:
            steps = _scaled(steps, factor)
    return _Tariff(steps, None if thousand is None else float(thousand) / 1000, factor)


def _variant(info: Any, when: datetime, tier: str) -> Steps | None:
    """Each provider has a name of its own for the setting that chooses a service tier."""
    context = dict.fromkeys(("speed", "service_tier", "processing"), tier)
    steps = _steps(info.get_prices(when, context))
    return None if steps == _steps(info.get_prices(when)) else steps


def _factor_today(info: Any, tier: str) -> float | None:
    """The list dates many tiers from the day on which it learnt of them, though they are older.

    It has the fast mode of Opus 4.6 and 4.7 only as a model that OpenRouter sells.
    """
    today = datetime.now(UTC)
    standard, variant = _steps(info.get_prices(today)), _variant(info, today, tier)
    name = re.sub(r"(\d)-(\d)$", r"\1.\2", f"anthropic/{info.id}") + f"-{tier}"
    if not variant and (apart := _found(name, "openrouter")) and apart.id == name:
        variant = _steps(apart.get_prices(today))
    if standard and variant and standard[0][1].input:
        return variant[0][1].input / standard[0][1].input
    return None


def _scaled(steps: Steps, factor: float) -> Steps:
    return [(above, Rates(*(rate * factor for rate in rates))) for above, rates in steps]


@cache
def _model_info(model: str) -> Any:
    if _LOCAL_TAG.search(model):
        return None
    provider = "aws" if _BEDROCK.search(model) else "google" if "@" in model[1:] else None
    names = (model, model.rpartition("/")[2])
    found = (_found(name, seller) for seller in (provider, None) for name in names)
    return next(filter(None, found), None)


@cache
def _found(name: str, seller: str | None) -> Any:
    from genai_prices import Usage, calc_price

    try:
        return calc_price(Usage(input_tokens=1), name, provider_id=seller).model
    except LookupError:
        return None


def _steps(price: Any) -> Steps | None:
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
