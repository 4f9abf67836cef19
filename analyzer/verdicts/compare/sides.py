"""One side of a comparison: logs, a saved report, or an arm of an eval."""

from turnclock.analyzer.metrics.totals import report_of
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.report import SessionReport, is_lost
from turnclock.analyzer.model.selection import Selection
from turnclock.analyzer.verdicts.compare.shapes import SideSummary


class Side:
    def __init__(self, name: str, selection: Selection) -> None:
        self.name, self.selection = name, selection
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

    def describe(self) -> SideSummary:
        return {
            "name": self.name,
            "runs": len(self.runs),
            "lostRuns": len(self.sessions) - len(self.runs),
            "scripted": any(s["session"]["origin"] == "scripted" for s in self.sessions),
        }


def _case_of(run: SessionReport) -> str | None:
    return run["evalRun"]["case"] if "evalRun" in run else None
