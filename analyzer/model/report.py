"""The shape of reports: the contract with users' scripts, and the source of the JSON Schema.

Times are integer ms, and `...AtMs` counts from `session.startedAt`. Unknown is None, never 0.
A field added after the first release must be `NotRequired`, so that saved reports still open.
`pipeline.saved` gives it a value there, so other code can rely on it.
The sentence below each field is its description in the JSON Schema.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal, NotRequired, TypedDict, TypeVar

from turnclock.analyzer.model.clock import epoch_ms
from turnclock.analyzer.model.codes import NO_REQUESTS, REDACTED, UNLOGGED_TITLE
from turnclock.analyzer.model.running import Activity
from turnclock.analyzer.model.session import (
    Action,
    CallKind,
    Ending,
    Failure,
    Interval,
    Origin,
    Precision,
    StopReason,
    Unseen,
)

SCHEMA_VERSION = 1


class Commit(TypedDict, total=False):
    commit: str
    """The git commit that was checked out when a report on named logs was saved as JSON."""
    branch: str | None
    """The branch that was checked out then."""
    committedAt: str | None
    """When that commit was made, in ISO 8601 and UTC."""


class Identity(Commit):
    id: str | None
    """The id that the agent gave the session."""
    path: str
    """The log file, or - for standard input."""
    format: str
    """The log's format, such as claude-code or codex-stream."""
    agentVersion: str | None
    """The version of the agent that wrote the log."""
    cwd: str | None
    """The folder that the agent worked in."""
    models: list[str]
    """The models that were asked, in order of first use."""
    startedAt: str | None
    """The time of the first event, in ISO 8601 and UTC."""
    ending: Ending | None
    """How the last turn ended."""
    answered: bool
    """Whether the last turn completed and showed the user some text."""
    origin: Origin | None
    """Set if the model was scripted or the data is synthetic."""
    telemetry: NotRequired[bool]
    """Whether the agent's own telemetry went into the figures."""
    title: NotRequired[str | None]
    """The agent's own title, or else the first prompt. It is null with `--summary`."""
    replayed: NotRequired[bool]
    """Whether model time and tokens were played back from a saved session."""
    terminalReason: NotRequired[str | None]
    """The agent's own word for what ended the run early, such as hook_stopped."""
    agent: NotRequired[str]
    """The agent that wrote the log, as `--agent` names it."""
    project: NotRequired[str | None]
    """The working folder or its worktree's repository, or else where the agent filed the log."""
    keptCommands: NotRequired[list[str]]
    """With `--redact`, the commands that kept their names although they are not well known."""
    recordWith: NotRequired[str | None]
    """A command that would record what this log leaves out, if the agent can tell more."""
    archived: NotRequired[bool]
    """Whether its log is gone or was cut short, so that it comes from the kept history."""


class EvalRun(TypedDict):
    """Where a log stands in an eval's output folder."""

    arm: str
    """The name of the arm that ran."""
    case: str
    """The name of the case."""
    repeat: int
    """Which repeat of the case this is, from 1."""
    passed: bool
    """Whether every check held and the run ended without an error."""
    lost: bool
    """Whether the run says nothing about the agent, as when the provider was down."""


class ToolTotals(TypedDict):
    calls: int
    """The number of calls."""
    totalMs: int | None
    """The sum of the calls' durations. Parallel calls each count."""
    maxMs: int | None
    """The duration of the longest call."""
    outputChars: int | None
    """The characters in all results."""
    errors: int
    """The number of calls that failed."""
    medianMs: NotRequired[int | None]
    """The median duration of a call."""
    p90Ms: NotRequired[int | None]
    """The duration that nine in ten calls stay within."""
    atLeastMs: NotRequired[int | None]
    """The sum of the least that each call can have run."""
    atMostMs: NotRequired[int | None]
    """The sum of the most that each call can have run."""


class CommandTotals(ToolTotals):
    tools: list[str]
    """The shell tools that ran the command or polled it."""
    alsoRan: dict[str, int]
    """The other commands in the same calls, each with the time of the calls that it was in."""
    precision: Precision
    """The worst precision among its calls."""


