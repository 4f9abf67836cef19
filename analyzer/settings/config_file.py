"""The keys of `turnclock.toml`. Apart from `config`, because importing pydantic is slow."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from turnclock.analyzer.metrics.cost import Rates
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.pipeline.price_list import Prices
from turnclock.analyzer.settings.userfiles import Written, validated
from turnclock.analyzer.verdicts.budgets import Budget
from turnclock.analyzer.verdicts.coverage import Allowed

_Price = Annotated[float, Field(ge=0)]


class _ModelPrices(Written):
    input: _Price
    output: _Price
    cache_read: _Price | None = None
    cache_write: _Price | None = None

    def rates(self) -> Rates:
        read = self.input if self.cache_read is None else self.cache_read
        write = self.input if self.cache_write is None else self.cache_write
        return Rates(self.input, self.output, read, write, write)


class _Settings(Written):
    max: dict[str, Any] = Field(default_factory=dict)
    allow: list[str] = Field(default_factory=list)
    prices: dict[str, _ModelPrices] = Field(default_factory=dict)


def parse_settings(table: object, path: Path) -> tuple[list[Budget], Allowed, Prices]:
    settings = validated(_Settings, table, path)
    try:
        budgets = [Budget.of(name, limit) for name, limit in settings.max.items()]
        allow = Allowed.typed(settings.allow)
    except TurnclockError as error:
        raise TurnclockError(f"{path}: {error}") from None
    return budgets, allow, Prices({name: p.rates() for name, p in settings.prices.items()})
