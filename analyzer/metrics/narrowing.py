"""Choosing among the sessions of a page: by agent, project, model, dates and words."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from turnclock.analyzer.metrics.days import Day
from turnclock.analyzer.model.report import SessionReport

_Date = Annotated[str, Meta(pattern=r"^(\d{4}-\d\d-\d\d)?$")]


class Narrowing(Struct, frozen=True):
    """An empty field lets everything pass. Names must match whole, since a page lists them."""

    agent: str = ""
    project: str = ""
    model: str = ""
    since: _Date = ""
    until: _Date = ""
    """Both of these days are included."""
    find: Annotated[str, Meta(max_length=500)] = ""

    def includes(self, day: Day) -> bool:
        if self.model and self.model not in day.models:
            return False
        if not (self.since or self.until):
            return True
        return day.date is not None and self.since <= day.date <= (self.until or day.date)

    def passes(self, session: SessionReport, days: Sequence[Day]) -> bool:
        """A session passes if it did any work on the chosen days, with the chosen model."""
        identity = session["session"]
        is_named = self.agent in ("", identity["agent"]) and self.project in (
            "",
            identity["project"],
        )
        return is_named and any(map(self.includes, days))


class Match(NamedTuple):
    turn: int
    """The number of the turn whose prompt holds the words, or 0 for the session's name."""
    text: str
    start: int
    """Where in the text they are."""


class Searchable:
    """A session's name, and then its prompts in order."""

    def __init__(self, texts: list[str]) -> None:
        self._texts, self._lower = texts, [text.lower() for text in texts]

    def find(self, typed: str) -> Match | None:
        """The first text with the words as they were typed, or else one with all of them."""
        words = typed.lower().split()
        for wanted in ([" ".join(words)], words):
            for turn, text in enumerate(self._lower):
                if all(word in text for word in wanted):
                    return Match(turn, self._texts[turn], text.index(wanted[0]))
        return None
