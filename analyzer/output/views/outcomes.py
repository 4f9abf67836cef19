"""Verdicts as test cases, for JUnit and annotations. They never hold conversation text."""

import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable

from msgspec import Struct

from turnclock.analyzer.output.views.document import Note, Notes, Tone
from turnclock.analyzer.verdicts.shapes import Doubt, Status

LABELS: dict[Status, str] = {"pass": "pass", "fail": "FAIL", "inconclusive": "INCONCLUSIVE"}
_TONES: dict[Status, Tone] = {"pass": "good", "fail": "bad", "inconclusive": "warn"}


class Outcome(Struct, frozen=True):
    group: str
    name: str
    status: Status
    message: str
    path: str | None = None
    line: int | None = None
    ms: int | None = None

    def note(self) -> Note:
        return Note(self.message, _TONES[self.status], LABELS[self.status])


def explain(doubt: Doubt) -> str:
    verb = "accepted by" if doubt["allowed"] else "accept with"
    return f"{doubt['message']} ({verb} --allow {doubt['reason']})"


def ways_out(doubts: Iterable[tuple[Doubt, str | None]], budgets: Collection[str]) -> Notes:
    """The lines to paste. Each doubt comes with its budget's name, or None if it concerns all."""
    concerned: dict[str, set[str | None]] = defaultdict(set)
    commands: dict[str, None] = {}
    for doubt, budget in doubts:
        if not doubt["allowed"]:
            concerned[doubt["reason"]].add(budget)
            commands |= dict.fromkeys(filter(None, [doubt.get("settledBy")]))
    names = []
    for reason, own in concerned.items():
        is_general = None in own or own.issuperset(budgets)
        names += [reason] if is_general else [f"{reason}:{name}" for name in budgets if name in own]
    notes = [Note(command, label="To settle it next time:") for command in commands]
    if names:
        notes.append(Note(f"--allow {shlex.quote(','.join(names))}", label="To accept it, add:"))
    return Notes("", notes)


def with_doubts(message: str, doubts: Iterable[Doubt]) -> str:
    return "; ".join([message, *map(explain, doubts)])


def doubt_outcomes(group: str, doubts: Iterable[Doubt]) -> list[Outcome]:
    return [
        Outcome(
            group, doubt["reason"], "pass" if doubt["allowed"] else "inconclusive", explain(doubt)
        )
        for doubt in doubts
    ]
