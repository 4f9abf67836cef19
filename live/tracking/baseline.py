"""The runs on the data branch with which a change is compared."""

from msgspec import Struct

from turnclock.analyzer.metrics.commits import TRACKED, Runs, by_case, by_commit, shifts
from turnclock.analyzer.metrics.totals import report_of
from turnclock.analyzer.model.codes import REDACTED
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.selection import Selection
from turnclock.analyzer.pipeline.once import saved_once
from turnclock.analyzer.pipeline.saved import SavedFile
from turnclock.analyzer.verdicts.compare.sides import Side

_ENOUGH_RUNS = 10


class Baseline(Struct):
    side: Side
    commits: dict[str | None, Runs]
    """All the commits that were read, for the trend."""


def runs_in(reports: list[SavedFile]) -> Runs:
    runs = [saved.record for saved in saved_once(reports, [], in_each_commit=True)]
    return sorted(runs, key=lambda run: run["session"]["startedAt"] or "")


def baseline_of(reports: list[SavedFile], gated: list[str]) -> Baseline:
    """Goes back from the newest commit until each of its cases has enough runs.

    It stops at a shift, since the runs before that no longer show how the branch behaves.
    """
    if not (commits := by_commit(runs_in(reports))):
        first = reports[-1].skipped[0]
        raise TurnclockError(f"no baseline could be read: {first['path']}: {first['reason']}")
    moved = {shift["commit"] for shift in shifts(commits, [*dict.fromkeys([*TRACKED, *gated])])}
    cases: dict[str | None, Runs] = {}
    for commit, runs in reversed(commits.items()):
        own = by_case(runs, with_arms=False)
        cases = {case: [*own.get(case, ()), *later] for case, later in cases.items()} or own
        if commit in moved or min(map(len, cases.values()), default=0) >= _ENOUGH_RUNS:
            break
    chosen = [run for runs in cases.values() for run in runs]
    # A report that cannot be read matters if it would have been among those chosen.
    ids = set(map(id, chosen))
    used = (i for i, file in enumerate(reports) if any(id(s.record) in ids for s in file.sessions))
    unread = [file.skipped[0] for file in reports[next(used, 0) :] if not file.sessions]
    name = commits[next(reversed(commits))][0]["session"].get("branch")
    side = Side(
        name if name and name != REDACTED else "base", Selection.of(report_of(chosen, unread))
    )
    return Baseline(side, commits)
