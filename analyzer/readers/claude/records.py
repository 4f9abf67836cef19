"""The parts of Claude Code's records that are read, in its logs and in its stdout stream."""

from typing import Any

from msgspec import Raw

from turnclock.analyzer.readers.api_usage import ApiUsage
from turnclock.analyzer.readers.fields import ABSENT, Dollars, Fields, Millis, Text, Time, Tokens


class Block(Fields):
    type: str = ""
    text: str | None = None
    thinking: Raw = ABSENT
    signature: Raw = ABSENT
    id: str | None = None
    name: str | None = None
    input: Raw = ABSENT
    tool_use_id: str | None = None
    content: str | list[Text] | Text | None = None
    is_error: bool | None = None


class Message(Fields):
    id: str | None = None
    model: str | None = None
    content: str | list[Block] | None = None
    stop_reason: str | None = None
    usage: ApiUsage | None = None


class Origin(Fields):
    kind: str | None = None


class Permission(Fields):
    source: str | None = None


class CompactMetadata(Fields):
    trigger: str | None = None
    preTokens: Tokens | None = None
    durationMs: Millis | None = None
    duration_ms: Millis | None = None


class ModelUsage(Fields):
    outputTokens: Tokens = 0
    costUSD: Dollars | None = None


class StepBlock(Fields):
    type: str = ""
    id: str | None = None
    name: str | None = None
    input: Raw = ABSENT
    tool_use_id: str | None = None


class StepMessage(Fields):
    content: str | list[StepBlock] | None = None
    usage: ApiUsage | None = None


class Step(Fields):
    """A subagent's record, as its parent's log repeats it."""

    message: StepMessage | None = None


class Activity(Fields):
    """The `data` of a progress record, or an attachment."""

    type: str | None = None
    hookEvent: str | None = None
    toolUseID: str | None = None
    command: Raw = ABSENT
    durationMs: Any = None
    elapsedTimeSeconds: Millis | None = None
    elapsedTimeMs: Millis | None = None
    timeoutMs: Millis | None = None
    message: Raw = ABSENT
    content: Raw = ABSENT
    files: Raw = ABSENT
    addedNames: Raw = ABSENT
    addedBlocks: Raw = ABSENT


class Parameters(Fields):
    model: str | None = None


class Entry(Fields):
    type: str = ""
    subtype: str | None = None
    timestamp: Time | None = None
    uuid: str | None = None
    message: Message | None = None
    error: Raw = ABSENT
    permissionMode: str | None = None
    cwd: str | None = None
    origin: Origin | None = None
    usage: ApiUsage | None = None
    # Logs
    entrypoint: str | None = None
    data: Activity | None = None
    attachment: Activity | None = None
    parentToolUseID: str | None = None
    hookInfos: Any = None
    durationMs: Any = None
    operation: str | None = None
    content: Raw = ABSENT
    customTitle: str | None = None
    aiTitle: str | None = None
    summary: Raw = ABSENT
    leafUuid: str | None = None
    parentUuid: str | None = None
    logicalParentUuid: str | None = None
    sessionId: str | None = None
    version: str | None = None
    isSidechain: bool | None = None
    agentId: str | None = None
    isMeta: bool | None = None
    isCompactSummary: bool | None = None
    isApiErrorMessage: bool | None = None
    apiErrorStatus: int | None = None
    isAbortedMidStream: bool | None = None
    streamCutCause: str | None = None
    requestSessionId: str | None = None
    querySource: str | None = None
    params: Parameters | None = None
    retryInMs: Millis | None = None
    toolUseId: str | None = None
    toolUseResult: Raw = ABSENT
    toolCallEnded: str | None = None
    permissionDecision: Permission | None = None
    compactMetadata: CompactMetadata | None = None
    costUSD: Dollars | None = None
    totalCostUSD: Dollars | None = None
    hasUnknownModelCost: bool | None = None
    modelUsage: dict[str, ModelUsage] | None = None
    synthetic: bool | None = None
    """Claude Code never writes this. It marks the logs that were made up as samples."""


class Event(Entry):
    """A line of `--output-format stream-json`."""

    written_at: Time | None = None
    session_id: str | None = None
    parent_tool_use_id: str | None = None
    tool_use_id: str | None = None
    tool_use_result: Raw = ABSENT
    claude_code_version: str | None = None
    isSynthetic: bool | None = None
    is_api_error_message: bool | None = None
    retry_delay_ms: Millis | None = None
    error_status: int | None = None
    compact_metadata: CompactMetadata | None = None
    is_error: bool | None = None
    terminal_reason: str | None = None
    total_cost_usd: Dollars | None = None
    model_usage_since_last_result: dict[str, ModelUsage] | None = None
