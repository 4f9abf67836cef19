"""A conversation and a reply, in a form that belongs to no provider."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from turnclock.analyzer.model.session import Failure, StopReason, Usage
from turnclock.analyzer.readers.providers import classify
from turnclock.analyzer.sources.untyped import text_field

_ERROR_CHARS = 300


@dataclass(slots=True, frozen=True)
class Text:
    text: str


@dataclass(slots=True, frozen=True)
class Thinking:
    text: str
    signature: str
    """The provider checks it when the reasoning is sent back."""
    redacted: bool = False
    """The provider withheld the text. It is encrypted in `signature`."""


@dataclass(slots=True, frozen=True)
class ToolUse:
    id: str
    name: str
    input: Any


@dataclass(slots=True)
class ToolOutput:
    text: str
    is_error: bool = False
    images: Sequence[tuple[str, str]] = ()
    """Media types and base64 data."""
    details: dict[str, Any] = field(default_factory=dict)
    """Facts for the log that the model is not given."""


@dataclass(slots=True, frozen=True)
class ToolResult:
    call_id: str
    output: ToolOutput


@dataclass(slots=True, frozen=True)
class Opaque:
    """A block of a kind that only its provider understands. It is sent back unchanged."""

    block: dict[str, Any]


ReplyPart = Text | Thinking | ToolUse | Opaque
Part = ReplyPart | ToolResult


@dataclass(slots=True)
class Message:
    role: Literal["user", "assistant"]
    parts: list[Part]


@dataclass(slots=True, frozen=True)
class ToolOffer:
    """What the model is told about a tool."""

    name: str
    description: str
    schema: dict[str, Any]


@dataclass(slots=True, frozen=True)
class RequestError:
    message: str
    failure: Failure
    status: int | None = None
    retryable: bool = True
    retry_after_ms: float | None = None


def stated_error(body: object, said: str, status: int | None) -> RequestError:
    """An error that the provider sent. One that came inside a stream has no status."""
    kind = text_field(body, "error", "type") or "error"
    if kind == "error":
        kind = text_field(body, "error", "code") or text_field(body, "error", "status") or kind
    text = f"{status or 'stream cut off by'} {kind}: {said}"
    return RequestError(text[:_ERROR_CHARS], *classify(f"{kind}: {said}", status))


def is_retried(status: int) -> bool:
    """Whether clients send a request again after this HTTP status."""
    return status >= 500 or status in (408, 409, 429)


@dataclass(slots=True)
class Reply:
    """One attempt at a request, filled in as it streams."""

    model: str
    start: int
    end: int = 0
    first_token: int | None = None
    id: str | None = None
    parts: list[ReplyPart] = field(default_factory=list)
    usage: Usage = field(default_factory=lambda: Usage(0, 0))
    stop: StopReason = "aborted"
    raw_stop: str | None = None
    """The provider's own word for the stop."""
    paused: bool = False
    """The provider wants the same conversation again, to go on with this reply."""
    overflowed: bool = False
    """The reply was cut because the context window is full."""
    unread: bool = False
    """A server passed the reply on whole, but could not decode it."""
    error: RequestError | None = None

    @property
    def calls(self) -> list[ToolUse]:
        return [part for part in self.parts if isinstance(part, ToolUse)]

    def fail(self, error: RequestError) -> None:
        self.stop, self.error = "error", error

    def finish(self) -> None:
        """Settles the stop of a complete reply. Some servers report a plain stop beside calls."""
        if self.stop == "error":
            message = f"the model stopped with {self.raw_stop}"
            self.fail(RequestError(message, "other", retryable=False))
        elif self.stop == "stop" and self.calls:
            self.stop = "toolUse"


class ModelClient(Protocol):
    async def stream(
        self,
        reply: Reply,
        messages: Sequence[Message],
        tools: Sequence[ToolOffer],
        now: Callable[[], int],
    ) -> None:
        """Makes one attempt and fills in `reply`, also if it fails or is cancelled."""
