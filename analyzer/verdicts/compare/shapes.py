"""The shape of a comparison, as `compare --format json` prints it."""

from typing import Literal, NotRequired, TypedDict

from turnclock.analyzer.metrics.steps import RunStep
from turnclock.analyzer.verdicts.shapes import Doubt, Status
from turnclock.analyzer.wording.units import Unit

Mark = Literal["better", "worse", "same", "noise", "tooFewRuns", "withheld", "unknown"]
StepChange = Literal["same", "slower", "faster", "added", "dropped", "moved", "changed"]
DIVERGING = ("added", "dropped", "moved", "changed")
"""The changes in what the agent did, as opposed to how long that took."""


class Row(TypedDict):
    """One metric on both sides."""

    metric: str
    """The metric's name, as `--fail-on` takes it."""
    label: str
    """Its name for people."""
    unit: Unit | Literal["share"]
    """The unit of its values."""
    isRate: bool
    """Whether `base` and `new` are means per run instead of medians."""
    base: float | None
    """The figure of the base side."""
    new: float | None
    """The figure of the new side."""
    diff: float | None
    """The new figure minus the base figure."""
    change: float | None
    """The difference as a share of the base figure."""
    mark: Mark
    """What the rank test and the noise floor make of the difference."""
    pWorse: float | None
    """The one-sided p-value that the new side is worse."""
    baseValues: list[float]
    """The value of each base run."""
    newValues: list[float]
    """The value of each new run."""
    runsWithout: int
    """The number of runs that do not show this figure."""
    underBlindSpot: bool
    """Whether some log leaves part of this figure out."""
    isUpperBound: NotRequired[bool]
    """Whether some run's figure is only an upper bound."""


class Cause(TypedDict):
    kind: Literal["phase", "toolTime", "commandTime", "toolOutput"]
    """What was compared."""
    name: str
    """The phase, the tool or the command."""
    unit: Unit
    """The unit of the difference."""
    diff: float
    """The new median minus the base median."""


class ModelTimeChange(TypedDict):
    diffMs: int
    """The change in the mean run's model time. The other fields sum to it."""
    requestsMs: int
    """The part that came from more or fewer requests."""
    replyLengthMs: int
    """The part that came from longer or shorter replies."""
    waitMs: int
    """The part that came from a longer or shorter wait for each reply."""
    paceMs: int
    """The part that came from slower or faster writing."""
    failedMs: int
    """The part that came from failed attempts."""
    otherMs: int
    """The part that none of these explains."""


class Outlier(TypedDict):
    side: str
    """`base` or `new`."""
    path: str
    """The run's log."""
    metric: str
    """The metric on which the run stands out."""
    unit: Unit
    """The unit of the values."""
    value: float
    """The run's figure."""
    cause: str
    """What sets the run apart, in words."""
    medianWith: float
    """The side's median with its outliers."""
    medianWithout: float
    """The side's median without them."""


class CaseComparison(TypedDict):
    case: str | None
    """The eval's case, or null for plain logs."""
    baseRuns: int
    """The number of base runs."""
    newRuns: int
    """The number of new runs."""
    rows: list[Row]
    """The pass rate, and then each metric."""
    causes: list[Cause]
    """The parts that account most for the differences."""
    modelTime: NotRequired[ModelTimeChange | None]
    """What changed the model time, or null if a side's model time cannot be split."""
    outliers: list[Outlier]
    """The runs far above their side's median."""
    medianRuns: NotRequired[list[str] | None]
    """The arguments with which `compare` shows each side's run of median active time by steps."""


class SideSummary(TypedDict):
    name: str
    """The side's path or arm."""
    runs: int
    """The number of runs compared."""
    lostRuns: int
    """The runs left out because they say nothing about the agent."""
    scripted: bool
    """Whether any run used a scripted model."""


class GateVerdict(TypedDict):
    case: str | None
    """The eval's case, or null for plain logs."""
    metric: str
    """The metric that `--fail-on` named."""
    status: Status
    """The outcome."""
    message: str
    """The outcome in words."""
    doubts: list[Doubt]
    """What keeps it from being a sure pass."""


class Deltas(TypedDict):
    deltaMs: int | None
    """The new run's active time minus the base run's."""
    deltaTokens: int | None
    """The new run's tokens minus the base run's."""


class StepPair(Deltas):
    base: RunStep | None
    """The step in the base run, or null if it has none here."""
    new: RunStep | None
    """The step in the new run, or null if it has none here."""
    change: StepChange
    """A `moved` step is in two pairs. A `changed` one has other arguments or another outcome."""


class StepDiff(TypedDict, total=False):
    steps: list[StepPair]
    """For two single runs, all their steps in order, with those that match as one."""
    firstDivergence: int | None
    """The index in `steps` at which the runs first do something different."""
    outsideSteps: Deltas
    """What is left of the whole difference, such as the tokens of compactions and side calls."""


class Comparison(StepDiff):
    """The outcome of `turnclock compare`."""

    schemaVersion: int
    """The version of this format."""
    status: Status
    """The outcome. Without `--fail-on` it is always a pass."""
    base: SideSummary
    """The side that is compared against."""
    new: SideSummary
    """The side that is judged."""
    cases: list[CaseComparison]
    """The comparison of each case that both sides ran."""
    unmatchedCases: list[str | None]
    """The cases that only one side ran."""
    gated: bool
    """Whether `--fail-on` was given."""
    verdicts: list[GateVerdict]
    """One for each case and limit."""
    doubts: list[Doubt]
    """The doubts that concern no single limit."""
