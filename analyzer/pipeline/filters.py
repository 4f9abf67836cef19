"""Choosing sessions by time, agent, project and model."""

import re
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from math import inf

from msgspec import Struct

from turnclock.analyzer.model.clock import epoch_ms, iso_time
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.report import (
    Figures,
    Skipped,
    ended_at,
    lost_lines,
    started_at,
    threads,
)
from turnclock.analyzer.wording.units import local_time, parse


class Filters(Struct, frozen=True):
    since: int | None = None
    until: int | None = None
    agents: tuple[str, ...] = ()
    projects: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    last: bool = False
    ids: tuple[str, ...] = ()
    """Whole ids of sessions or of their subagents, or their starts or ends."""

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

    def choose(self, sessions: Sequence[Figures]) -> tuple[list[int], list[Skipped]]:
        """The indexes of the sessions that pass, and the sessions that a filter cannot place."""
        for given in self.ids:
            if not any(has_id(own, (given,)) for session in sessions for own in threads(session)):
                raise TurnclockError(
                    f"{given}: no such file or folder, and no session here has that id"
                )
        chosen: list[int] = []
        unplaced: list[Skipped] = []
        for index, session in enumerate(sessions):
            answers = self._answers(session)
            lacking = [what for what, passes in answers.items() if passes is None]
            if False in answers.values():
                continue
            if not lacking:
                chosen.append(index)
            elif (
                session["session"]["ending"]
                or session["timing"]["requests"] != 0
                or lost_lines(session)
            ):
                reason = f"has no {lacking[0]} to go by"
                unplaced.append({"path": session["session"]["path"], "reason": reason})
        if self.last and chosen:
            worked = [index for index in chosen if sessions[index]["timing"]["requests"] != 0]
            chosen = [max(worked or chosen, key=lambda index: ended_at(sessions[index]))]
        return chosen, unplaced

    def _answers(self, session: Figures) -> dict[str, bool | None]:
        """Whether the session passes each filter, or None if its log does not say."""
        identity, answers = session["session"], dict[str, bool | None]()
        if self.since is not None or self.until is not None:
            began, until = started_at(session), inf if self.until is None else self.until
            is_in_time = None if began is None else (self.since or 0) <= began < until
            answers["start time for --since or --until"] = is_in_time
        if self.agents:
            answers["agent"] = identity["agent"] in self.agents
        if self.ids:
            answers["id"] = any(has_id(thread, self.ids) for thread in threads(session))
        if self.projects:
            folders = [identity["project"], identity["cwd"]]  # They differ in a worktree.
            answers["project for --project"] = _mentions(self.projects, folders)
        if self.models:
            models = [model for thread in threads(session) for model in thread["session"]["models"]]
            answers["model for --model"] = _mentions(self.models, models)
        return answers


def point_in_time(text: str, at_its_end: bool) -> int | None:
    """A local month, date or time, or a span back from now such as `7d`."""
    if named := re.fullmatch(r"([12]\d{3})-(0?[1-9]|1[0-2])", text.strip()):
        years, month = divmod(int(named[2]) - 1 + at_its_end, 12)
        text, at_its_end = f"{int(named[1]) + years}-{month + 1:02}-01", False
    try:
        day = date.fromisoformat(text.strip()) + timedelta(days=at_its_end)
        return epoch_ms(datetime(day.year, day.month, day.day).astimezone())
    except (ValueError, OverflowError):
        pass
    try:
        return epoch_ms(datetime.fromisoformat(text.strip()).astimezone())
    except (ValueError, OverflowError):
        pass
    try:
        return round(datetime.now().timestamp() * 1000 - parse(text, "ms"))
    except TurnclockError:
        expected = "a month or a date such as 2026-03 or 2026-03-31, or a span such as 7d or 12h"
        raise TurnclockError(f"{text!r} is not {expected}") from None


def has_id(session: Figures, ids: tuple[str, ...]) -> bool:
    return is_one_of(session["session"]["id"] or "", ids)


def is_one_of(whole: str, ids: tuple[str, ...]) -> bool:
    """A user may type only the start or the end of a session's id."""
    return whole.startswith(ids) or whole.endswith(ids)


def _mentions(wanted: tuple[str, ...], values: Sequence[str | None]) -> bool | None:
    known = [value.lower() for value in values if value]
    return any(part.lower() in value for part in wanted for value in known) if known else None
