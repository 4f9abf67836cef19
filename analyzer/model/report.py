"""The shape of reports: the contract with users' scripts, and the source of the JSON Schema.

Times are integer ms, and `...AtMs` counts from `session.startedAt`. Unknown is None, never 0.
A field added after the first release must be `NotRequired`, so that saved reports still open.
"""

from typing import Any, NotRequired, TypedDict

from turnclock.analyzer.model.session import CallKind, Ending, Origin, Precision, StopReason

SCHEMA_VERSION = 1
PHASES = {
    "modelMs": "model",
    "toolsMs": "tools",
    "bothMs": "model+tools",
    "retryWaitMs": "backoff",
    "compactionMs": "compaction",
    "backgroundMs": "subagents",
    "userMs": "user",
    "otherMs": "other",
}
"""What people read for each bucket of `Breakdown`."""


class Identity(TypedDict):
    id: str | None
    path: str
    format: str
    agentVersion: str | None
    cwd: str | None
    models: list[str]
    startedAt: str | None
    ending: Ending | None
    answered: bool
    origin: Origin | None


class EvalRun(TypedDict):
    """Where a log stands in an eval's output folder."""

    arm: str
    case: str
    repeat: int
    passed: bool
    lost: bool


class ToolTotals(TypedDict):
    calls: int
    totalMs: int | None
    maxMs: int | None
    outputChars: int | None
    errors: int


class Timing(TypedDict):
    wallMs: int | None
    activeMs: int | None
    modelMs: int | None
    toolWallMs: int | None
    requests: int | None
    failedRequests: int
    retriedRequests: int
    abortedRequests: int
    emptyStops: int | None
    peakContextTokens: int | None
    tools: dict[str, ToolTotals]


class Breakdown(TypedDict):
    modelMs: int | None
    toolsMs: int | None
    bothMs: int | None
    retryWaitMs: int | None
    compactionMs: int | None
    backgroundMs: int | None
    userMs: int | None
    otherMs: int | None


class UsageTotals(TypedDict):
    inputTokens: int | None
    outputTokens: int | None
    cacheReadTokens: int | None
    cacheWriteTokens: int | None
    totalTokens: int | None
    costUsd: float | None


class WithSubagents(TypedDict):
    requests: int | None
    failedRequests: int | None
    retriedRequests: int | None
    emptyStops: int | None
    toolCalls: int | None
    toolErrors: int | None
    peakContextTokens: int | None
    totalTokens: int | None
    costUsd: float | None


class Bounds(TypedDict):
    """What is sure of the summed times, once spans that are only upper bounds are set aside."""

    modelPrecision: Precision
    modelAtLeastMs: int | None
    toolWallPrecision: Precision
    toolWallAtLeastMs: int | None
    upperBoundTools: list[str]


class Extremes(TypedDict):
    requestMs: int | None
    turnMs: int | None
    toolOutputChars: int | None


class Speed(TypedDict):
    medianFirstTokenMs: int | None
    outputTokensPerSecond: float | None


class Pricing(TypedDict):
    estimated: bool
    unpricedModels: list[str]


class ContextSegment(TypedDict):
    """What filled the context between two compactions, at its largest request."""

    line: int
    contextTokens: int
    estimate: bool
    startingPrompt: int
    userText: int
    modelOutput: int
    tools: dict[str, int]
    other: int


class Timed(TypedDict):
    startedAtMs: int | None
    endedAtMs: int | None
    durationMs: int | None
    precision: Precision
    line: int


class RequestRow(Timed):
    turn: int
    model: str | None
    contextTokens: int | None
    cacheReadTokens: int | None
    cacheWriteTokens: int | None
    outputTokens: int | None
    stopReason: StopReason | None
    errorMessage: str | None
    retried: bool
    hasText: bool | None
    emptyStop: bool
    toolCalls: int
    firstTokenMs: int | None
    backoffMs: int | None


class ToolEvent(Timed):
    toolUseId: str | None
    toolName: str
    kind: CallKind
    request: int | None
    outputChars: int | None
    isError: bool | None
    summary: str | None


class TurnRow(TypedDict):
    startedAtMs: int | None
    endedAtMs: int | None
    durationMs: int | None
    modelMs: int | None
    toolWallMs: int | None
    requests: int | None
    ending: Ending | None
    line: int


class Wait(TypedDict):
    kind: str
    startedAtMs: int
    endedAtMs: int


class QuestionRow(TypedDict):
    question: str
    options: list[str]
    answer: str | None


class Finding(TypedDict):
    code: str
    message: str
    remedy: str
    ms: int | None
    tokens: int | None
    line: int


class BlindSpotRow(TypedDict):
    code: str
    figures: list[str]
    message: str


class WarningRow(TypedDict):
    code: str
    line: int | None
    message: str


class SessionReport(TypedDict):
    """One thread of work. `--summary` leaves out the fields that are not required."""

    schemaVersion: int
    session: Identity
    timing: Timing
    breakdown: Breakdown
    usage: UsageTotals
    withSubagents: WithSubagents
    bounds: Bounds
    extremes: Extremes
    speed: Speed
    pricing: Pricing
    contextSources: list[ContextSegment]
    copiedRequests: int
    requests: NotRequired[list[RequestRow]]
    toolEvents: NotRequired[list[ToolEvent]]
    turns: NotRequired[list[TurnRow]]
    turnDurationsMs: NotRequired[list[int | None]]
    waits: NotRequired[list[Wait]]
    compactions: list[Timed]
    questions: list[QuestionRow]
    subagents: list["SessionReport"]
    findings: list[Finding]
    blindSpots: list[BlindSpotRow]
    warnings: list[WarningRow]
    evalRun: NotRequired[EvalRun]


class Totals(WithSubagents):
    sessions: int
    wallMs: int | None
    activeMs: int | None
    modelMs: int | None
    toolWallMs: int | None
    costEstimated: bool
    unpricedModels: list[str]
    sessionsWithoutCost: int


class Skipped(TypedDict):
    path: str
    reason: str


class Report(TypedDict):
    """Everything read from a set of paths."""

    schemaVersion: int
    sessions: list[SessionReport]
    totals: Totals
    skipped: list[Skipped]
    groups: NotRequired[list[dict[str, Any]]]


def threads(session: SessionReport) -> list[SessionReport]:
    """A session and every subagent below it."""
    family = [session]
    for thread in family:
        family.extend(thread["subagents"])
    return family
