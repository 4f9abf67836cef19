"""One side of a comparison: logs, a saved report, or an arm of an eval."""

import os
from pathlib import PurePath

from turnclock.analyzer.metrics.totals import report_of
from turnclock.analyzer.model.codes import NO_LISTS
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.report import SessionReport, has_blind_spot, is_lost
from turnclock.analyzer.model.selection import Selection
from turnclock.analyzer.verdicts.compare.shapes import RunName, SideSummary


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

    @property
    def lists_steps(self) -> bool:
        return not any(has_blind_spot(run, NO_LISTS) for run in self.sessions)

    def median_run(self, case: str | None) -> RunName:
        runs = sorted(self.by_case()[case], key=lambda run: run["timing"]["activeMs"] or 0)
        identity = runs[(len(runs) - 1) // 2]["session"]
        path, named = identity["path"], os.path.expanduser(self.name)
        is_alone = [run["session"]["path"] for run in self.sessions].count(path) == 1
        # The file that a saved report names may have been overwritten by another run since.
        is_saved = os.path.exists(named) and not PurePath(path).is_relative_to(named)
        is_its_log = is_alone and not is_saved and os.path.isfile(path)
        return {"id": identity["id"], "path": path if is_its_log else None}

    def describe(self) -> SideSummary:
        return {
            "name": self.name,
            "runs": len(self.runs),
            "lostRuns": len(self.sessions) - len(self.runs),
            "scripted": any(s["session"]["origin"] == "scripted" for s in self.sessions),
        }


def _case_of(run: SessionReport) -> str | None:
    return run["evalRun"]["case"] if "evalRun" in run else None
