"""The shape of a comparison, as `compare --format json` prints it."""

from typing import Literal, TypedDict

from turnclock.analyzer.verdicts.budgets import Doubt, Status
from turnclock.analyzer.wording.units import Unit

Mark = Literal["better", "worse", "same", "noise", "tooFewRuns", "withheld", "unknown"]


class Row(TypedDict):
    """`base` and `new` are medians, or means per run where `isRate` is set."""

    metric: str
    label: str
    unit: Unit | Literal["share"]
    isRate: bool
    base: float | None
    new: float | None
    diff: float | None
    change: float | None
    mark: Mark
    pWorse: float | None
    baseValues: list[float]
    newValues: list[float]
    runsWithout: int
    underBlindSpot: bool


class Cause(TypedDict):
    kind: Literal["phase", "toolTime", "toolOutput"]
    name: str
    unit: Unit
    diff: float


class Outlier(TypedDict):
    side: str
    path: str
    metric: str
    unit: Unit
    value: float
    cause: str
    medianWith: float
    medianWithout: float


class CaseComparison(TypedDict):
    case: str | None
    baseRuns: int
    newRuns: int
    rows: list[Row]
    causes: list[Cause]
    outliers: list[Outlier]


class SideSummary(TypedDict):
    name: str
    runs: int
    lostRuns: int
    scripted: bool


class GateVerdict(TypedDict):
    case: str | None
    metric: str
    status: Status
    message: str
    doubts: list[Doubt]


class Comparison(TypedDict):
    """The outcome of `turnclock compare`. Doubts decide `status` only if it is `gated`."""

    schemaVersion: int
    status: Status
    base: SideSummary
    new: SideSummary
    cases: list[CaseComparison]
    unmatchedCases: list[str | None]
    gated: bool
    verdicts: list[GateVerdict]
    doubts: list[Doubt]
