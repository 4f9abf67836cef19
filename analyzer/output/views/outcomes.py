"""Verdicts as test cases, for JUnit and annotations. They never hold conversation text."""

from collections.abc import Iterable
from dataclasses import dataclass

from turnclock.analyzer.output.views.document import Note, Tone
from turnclock.analyzer.verdicts.budgets import explain
from turnclock.analyzer.verdicts.shapes import Doubt, Status

LABELS: dict[Status, str] = {"pass": "pass", "fail": "FAIL", "inconclusive": "INCONCLUSIVE"}
_TONES: dict[Status, Tone] = {"pass": "good", "fail": "bad", "inconclusive": "warn"}


@dataclass(slots=True, frozen=True)
class Outcome:
    group: str
    name: str
    status: Status
    message: str
    path: str | None = None
    line: int | None = None
    ms: int | None = None

    def note(self) -> Note:
        return Note(self.message, _TONES[self.status], LABELS[self.status])


def with_doubts(message: str, doubts: Iterable[Doubt]) -> str:
    return "; ".join([message, *map(explain, doubts)])


def doubt_outcomes(group: str, doubts: Iterable[Doubt]) -> list[Outcome]:
    return [
        Outcome(
            group, doubt["reason"], "pass" if doubt["allowed"] else "inconclusive", explain(doubt)
        )
        for doubt in doubts
    ]
