"""One side of a comparison: logs, a saved report, or an arm of an eval."""

from msgspec import Struct

from turnclock.analyzer.metrics.extras import samples_in
from turnclock.analyzer.metrics.totals import report_of
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.extras import Sample
from turnclock.analyzer.model.report import SessionReport, Skipped
from turnclock.analyzer.pipeline.run import Collected, Query, collect
from turnclock.analyzer.pipeline.saved import open_saved
from turnclock.analyzer.verdicts.compare.shapes import SideSummary
from turnclock.analyzer.verdicts.coverage import is_lost


class Side(Struct):
    name: str
    sessions: list[SessionReport]
    skipped: list[Skipped] = []
    collected: Collected | None = None
    """It is missing for results that were not read from a path."""

    def samples(self, runs: list[SessionReport]) -> list[Sample] | None:
        """The requests of these runs' main threads, unless a saved summary left them out."""
        if self.collected and any(its.samples for its in self.collected.extras):
            own = {
                id(run): its.samples
                for run, its in zip(self.sessions, self.collected.extras, strict=True)
            }
            return [sample for run in runs for sample in own[id(run)]]
        if all("requests" in run for run in runs):
            return samples_in([row for run in runs for row in run["requests"]])
        return None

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


def load_side(path: str, query: Query) -> Side:
    """Each side is read alone, so the two are never de-duplicated against each other."""
    if report := open_saved(path):
        sessions = [report["sessions"][index] for index in query.filters.choose(report["sessions"])]
        if not sessions:
            raise TurnclockError(f"{path}: the filters leave none of its sessions")
        collected = Collected.saved(report_of(sessions, report["skipped"]))
    else:
        collected = collect([path], query)
    side = Side(path, collected.report["sessions"], collected.report["skipped"], collected)
    arms = sorted({run["evalRun"]["arm"] for run in side.sessions if "evalRun" in run})
    if len(arms) > 1:
        raise TurnclockError(
            f"{path} holds several arms ({', '.join(arms)}); name one arm's folder"
        )
    return side


def _case_of(run: SessionReport) -> str | None:
    return run["evalRun"]["case"] if "evalRun" in run else None