class ModelTime(TypedDict):
    waitingMs: int | None
    """What requests cost however short their replies: network, queue and reading the prompt."""
    writingMs: int | None
    """Time spent producing output."""
    failedMs: int | None
    """Time in attempts that failed."""
    otherMs: int | None
    """Time that neither waiting nor writing explains, such as a stall."""
    precision: Precision
    """`measured` from first-token times, `inferred` from a fit, or `unknown` without a split."""


NoSplit = Literal["no-times", "no-output-counts", "too-few-requests", "poor-fit"]


class ModelTimeBasis(TypedDict):
    requests: int
    """The requests that were split into waiting and writing."""
    outputTokens: int | None
    """Their output."""
    reasoningTokens: int | None
    """The part of that output that was reasoning, where the log counts it."""
    noSplit: NoSplit | None
    """Why no request could be split."""


class Timing(TypedDict):
    wallMs: int | None
    """The time from the first event to the last."""
    activeMs: int | None
    """Wall time without the waits for the user."""
    modelMs: int | None
    """The sum of the requests' durations."""
    toolWallMs: int | None
    """The time during which at least one tool ran. Parallel calls count once."""
    requests: int | None
    """The attempts to get a reply, failed ones too."""
    failedRequests: int
    """The requests that ended in an error."""
    retriedRequests: int
    """The failed requests that were followed by another in the same turn."""
    abortedRequests: int
    """The requests that were interrupted."""
    emptyStops: int | None
    """The replies that had neither text nor a tool call."""
    peakContextTokens: int | None
    """The largest input of one request."""
    tools: dict[str, ToolTotals]
    """Totals for each tool, slowest first."""


class Breakdown(TypedDict):
    modelMs: int | None
    """Time in requests while no tool ran."""
    toolsMs: int | None
    """Time in tools while no request ran."""
    bothMs: int | None
    """Time in which a reply streamed while a tool ran."""
    retryWaitMs: int | None
    """Time spent backing off before a retry."""
    compactionMs: int | None
    """Time spent compacting the context."""
    backgroundMs: int | None
    """Time in which the thread was idle while its subagents or background commands worked."""
    userMs: int | None
    """Time spent waiting for a person."""
    otherMs: int | None
    """Time that the log does not explain."""
    hooksMs: NotRequired[int | None]
    """Time in which the agent waited for the user's hooks."""


class HookTotals(TypedDict):
    calls: int
    """How often the event started hooks. Hooks that it started together count once."""
    totalMs: int | None
    """The sum of those times that the log shows."""
    maxMs: int | None
    """The longest of them."""


class UsageTotals(TypedDict):
    inputTokens: int | None
    """Input that was neither read from the cache nor written to it."""
    outputTokens: int | None
    """Output, with reasoning."""
    cacheReadTokens: int | None
    """Input that was read from the prompt cache."""
    cacheWriteTokens: int | None
    """Input that was written to the prompt cache."""
    totalTokens: int | None
    """The sum of the four counts."""
    costUsd: float | None
    """The cost in US dollars. `pricing` says whether it is an estimate."""


class Spend(TypedDict):
    """What the cost paid for, with subagents. The parts are estimates that sum to the cost."""

    startingPromptUsd: float | None
    """Sending the system prompt, tool definitions and instructions with every request."""
    conversationUsd: float | None
    """Sending the prompts, earlier replies and summaries."""
    toolResultsUsd: float | None
    """Sending the results of tool calls."""
    outputUsd: float | None
    """Writing the replies, with reasoning."""
    lostCacheUsd: float | None
    """The extra paid for input that had been in the prompt cache and no longer was."""
    otherUsd: float | None
    """Compactions, side calls, searches, and input that the log cannot divide."""


