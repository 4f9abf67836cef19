"""The shape of an eval's outcome, as `eval --format json` prints it."""

from typing import TypedDict

from turnclock.analyzer.verdicts.budgets import Status
from turnclock.analyzer.verdicts.compare.shapes import Comparison
from turnclock.live.runs.result import Result


class CellSummary(TypedDict):
    """A case on an arm. Lost runs are in `lost` and in nothing else."""

    case: str
    arm: str
    runs: int
    passed: int
    lost: int
    observed: dict[str, int]
    medianTokens: float | None
    medianMs: float | None
    minPassRate: float | None
    status: Status


class EvalResult(TypedDict):
    """The outcome of `turnclock eval`."""

    schemaVersion: int
    status: Status
    suite: str
    out: str
    baseline: str | None
    cells: list[CellSummary]
    comparisons: list[Comparison]
    results: list[Result]
