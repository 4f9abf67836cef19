"""The parts of Copilot CLI's events that are read."""

from msgspec import Raw, field

from turnclock.analyzer.model.session import Usage
from turnclock.analyzer.readers.fields import ABSENT, Fields, Millis, Time, Tokens, inclusive_usage


class Counts(Fields):
    model: str | None = None
    inputTokens: Tokens = 0
    outputTokens: Tokens = 0
    cacheReadTokens: Tokens = 0
    cacheWriteTokens: Tokens = 0
    reasoningTokens: Tokens | None = None
    duration: Millis | None = None
    timeToFirstTokenMs: Millis | None = None
    finishReason: str | None = None

    def neutral(self, model: str | None) -> Usage:
        """The input includes the cached tokens. The log's `cost` is a multiplier, not dollars."""
        read, written = self.cacheReadTokens, self.cacheWriteTokens
        return inclusive_usage(
            self.inputTokens,
            self.outputTokens,
            read,
            written,
            self.model or model,
            self.reasoningTokens,
        )


class ModelMetrics(Fields):
    usage: Counts | None = None


class ToolRequest(Fields):
    toolCallId: str | None = None
    name: str | None = None
    arguments: Raw = ABSENT


class Outcome(Fields):
    """A result, an error, a shell's exit or a working folder."""

    content: str | None = None
    message: str | None = None
    code: str | int | None = None
    exitCode: int | None = None
    cwd: str | None = None


class Data(Fields):
    sessionId: str | None = None
    copilotVersion: str | None = None
    startTime: Time | None = None
    context: Outcome | None = None
    model: str | None = None
    selectedModel: str | None = None
    newModel: str | None = None
    title: str | None = None
    content: str | None = None
    source: str | None = None
    isAutopilotContinuation: bool | None = None
    usage: Counts | None = None
    outputTokens: Tokens | None = None
    toolRequests: list[ToolRequest] | None = None
    permissionRequest: Raw = ABSENT
    hookType: str | None = None
    hookInvocationId: str | None = None
    toolCallId: str | None = None
    parentToolCallId: str | None = None
    """It marks a subagent's event in versions that have no `agentId`, such as 1.0.19."""
    requestId: str | None = None
    success: bool | None = None
    result: Outcome | None = None
    error: Outcome | str | None = None
    shellExecution: Outcome | None = None
    message: str | None = None
    statusCode: int | None = None
    compactionTokensUsed: Counts | None = None
    modelMetrics: dict[str, ModelMetrics] | None = None


class Event(Fields):
    type: str = ""
    id: str | None = None
    parentId: str | None = None
    timestamp: Time | None = None
    agentId: str | None = None
    data: Data = field(default_factory=Data)
