"""The shape of an eval's outcome, as `eval --format json` prints it."""

from typing import NotRequired, TypedDict

from turnclock.analyzer.verdicts.compare.shapes import Comparison
from turnclock.analyzer.verdicts.shapes import Doubt, Status
from turnclock.live.runs.shapes import Result


class CellSummary(TypedDict):
    """A case on an arm. Lost runs are counted only in `lost`."""

    case: str
    """The case's name."""
    arm: str
    """The arm's name."""
    runs: int
    """The number of runs that were judged."""
    passed: int
    """How many of those passed."""
    lost: int
    """The runs that say nothing about the agent."""
    observed: dict[str, int]
    """For each observation, the number of runs in which it was seen."""
    medianTokens: float | None
    """The median of the runs' tokens."""
    medianMs: float | None
    """The median of the runs' wall times."""
    minPassRate: float | None
    """The share of runs that must pass, or null for the baseline."""
    status: Status
    """The outcome."""


class EvalResult(TypedDict):
    """The outcome of `turnclock eval`."""

    schemaVersion: int
    """The version of this format."""
    status: Status
    """The outcome of the whole eval."""
    suite: str
    """The path of the suite."""
    out: str
    """The folder that holds the results."""
    baseline: str | None
    """The arm that the others are compared against."""
    cells: list[CellSummary]
    """One row for each case and arm."""
    comparisons: list[Comparison]
    """Each other arm against the baseline, or against the first arm."""
    doubts: NotRequired[list[Doubt]]
    """Why the eval as a whole judges less than it was meant to."""
    results: list[Result]
    """Every run."""