class WithSubagents(TypedDict):
    requests: int | None
    """The attempts to get a reply."""
    failedRequests: int | None
    """The requests that ended in an error."""
    retriedRequests: int | None
    """The failed requests that were tried again."""
    emptyStops: int | None
    """The replies that had neither text nor a tool call."""
    toolCalls: int | None
    """The number of tool calls."""
    toolErrors: int | None
    """The tool calls that failed."""
    peakContextTokens: int | None
    """The largest input of one request in any thread."""
    totalTokens: int | None
    """All input and output tokens."""
    costUsd: float | None
    """The cost in US dollars."""


class Bounds(TypedDict):
    """The least and the most that the log allows for the summed times."""

    modelPrecision: Precision
    """How well the model time is known."""
    modelAtLeastMs: int | None
    """Model time without the requests that are only upper bounds."""
    toolWallPrecision: Precision
    """How well the tool wall time is known."""
    toolWallAtLeastMs: int | None
    """Tool wall time without the calls that are only upper bounds or estimates."""
    upperBoundTools: list[str]
    """The tools whose totals hold an upper bound."""
    inferredTools: NotRequired[list[str]]
    """The tools whose totals hold an inferred time."""
    toolWallAtMostMs: NotRequired[int | None]
    """Tool wall time if every estimated wait for permission was work."""
    activeAtLeastMs: NotRequired[int | None]
    """Active time without the calls and idle times that may have been waits for a person."""
    activeAtMostMs: NotRequired[int | None]
    """Active time if every estimated wait for a person was work."""


class Extremes(TypedDict):
    requestMs: int | None
    """The duration of the slowest request."""
    turnMs: int | None
    """The duration of the slowest turn."""
    toolOutputChars: int | None
    """The characters in the largest tool result."""


class Speed(TypedDict):
    medianFirstTokenMs: int | None
    """The median wait for a reply's first token."""
    outputTokensPerSecond: float | None
    """The pace of output after the first token."""


class Pricing(TypedDict):
    estimated: bool
    """Whether the session's cost comes from a price list and not from the log."""
    unpricedModels: list[str]
    """The models that have no known price, which makes the cost null."""


class ContextSegment(TypedDict):
    """What filled the context between two compactions, at its largest request."""

    line: int
    """The log line of that request."""
    contextTokens: int
    """The size of that request's input. The parts sum to it."""
    estimate: bool
    """Always true, since logs give only the whole size and not its parts."""
    startingPrompt: int | None
    """The tokens that came before the first prompt, or null if the log lacks its start."""
    userText: int
    """The tokens of the prompts."""
    modelOutput: int
    """The tokens of earlier replies."""
    tools: dict[str, int]
    """The tokens of each tool's results, largest first."""
    other: int
    """Earlier conversation, such as a compaction's summary, and growth that nothing explains."""


class Timed(TypedDict):
    startedAtMs: int | None
    """The start, counted from the session's start."""
    endedAtMs: int | None
    """The end, counted from the session's start."""
    durationMs: int | None
    """The time from start to end, without any wait for a person between them."""
    precision: Precision
    """How well the log shows the duration."""
    line: int
    """The line of the log that records it."""


class RequestRow(Timed):
    turn: int
    """The number of its turn, from 1."""
    model: str | None
    """The model that was asked."""
    contextTokens: int | None
    """All of its input: uncached, read from the cache and written to it."""
    cacheReadTokens: int | None
    """The part of the input that was read from the cache."""
    cacheWriteTokens: int | None
    """The part of the input that was written to the cache."""
    outputTokens: int | None
    """Its output, with reasoning."""
    stopReason: StopReason | None
    """Why the reply ended."""
    errorMessage: str | None
    """The failure in the words of the agent or its provider."""
    retried: bool
    """Whether it failed and another request followed in the same turn."""
    hasText: bool | None
    """Whether the reply had text other than thinking and white space."""
    emptyStop: bool
    """Whether the reply ended with neither text nor a tool call."""
    toolCalls: int
    """The number of tool calls in the reply."""
    firstTokenMs: int | None
    """The wait from its start to its first token."""
    backoffMs: int | None
    """The pause between its failure and its retry."""
    failure: NotRequired[Failure | None]
    """Why it failed, or null if it did not."""
    status: NotRequired[int | None]
    """The HTTP status of its failure."""
    costUsd: NotRequired[float | None]
    """Its cost in US dollars: the log's figure for this request, or else an estimate."""


