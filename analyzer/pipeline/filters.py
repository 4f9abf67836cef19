"""Choosing sessions by time, agent, project and model."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta
from pathlib import Path

from msgspec import Struct

from turnclock.analyzer.model.clock import epoch_ms, iso_time
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.report import SessionReport, ended_at, started_at, threads
from turnclock.analyzer.readers import agent_name, agent_of, project_of
from turnclock.analyzer.wording.units import local_time, parse


class Filters(Struct, frozen=True):
    since: int | None = None
    until: int | None = None
    agents: tuple[str, ...] = ()
    projects: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    last: bool = False
    ids: tuple[str, ...] = ()
    """Whole ids of sessions, or their starts or ends."""

    @classmethod
    def typed(
        cls,
        since: str | None,
        until: str | None,
        agents: Iterable[str] | None,
        projects: Iterable[str] | None,
        models: Iterable[str] | None,
        last: bool,
    ) -> "Filters":
        return cls(
            point_in_time(since, end_of_day=False) if since else None,
            point_in_time(until, end_of_day=True) if until else None,
            tuple(agent_of(name.lower()).name for name in agents or ()),
            tuple(str(Path(p).resolve()) if p.startswith(".") else p for p in projects or ()),
            tuple(models or ()),
            last,
        )

    @property
    def goes_by_time(self) -> bool:
        return self.since is not None or self.until is not None

    def describe(self) -> str:
        def local(ms: int | None) -> tuple[str, ...]:
            return () if ms is None else (local_time(iso_time(ms)),)

        parts = {
            "started from": local(self.since),
            "started before": local(self.until),
            "agent": self.agents,
            "project": self.projects,
            "model": self.models,
            "session": self.ids,
        }
        said = [f"{name} {' or '.join(values)}" for name, values in parts.items() if values]
        return ", ".join(said + ["the newest session"] * self.last)

    def choose(self, reports: Sequence[SessionReport]) -> list[int]:
        """The indexes of the reports that pass."""
        chosen = [index for index, report in enumerate(reports) if self._admits(report)]
        if self.last and chosen:
            worked = [index for index in chosen if reports[index]["timing"]["requests"] != 0]
            return [max(worked or chosen, key=lambda index: ended_at(reports[index]))]
        return chosen

    def _admits(self, report: SessionReport) -> bool:
        if self.goes_by_time:
            began = started_at(report)
            if began is None or began < (self.since or 0):
                return False
            if self.until is not None and began >= self.until:
                return False
        models = [model for thread in threads(report) for model in thread["session"]["models"]]
        return (
            (not self.agents or agent_name(report) in self.agents)
            and mentions(self.projects, [project_of(report) or ""])
            and mentions(self.models, models)
            and self.admits_id(report["session"]["id"] or "")
        )

    def admits_id(self, whole: str) -> bool:
        return not self.ids or whole.startswith(self.ids) or whole.endswith(self.ids)


def point_in_time(text: str, end_of_day: bool) -> int | None:
    """A local date or time, or a span back from now such as `7d`."""
    try:
        day = date.fromisoformat(text.strip()) + timedelta(days=end_of_day)
        return epoch_ms(datetime(day.year, day.month, day.day))
    except (ValueError, OverflowError):
        pass
    try:
        return epoch_ms(datetime.fromisoformat(text.strip()))
    except ValueError:
        pass
    try:
        return round(datetime.now().timestamp() * 1000 - parse(text, "ms"))
    except TurnclockError:
        expected = "a date such as 2026-03-31, or a span such as 7d or 12h"
        raise TurnclockError(f"{text!r} is not {expected}") from None


def mentions(wanted: tuple[str, ...], values: Sequence[str]) -> bool:
    return not wanted or any(w.lower() in value.lower() for w in wanted for value in values)
