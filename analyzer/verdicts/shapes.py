"""The shape of a check, as `check --format json` prints it."""

from typing import Literal, NotRequired, TypedDict

from turnclock.analyzer.model.report import Skipped
from turnclock.analyzer.wording.units import Unit

Status = Literal["pass", "fail", "inconclusive"]
EXIT_CODES: dict[Status, int] = {"pass": 0, "fail": 1, "inconclusive": 3}


class Doubt(TypedDict):
    reason: str
    """The kind of doubt, as `--allow` names it."""
    message: str
    """Why the logs cannot settle the question."""
    allowed: bool
    """Whether `--allow` accepted it."""
    cause: NotRequired[str]
    """Doubts with the same cause share this code, such as a blind spot's."""
    settledBy: NotRequired[str]
    """A command that would get the missing facts on the next run."""
    size: NotRequired[float]
    """The most that it can add to the figure, or raise a peak to. Absent if nothing bounds it."""


class Verdict(TypedDict):
    """One budget on one session."""

    session: str
    """The path of the session's log, or `all sessions` for a percentile or a rate."""
    budget: str
    """The budget's name."""
    unit: Unit | Literal["share"]
    """The unit of the limit and the value."""
    limit: float
    """The highest value that passes."""
    value: float | None
    """The session's figure."""
    atLeast: NotRequired[float | None]
    """The least that the logs allow. A budget fails only on this."""
    atMost: NotRequired[float | None]
    """The most that the logs allow, or null if nothing bounds it. A budget passes only on this."""
    status: Status
    """The outcome."""
    message: str
    """The outcome in words."""
    path: str
    """The log that holds the request or call behind a breach."""
    line: int | None
    """Its line in that log."""
    doubts: list[Doubt]
    """What keeps a figure within its limit from being a sure pass."""
    link: NotRequired[str | None]
    """The place of the session or the breach on the check's HTML page, to append after a #."""


class CheckResult(TypedDict):
    """The outcome of `turnclock check`."""

    schemaVersion: int
    """The version of this format."""
    status: Status
    """The outcome of the whole check."""
    sessions: int
    """The number of sessions judged."""
    verdicts: list[Verdict]
    """One for each session and budget."""
    doubts: list[Doubt]
    """The doubts that concern no single session."""
    skipped: list[Skipped]
    """What should have been read and could not be."""