class ToolEvent(Timed):
    toolUseId: str | None
    """The call's id in the log."""
    toolName: str
    """The name of the tool."""
    kind: CallKind
    """Whether it ran a tool, ran a subagent or waited for the user."""
    request: int | None
    """The number of the request that made the call, from 1."""
    outputChars: int | None
    """The characters of the result that the model was given."""
    isError: bool | None
    """Whether it failed, or null if it has no result."""
    summary: str | None
    """The start of its main argument, or the end of a long path."""
    command: NotRequired[str | None]
    """For a shell call, the program that did the work and its subcommand, without arguments."""
    alsoRan: NotRequired[list[str] | None]
    """The other commands in the same call, if there were any."""
    errorMessage: NotRequired[str | None]
    """The start and end of its result, if it failed."""
    atLeastMs: NotRequired[int | None]
    """The least that it ran, if the call may have waited for permission."""
    atMostMs: NotRequired[int | None]
    """The most that it ran, if the call may have waited for permission."""
    action: NotRequired[Action | None]
    """What its tool does, in words that are the same for every agent."""


class TurnRow(TypedDict):
    startedAtMs: int | None
    """The time of the prompt, counted from the session's start."""
    endedAtMs: int | None
    """The end of the work that the prompt set off."""
    durationMs: int | None
    """The time from start to end, with any wait for the user inside it."""
    modelMs: int | None
    """The sum of its requests' durations."""
    toolWallMs: int | None
    """The time during which at least one of its tools ran."""
    requests: int | None
    """The number of its requests."""
    ending: Ending | None
    """How it ended."""
    line: int
    """The log line of the prompt."""
    prompt: NotRequired[str | None]
    """The first 200 characters of what was typed."""
    precision: NotRequired[dict[str, Precision]]
    """How well `modelMs` and `toolWallMs` are known."""
    activeMs: NotRequired[int | None]
    """`durationMs` without the waits for a person inside the turn."""


class Wait(TypedDict):
    kind: str
    """What was waited for: the `user`, a `retry`, a `hook` or `background` work."""
    startedAtMs: int
    """The start, counted from the session's start."""
    endedAtMs: int
    """The end, counted from the session's start."""
    precision: NotRequired[Precision | None]
    """It is `inferred` for a wait for a person that is an estimate."""
    event: NotRequired[str | None]
    """The event that started a hook."""
    line: NotRequired[int | None]
    """The line of the log that records a hook."""


class QuestionRow(TypedDict):
    question: str
    """What the agent asked."""
    options: list[str]
    """The labels of the answers that it offered."""
    answer: str | None
    """The user's answer, or null if the question was cancelled."""


class FindingFigures(TypedDict):
    code: str
    """The kind of finding, such as context-bloat."""
    subject: NotRequired[str | None]
    """The command, tool, hook, model or setting that it is about."""
    ms: int | None
    """The time that all its cases took."""
    tokens: int | None
    """The tokens that all its cases used."""
    line: int
    """The log line of its worst or first case."""
    request: NotRequired[int | None]
    """The number of the request that is that case, from 1."""
    call: NotRequired[int | None]
    """The number of the tool call that is that case, from 1."""
    savesMs: NotRequired[int | None]
    """An estimate of how much sooner the run would have ended with the remedy."""


class Finding(FindingFigures):
    message: str
    """What was seen."""
    remedy: str
    """What to do about it."""
    savesUsd: NotRequired[float | None]
    """An estimate of the US dollars that the remedy would have saved."""


class Place(TypedDict):
    id: str | None
    """The id of the session or subagent whose log it is."""
    path: str
    """The log file."""
    line: int
    """The line in that file."""
    session: int
    """The index of the session in `sessions`."""
    thread: int
    """0 for the main thread. Subagents count from 1, level by level."""
    request: int | None
    """The number of the request in that thread, from 1."""
    call: int | None
    """The number of the tool call in that thread, from 1."""


