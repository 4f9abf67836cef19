"""The parts of OpenCode's messages that are read. Its database and its exports share them."""

from typing import Any

from msgspec import Raw, field

from turnclock.analyzer.model.session import Usage
from turnclock.analyzer.readers.fields import (
    ABSENT,
    Dollars,
    EpochMs,
    Fields,
    Text,
    Tokens,
    text_of,
)
from turnclock.analyzer.readers.providers import is_local


class Times(Fields):
    created: EpochMs | None = None
    completed: EpochMs | None = None
    streamed: EpochMs | None = None
    ran: EpochMs | None = None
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
    type: str = ""
    message: str | None = None
    status: int | None = None
    """The last three are OpenCode 2's."""


class Metadata(Fields):
    exit: Any = None
    sessionId: Any = None
    sessionID: Any = None
    answers: Any = None


class State(Fields):
    status: str = ""
    input: Raw = ABSENT
    output: str | None = None
    content: list[Text] | None = None
    error: Error | str | None = None
    metadata: Metadata | None = None
    time: Times = field(default_factory=Times)

    def text(self) -> str:
        error = self.error.message if isinstance(self.error, Error) else self.error
        return self.output or text_of(self.content) or error or ""


class Part(Fields):
    type: str = ""
    id: str = ""
    text: str | None = None
    synthetic: bool | None = None
    time: Times = field(default_factory=Times)
    callID: str | None = None
    tool: str | None = None
    name: str | None = None
    state: State = field(default_factory=State)
    reason: str | None = None
    snapshot: Any = None
    tokens: Counts | None = None
    cost: Dollars | None = None


class Location(Fields):
    directory: str | None = None


class Model(Fields):
    id: str | None = None
    providerID: str | None = None


class Info(Fields, omit_defaults=True):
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
    location: Location | None = None
    parentID: str | None = None
    version: str | None = None


class Message(Info):
    """OpenCode 1 has `info` and `parts`. OpenCode 2 has a `type`, and the fields of `Info`."""

    info: Info | None = None
    parts: list[Part] = field(default_factory=list)
    type: str | None = None
    text: str | None = None
    model: Model | None = None
    content: list[Part] = field(default_factory=list)
    reason: str | None = None
    outcome: str | None = None
    retry: Raw = ABSENT

    def __post_init__(self) -> None:
        if self.info is None and self.type is None:
            raise ValueError("a message has neither info nor a type")


class Export(Fields):
    info: Info
    messages: list[Raw]
