"""The script file."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, model_validator

from turnclock.analyzer.settings.userfiles import JsonObject, Written

Fault = Literal["cut", "stall", "error-event", "no-stop", "disconnect"]


class Call(Written):
    name: str
    """The tool to call."""
    input: JsonObject = Field(default_factory=dict)
    """Its arguments."""


class Counts(Written):
    input: NonNegativeInt = 0
    """The uncached input tokens."""
    output: NonNegativeInt = 0
    """The output tokens."""
    cache_read: NonNegativeInt = 0
    """The tokens read from the cache."""
    cache_write: NonNegativeInt = 0
    """The tokens written to the cache."""


class Step(Written):
    """The answer to one request. With no text and no calls it is an empty stop."""

    thinking: str | None = None
    """The reply's reasoning."""
    text: str | None = None
    """The reply's text."""
    tool_calls: list[Call] = Field(default_factory=list)
    """The calls that the reply makes."""
    stop_reason: str | None = None
    """Overrules the stop reason, in the Messages API's words."""
    usage: Counts | None = None
    """The token counts to report. By default they are estimated from the sizes."""
    first_token_ms: NonNegativeFloat = 0
    """The wait before the first token."""
    duration_ms: NonNegativeFloat = 0
    """The time until the reply or the error is complete."""
    status: Annotated[int, Field(ge=400, le=599)] | None = None
    """Answers with this HTTP error instead of a reply."""
    message: str | None = None
    """The text of the error."""
    retry_after_ms: NonNegativeFloat | None = None
    """The delay that the error asks the client to keep."""
    fault: Fault | None = None
    """Breaks the reply in this way."""


class Conversation(Written):
    match: re.Pattern[str] = re.compile("")
    """A regular expression that the first prompt must match."""
    repeats: list[int] | None = None
    """The repeats of an eval for which it is played. It is played for all by default."""
    replies: list[Step] = Field(min_length=1)
    """The answers to the requests, in order."""


@dataclass(slots=True, frozen=True)
class Recording:
    """What a script that was made from a saved session knows beyond its replies."""

    model: str | None
    prompts: list[str]
    failed_calls: list[list[bool]]
    """For each reply, whether each of its calls failed when it was recorded."""
    shell: list[str] | None
    """The command that wrapped its shell calls. None if the log is too old to say."""
    is_partial: bool
    """The session had work that is not played, such as a compaction or a subagent."""

    def is_left_by(self, request: int, failed: list[bool]) -> bool:
        """Whether a call of this request, counted from 1, fails now and did not before."""
        before = next(iter(self.failed_calls[request - 1 : request]), [])
        return any(now and not then for now, then in zip(failed, before, strict=False))


def header_facts(recording: Recording | None) -> dict[str, bool]:
    """What the log of a rerun must say of itself."""
    return {"replayed": True, "playsOnlyPart": recording.is_partial} if recording else {}


class Script(Written):
    """Replies in order, or several conversations to choose from by the first prompt."""

    replies: list[Step] = Field(default_factory=list)
    """The answers to the requests, in order, where no conversation matches."""
    conversations: list[Conversation] = Field(default_factory=list)
    """Other lists of replies. The first that matches is played."""

    _recording: Recording | None = None

    @property
    def recording(self) -> Recording | None:
        return self._recording

    @classmethod
    def recorded(cls, replies: list[Step], recording: Recording) -> "Script":
        script = cls(replies=replies)
        script._recording = recording
        return script

    def changed(self, change: Callable[[Step], Step]) -> "Script":
        conversations = [
            c.model_copy(update={"replies": [*map(change, c.replies)]}) for c in self.conversations
        ]
        return self.model_copy(
            update={"replies": [*map(change, self.replies)], "conversations": conversations}
        )

    @model_validator(mode="after")
    def _has_replies(self) -> Self:
        if not self.replies and not self.conversations:
            raise ValueError("a script needs replies or conversations")
        return self

    def replies_for(self, prompt: str, repeat: int) -> list[Step]:
        for conversation in self.conversations:
            if conversation.match.search(prompt) and repeat in (conversation.repeats or [repeat]):
                return conversation.replies
        return self.replies