class Change(TypedDict):
    """One change to make, over all sessions of a report."""

    code: str
    """The kind of finding, such as permission-wait."""
    subject: str | None
    """The command, tool, hook, model or setting that it is about."""
    message: str
    """What was seen."""
    remedy: str
    """What to do about it."""
    sessions: int
    """The number of sessions in which it was seen."""
    savesMs: int | None
    """An estimate of how much sooner the sessions would have ended with the remedy."""
    savesUsd: float | None
    """An estimate of the US dollars that the remedy would have saved, less what it costs."""
    worst: Place
    """The worst example."""


class BlindSpotRow(TypedDict):
    code: str
    """The kind of blind spot, such as hidden-retries."""
    figures: list[str]
    """The names of the figures that may be too low."""
    message: str
    """What the log leaves out."""
    atMost: NotRequired[Unseen | None]
    """The most work that it can hide, or null if nothing bounds it."""


class WarningRow(TypedDict):
    code: str
    """The kind of warning, such as unreadable-line."""
    line: int | None
    """The line of the log that it is about."""
    message: str
    """What is wrong there."""
    atMost: NotRequired[Unseen]
    """The most work that the line can have held, if the lines around it show that."""


class Figures(TypedDict):
    """What a thread's record and its report have in common."""

    schemaVersion: int
    """The version of this format."""
    session: Identity
    """Which session this is, and how it ended."""
    timing: Timing
    """The times and counts of this thread alone."""
    breakdown: Breakdown
    """The wall time, with every ms in exactly one bucket."""
    modelTime: NotRequired[ModelTime]
    """The parts of `timing.modelMs`."""
    modelTimeBasis: NotRequired[ModelTimeBasis]
    """What the split of model time rests on."""
    commands: NotRequired[dict[str, CommandTotals]]
    """Totals for each shell command, slowest first."""
    hooks: NotRequired[dict[str, HookTotals]]
    """Totals for each event that ran the user's hooks, slowest first."""
    toolKinds: NotRequired[dict[str, CallKind]]
    """The tools that only ran subagents, or only waited for the user."""
    usage: UsageTotals
    """The tokens and cost of this thread alone."""
    withSubagents: WithSubagents
    """Counts, tokens and cost of this thread and all subagents below it."""
    bounds: Bounds
    """How much of the summed times is sure."""
    extremes: Extremes
    """The slowest request and turn, and the largest result."""
    speed: Speed
    """How fast the model answered, where first-token times are known."""
    contextSources: list[ContextSegment]
    """What filled the context, for each stretch between compactions."""
    copiedRequests: int
    """The requests left out because they were copied from another session."""
    compactions: list[Timed]
    """Every compaction of the context."""
    questions: list[QuestionRow]
    """The questions that the agent asked the user."""
    blindSpots: list[BlindSpotRow]
    """What this log leaves out."""
    warnings: list[WarningRow]
    """What was wrong with the log."""
    evalRun: NotRequired[EvalRun]
    """Set for a log in an eval's output folder."""


class SessionReport(Figures):
    """One thread of work. `--summary` leaves out the lists of requests, calls, turns and waits."""

    pricing: Pricing
    """Where the cost comes from."""
    spend: NotRequired[Spend]
    """What the cost paid for."""
    running: NotRequired[Activity]
    """What the agent was doing, if `report` was run on this session alone while it was working."""
    requests: NotRequired[Sequence[RequestRow]]
    """Every attempt to get a reply, in order."""
    toolEvents: NotRequired[Sequence[ToolEvent]]
    """Every tool call, in order."""
    turns: NotRequired[Sequence[TurnRow]]
    """Every prompt, with the work that it set off."""
    turnDurationsMs: NotRequired[list[int | None]]
    """For each reply, the time from the prompt or the previous reply to its end."""
    waits: NotRequired[Sequence[Wait]]
    """Every wait for the user, a retry, a hook or background work."""
    subagents: list["SessionReport"]
    """The threads that this one started."""
    findings: list[Finding]
    """What to change, the most valuable first. Each is in the thread that has its worst case."""


