"""The parts of OpenCode's messages that are read. Its database and its exports share them."""

from typing import Any

from msgspec import Raw, field

from turnclock.analyzer.model.session import Usage
from turnclock.analyzer.readers.fields import ABSENT, Dollars, EpochMs, Fields, Tokens
from turnclock.analyzer.readers.providers import is_local


class Times(Fields):
    created: EpochMs | None = None
    completed: EpochMs | None = None
    start: EpochMs | None = None
    end: EpochMs | None = None


class Cached(Fields):
    read: Tokens = 0
    write: Tokens = 0


class Counts(Fields):
    total: Tokens | None = None
    input: Tokens = 0
    output: Tokens = 0
    reasoning: Tokens = 0
    cache: Cached = field(default_factory=Cached)

    def neutral(self, info: "Info", cost: float | None) -> Usage:
        """OpenCode writes a cost of zero for a model whose price it does not know."""
        model = info.modelID
        cost = cost or (0 if is_local(info.providerID, model) else None)
        cache = self.cache
        # Up to 1.3, `output` already holds the reasoning, which shows in the total.
        is_inside = self.total == self.input + cache.read + cache.write + self.output
        output = self.output if is_inside else self.output + self.reasoning
        return Usage(self.input, output, cache.read, cache.write, 0, model, cost, self.reasoning)


class ErrorData(Fields):
    message: str | None = None
    statusCode: int | None = None


class Error(Fields):
    name: str = ""
    data: ErrorData = field(default_factory=ErrorData)


class Metadata(Fields):
    exit: Any = None
    sessionId: Any = None
    answers: Any = None


class State(Fields):
    status: str = ""
    input: Raw = ABSENT
    output: str | None = None
    error: str | None = None
    metadata: Metadata | None = None
    time: Times = field(default_factory=Times)


class Part(Fields):
    type: str = ""
    id: str = ""
    text: str | None = None
    synthetic: bool | None = None
    time: Times = field(default_factory=Times)
    callID: str | None = None
    tool: str | None = None
    state: State = field(default_factory=State)
    reason: str | None = None
    snapshot: Any = None
    tokens: Counts | None = None
    cost: Dollars | None = None


class Info(Fields):
    """Describes a message, or a session."""

    id: str | None = None
    role: str = ""
    time: Times = field(default_factory=Times)
    modelID: str | None = None
    providerID: str | None = None
    finish: str | None = None
    error: Error | None = None
    summary: Any = None
    tokens: Counts | None = None
    cost: Dollars | None = None
    title: str | None = None
    directory: str | None = None
    parentID: str | None = None
    version: str | None = None


class Message(Fields):
    info: Info
    parts: list[Part] = field(default_factory=list)


class Export(Fields):
    info: Info
    messages: list[Raw]
