"""The script file."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, model_validator

from turnclock.analyzer.settings.userfiles import JsonObject, Written

Fault = Literal["cut", "stall", "error-event", "no-stop", "disconnect"]


class Call(Written):
    name: str
    input: JsonObject = Field(default_factory=dict)


class Counts(Written):
    input: NonNegativeInt = 0
    output: NonNegativeInt = 0
    cache_read: NonNegativeInt = 0
    cache_write: NonNegativeInt = 0


class Step(Written):
    """The answer to one request. With no text and no calls it is an empty stop."""

    thinking: str | None = None
    text: str | None = None
    tool_calls: list[Call] = Field(default_factory=list)
    stop_reason: str | None = None
    usage: Counts | None = None
    first_token_ms: NonNegativeFloat = 0
    duration_ms: NonNegativeFloat = 0
    status: Annotated[int, Field(ge=400, le=599)] | None = None
    message: str | None = None
    retry_after_ms: NonNegativeFloat | None = None
    fault: Fault | None = None


class Conversation(Written):
    match: re.Pattern[str] = re.compile("")
    repeats: list[int] | None = None
    replies: list[Step] = Field(min_length=1)


class Script(Written):
    """Replies in order, or several conversations to choose from by the first prompt."""

    replies: list[Step] = Field(default_factory=list)
    conversations: list[Conversation] = Field(default_factory=list)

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
