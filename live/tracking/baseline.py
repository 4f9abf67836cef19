"""The runs on the data branch with which a change is compared."""

from msgspec import Struct

from turnclock.analyzer.metrics.commits import TRACKED, Runs, by_case, shifts
from turnclock.analyzer.metrics.totals import report_of
from turnclock.analyzer.model.codes import REDACTED
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.report import Skipped
from turnclock.analyzer.model.selection import Selection
from turnclock.analyzer.pipeline.saved import SavedFile
from turnclock.analyzer.pipeline.saved_once import saved_once
from turnclock.analyzer.verdicts.compare.sides import Side

_ENOUGH_RUNS = 10


class Baseline(Struct):
    side: Side
    trend: list[Runs]
    """The runs of each report, oldest first."""


def runs_of_each(reports: dict[str, SavedFile]) -> dict[str | None, Runs]:
    """A job that was repeated on the same logs adds no runs."""
    counted = set(saved_once([], [*reports.values()], in_each_commit=True))
    runs = ((n, [s.record for s in file.sessions if s in counted]) for n, file in reports.items())
    return {name: own for name, own in runs if own}


def baseline_of(reports: dict[str, SavedFile], gated: list[str]) -> Baseline:
    """For each case of the newest commit, goes back until it has enough runs.

    It stops at a shift, since the runs before that no longer show how the branch behaves.
    """
    if not (series := runs_of_each(reports)):
        first = [*reports.values()][-1].skipped[0]
        raise TurnclockError(f"no baseline could be read: {first['path']}: {first['reason']}")
    trend = list(series.values())
    newest = trend[-1][0]["session"]
    latest = (
        run
        for runs in trend
        for run in runs
        if run["session"].get("commit") == newest.get("commit")
    )
    moved = {(s["commit"], s["case"]) for s in shifts(series, [*dict.fromkeys([*TRACKED, *gated])])}
    cases = {name: by_case(runs, with_arms=False) for name, runs in reversed(series.items())}
    chosen: Runs = []
    used = {next(iter(cases))}
    for case in by_case(latest, with_arms=False):
        own: Runs = []
        for name in (name for name in cases if case in cases[name]):
            own += cases[name][case]
            used.add(name)
            if (name, case) in moved or len(own) >= _ENOUGH_RUNS:
                break
        chosen += own
    branch = newest.get("branch")
    selection = Selection.of(report_of(chosen, _skipped_since(min(filter(None, used)), reports)))
    return Baseline(Side(branch if branch and branch != REDACTED else "base", selection), trend)


def _skipped_since(oldest: str, reports: dict[str, SavedFile]) -> list[Skipped]:
    """The reports that cannot be read, and the logs that the jobs behind the others could not."""
    return [
        {"path": f"a log of {name}", "reason": "that job's output says why"}
        if file.sessions
        else item
        for name, file in reports.items()
        for item in file.skipped[:1]
        if name >= oldest
    ]
