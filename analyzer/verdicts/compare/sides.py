"""One side of a comparison: logs, a saved report, or an arm of an eval."""

from collections.abc import Callable
from functools import cache

from turnclock.analyzer.metrics.catalog import Figure
from turnclock.analyzer.metrics.totals import report_of
from turnclock.analyzer.model.codes import NO_COMMANDS, NO_LISTS
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.report import Identity, SessionReport, has_blind_spot, is_lost
from turnclock.analyzer.model.selection import Selection
from turnclock.analyzer.sources.programs import is_well_known
from turnclock.analyzer.verdicts.compare.shapes import SideSummary

_ACTIVE_TIME = Figure.named("active-time")


class Side:
    def __init__(self, name: str, selection: Selection, whole: Selection | None = None) -> None:
        """If `selection` is redacted, `whole` has its text, which decides what steps match."""
        self.name, self.selection, self.whole = name, selection, whole or selection
        self.sessions, self.skipped = selection.report["sessions"], selection.report["skipped"]
        arms = sorted({run["evalRun"]["arm"] for run in self.sessions if "evalRun" in run})
        if len(arms) > 1:
            raise TurnclockError(
                f"{name} holds several arms ({', '.join(arms)}); name one arm's folder"
            )

    @classmethod
    def of(cls, name: str, sessions: list[SessionReport]) -> "Side":
        return cls(name, Selection.of(report_of(sessions, [])))

    @property
    def runs(self) -> list[SessionReport]:
        """A run lost to the provider says nothing about the agent."""
        return [s for s in self.sessions if not is_lost(s)]

    def by_case(self) -> dict[str | None, list[SessionReport]]:
        cases: dict[str | None, list[SessionReport]] = {_case_of(s): [] for s in self.sessions}
        for run in self.runs:
            cases[_case_of(run)].append(run)
        return cases

    @property
    def lists_steps(self) -> bool:
        return not any(has_blind_spot(run, NO_LISTS) for run in self.sessions)

    def median_run(self, case: str | None, figure: Figure = _ACTIVE_TIME) -> SessionReport:
        """Of the two runs in the middle, it is the lower one."""
        runs = self.by_case()[case]
        known = [run for run in runs if figure.read(run) is not None] or runs
        return sorted(known, key=lambda run: figure.read(run) or 0)[(len(known) - 1) // 2]

    def only(self, run: SessionReport) -> "Side":
        index = next(index for index, own in enumerate(self.sessions) if own is run)

        def part(selection: Selection) -> Selection:
            report = report_of(selection.report["sessions"][index : index + 1], [])
            return Selection(report, lambda _: selection.session_with_text(index))

        return Side(self.name, part(self.selection), part(self.whole))

    def has_log_of_its_own(self, run: Identity) -> bool:
        """The log that a saved report names may have been overwritten by another run since."""
        paths = [other["session"]["path"] for other in self.sessions]
        return not self.selection.has_saved and paths.count(run["path"]) == 1

    def describe(self) -> SideSummary:
        return {
            "name": self.name,
            "runs": len(self.runs),
            "lostRuns": len(self.sessions) - len(self.runs),
            "scripted": any(s["session"]["origin"] == "scripted" for s in self.sessions),
        }


def comparable_commands(*runs: SessionReport) -> Callable[[str], bool]:
    """Reports that were redacted one by one give different numbers to a project's own commands."""
    if any(has_blind_spot(run, NO_COMMANDS) for run in runs):
        return lambda name: False
    kept = [own for run in runs if (own := run["session"].get("keptCommands")) is not None]
    return cache(lambda name: all(is_well_known(name) or name.lower() in own for own in kept))


def _case_of(run: SessionReport) -> str | None:
    return run["evalRun"]["case"] if "evalRun" in run else None