class Totals(WithSubagents):
    sessions: int
    """The number of sessions."""
    wallMs: int | None
    """The sum of their wall times."""
    activeMs: int | None
    """The sum of their active times."""
    modelMs: int | None
    """The sum of their main threads' model times."""
    toolWallMs: int | None
    """The sum of their main threads' tool wall times."""
    costEstimated: bool
    """Whether some of the cost comes from a price list."""
    unpricedModels: list[str]
    """The models that have no known price."""
    sessionsWithoutCost: int
    """The number of sessions that the cost leaves out."""
    spend: NotRequired[Spend]
    """What the cost paid for."""


class Skipped(TypedDict):
    path: str
    """The file or folder."""
    reason: str
    """Why it could not be read."""


class Report(TypedDict):
    """Everything read from a set of paths."""

    schemaVersion: int
    """The version of this format."""
    sessions: list[SessionReport]
    """The sessions, oldest first."""
    totals: Totals
    """Their sums, with subagents. The peak is a maximum."""
    skipped: list[Skipped]
    """What should have been read and could not be."""
    findings: NotRequired[list[Change]]
    """What to change, the most valuable first."""
    groups: NotRequired[list[dict[str, Any]]]
    """The rows of the table that `--by` asked for."""


_Thread = TypeVar("_Thread", bound=Figures)


def threads(session: _Thread) -> list[_Thread]:
    """A session and every subagent below it, as reports or as records."""
    family: list[Any] = [session]
    for thread in family:
        family.extend(thread["subagents"])
    return family


def started_at(report: Figures) -> int | None:
    text = report["session"]["startedAt"]
    return epoch_ms(datetime.fromisoformat(text)) if text else None


def ended_at(report: Figures) -> int:
    return (started_at(report) or 0) + (report["timing"]["wallMs"] or 0)


def has_passed(run: Figures) -> bool:
    return run["evalRun"]["passed"] if "evalRun" in run else run["session"]["answered"]


def is_redacted(thread: Figures) -> bool:
    return "keptCommands" in thread["session"]


def is_lost(run: Figures) -> bool:
    return "evalRun" in run and run["evalRun"]["lost"]


def user_waits(report: SessionReport) -> list[Interval]:
    return [(w["startedAtMs"], w["endedAtMs"]) for w in report["waits"] if w["kind"] == "user"]


def blank_question(options: int, answer: str | None) -> QuestionRow:
    """A question without its text. It still shows whether it was answered."""
    blank = None if answer is None else REDACTED
    return {"question": REDACTED, "options": [REDACTED] * options, "answer": blank}


def has_blind_spot(thread: Figures, code: str) -> bool:
    return any(spot["code"] == code for spot in thread["blindSpots"])


def notable_blind_spots(thread: Figures) -> list[BlindSpotRow]:
    """A title's request is too small to tell a reader about. Only a gate near its limit cares."""
    return [spot for spot in thread["blindSpots"] if spot["code"] != UNLOGGED_TITLE]


def lost_lines(thread: Figures) -> list[WarningRow]:
    """The warnings that say part of the log could not be read."""
    return [warning for warning in thread["warnings"] if warning["code"] != NO_REQUESTS]


def short_id(report: SessionReport) -> str:
    return shortened(report["session"]["id"] or "")


def shortened(whole: str) -> str:
    """Eight characters of a session's id. Ids that begin with the time differ only at their end."""
    is_random_uuid = len(whole) == 36 and whole[14] == "4"
    return whole[:8] if is_random_uuid else whole if len(whole) <= 12 else whole[-8:].lstrip("-")


def place_of(finding: FindingFigures, session: SessionReport, index: int, thread: int) -> Place:
    """A subagent that has no log of its own goes by its session's id."""
    own, main = threads(session)[thread]["session"], session["session"]
    return {
        "id": (main if own["path"] == main["path"] else own)["id"],
        "path": own["path"],
        "line": finding["line"],
        "session": index,
        "thread": thread,
        "request": finding["request"],
        "call": finding["call"],
    }
