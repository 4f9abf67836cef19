"""Adding up what several threads found about one subject, and whether that is worth a change."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from msgspec import Struct

from turnclock.analyzer.metrics.intervals import known_sum
from turnclock.analyzer.model.record import FindingFacts
from turnclock.analyzer.model.report import Change, Report, SessionReport
from turnclock.analyzer.model.settings import Settings

Words = tuple[str, str]
"""A finding's message and its remedy."""

_LEAST_MS, _ALWAYS_ENOUGH_MS = 60_000, 600_000
_LEAST_USD, _ALWAYS_ENOUGH_USD = 0.2, 5.0
_LEAST_SHARE = 0.05


class Case(NamedTuple):
    facts: FindingFacts
    usd: float | None
    """What the remedy would have saved here. It is negative where it would have cost more."""
    session: SessionReport
    thread: int
    """An index into the session's `threads`."""
    settings: Settings
    scope: str | None = None
    """The project or model to which it is limited, if another's cases need another change."""


class Stake(NamedTuple):
    """The time and money of the sessions in question, against which a saving is judged."""

    active_ms: int | None
    usd: float | None

    @classmethod
    def of(cls, session: SessionReport) -> "Stake":
        return cls(session["timing"]["activeMs"], session["withSubagents"]["costUsd"])

    @classmethod
    def of_all(cls, report: Report) -> "Stake":
        return cls(report["totals"]["activeMs"], report["totals"]["costUsd"])

    def share(self, saves_ms: int | None, saves_usd: float | None) -> float:
        """The larger of a saving's shares in the time and in the money."""
        of_time = (saves_ms or 0) / max(1, saves_ms or 0, self.active_ms or 0)
        return max(of_time, (saves_usd or 0) / self.usd) if self.usd else of_time

    def ranked(self, changes: Iterable[Change]) -> list[Change]:
        return sorted(changes, key=lambda own: -self.share(own["savesMs"], own["savesUsd"]))

    def is_worth_time(self, ms: int | None) -> bool:
        return _is_enough(ms, self.active_ms, _LEAST_MS, _ALWAYS_ENOUGH_MS)

    def is_worth_money(self, usd: float | None) -> bool:
        return _is_enough(usd, self.usd, _LEAST_USD, _ALWAYS_ENOUGH_USD)

    def is_worth(self, saves_ms: int | None, saves_usd: float | None) -> bool:
        return self.is_worth_time(saves_ms) or self.is_worth_money(saves_usd)


def _is_enough(saved: float | None, spent: float | None, least: float, always: float) -> bool:
    return (saved or 0) >= min(always, max(least, _LEAST_SHARE * (spent or 0)))


class Pool(Struct):
    """All the cases that one change would affect."""

    cases: list[Case]
    worst: Case
    count: int
    ms: int | None
    tokens: int | None
    saves_ms: int | None
    saves_usd: float | None

    @property
    def subject(self) -> str | None:
        return self.worst.facts["subject"]

    @property
    def details(self) -> dict[str, Any]:
        return self.worst.facts["details"]

    def values(self, detail: str) -> list[Any]:
        return [case.facts["details"][detail] for case in self.cases]

    def sessions(self) -> int:
        return len({id(case.session) for case in self.cases if case.facts["count"]})


def pools(cases: Iterable[Case], stake: Stake) -> list[Pool]:
    """The most valuable come first. Each agent has its own settings, and so its own pools."""
    alike: dict[object, list[Case]] = {}
    for case in cases:
        key = case.facts["code"], case.facts["subject"], case.settings, case.scope
        alike.setdefault(key, []).append(case)
    found = [_pool(own, stake) for own in alike.values() if any(c.facts["count"] for c in own)]
    return sorted(found, key=lambda pool: -stake.share(pool.saves_ms, pool.saves_usd))


def _pool(cases: list[Case], stake: Stake) -> Pool:
    def weight(case: Case) -> tuple[float, ...]:
        facts = case.facts
        return stake.share(facts["savesMs"], case.usd), facts["ms"] or 0, facts["tokens"] or 0

    usd = known_sum([case.usd for case in cases])
    return Pool(
        cases,
        max((case for case in cases if case.facts["count"]), key=weight),
        sum([case.facts["count"] for case in cases]),
        known_sum([case.facts["ms"] for case in cases]),
        known_sum([case.facts["tokens"] for case in cases]),
        known_sum([case.facts["savesMs"] for case in cases]),
        None if usd is None else round(min(stake.usd or 0, max(0.0, usd)), 6),
    )
