"""Choosing sessions by time, agent, project and model."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

from turnclock.analyzer.model.clock import epoch_ms
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.report import SessionReport, started_at, threads
from turnclock.analyzer.readers import agent_name, project_of
from turnclock.analyzer.wording.units import parse


@dataclass(slots=True, frozen=True)
class Filters:
    since: int | None = None
    until: int | None = None
    agents: tuple[str, ...] = ()
    projects: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    last: bool = False

    def admit(self, report: SessionReport) -> bool:
        if self.since is not None or self.until is not None:
            began = started_at(report)
            if began is None or began < (self.since or 0):
                return False
            if self.until is not None and began >= self.until:
                return False
        models = [model for thread in threads(report) for model in thread["session"]["models"]]
        return (
            (not self.agents or agent_name(report) in self.agents)
            and _mentions(self.projects, [project_of(report) or ""])
            and _mentions(self.models, models)
        )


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


def _mentions(wanted: tuple[str, ...], values: list[str]) -> bool:
    return not wanted or any(w.lower() in value.lower() for w in wanted for value in values)
