"""The shape of a live run's result, as `run --format json` prints it."""

from typing import Any, Literal, NotRequired, TypedDict

from turnclock.analyzer.model.report import SessionReport

HELD = "held"
"""The reason of a check that passed with nothing to remark."""


class CallMade(TypedDict):
    id: str | None
    """The call's id."""
    name: str
    """The tool's name."""
    input: Any
    """The call's arguments."""


class ResultText(TypedDict):
    toolUseId: str | None
    """The id of the call that it answers."""
    toolName: str
    """The tool's name."""
    isError: bool | None
    """Whether the call failed."""
    text: str | None
    """What the model was given."""


Relation = Literal["breach", "matches", "names-path", "last-change", "last-request"]


class Evidence(TypedDict):
    span: str
    """A request or a call, as its thread, its kind and its number, such as 0-call-3."""
    relation: Relation
    """What it has to do with the check."""


class CheckOutcome(TypedDict):
    name: str
    """The check's name."""
    passed: bool
    """Whether it held."""
    reason: str
    """Why it failed. It holds no conversation text, so it can be posted in public."""
    detail: NotRequired[str]
    """What the run produced, which may be conversation text."""
    evidence: NotRequired[Evidence]
    """Where in the run to look for the cause of a failure."""


class Departure(TypedDict):
    request: int
    """The number of the request whose call fails now, from 1."""
    toolName: str
    """The tool that it called."""
    line: int
    """The line of the new log that records the call."""


class Result(SessionReport):
    """A live run. The fields that are not required are set in a suite."""

    success: bool
    """Whether the last turn completed and showed some text."""
    error: str | None
    """What ended the run, if it did not complete."""
    timedOut: bool
    """Whether the run reached its time limit."""
    textSegments: list[str]
    """Every piece of text in the replies, in order."""
    toolCalls: list[CallMade]
    """Every call, with its arguments."""
    toolResults: list[ResultText]
    """Every result, with its text."""
    firstToolError: ResultText | None
    """The first result that was an error."""
    log: str
    """The path of the run's log."""
    workspace: str
    """The folder that the agent worked in."""
    arm: NotRequired[str]
    """The name of the arm that ran."""
    case: NotRequired[str]
    """The name of the case."""
    repeat: NotRequired[int]
    """Which repeat of the case this is, from 1."""
    passed: NotRequired[bool]
    """Whether every check held and the run ended without an error."""
    lost: NotRequired[bool]
    """Whether the run says nothing about the agent, as when the provider was down."""
    checks: NotRequired[list[CheckOutcome]]
    """The outcome of each check."""
    observed: NotRequired[dict[str, bool]]
    """Whether each of the case's observations was seen."""
    teardown: NotRequired[CheckOutcome]
    """Set if the teardown command failed."""
    errorDetail: NotRequired[str]
    """The last output of the command that failed."""
    checkModules: NotRequired[dict[str, str]]
    """A digest of each module that its Python checks imported, by its path from the suite."""
    leftRecording: NotRequired[Departure | None]
    """For the rerun of a saved session, where it first went another way."""
    runValues: NotRequired[dict[str, str]]
    """The values such as TURNCLOCK_PORT that the run was given, for `--rejudge`."""
    agentDigest: NotRequired[str]
    """A digest of the run's inputs without its checks, for `--rejudge`."""
    inputsDigest: NotRequired[str]
    """A digest of what the run depended on, which `--resume` compares."""
