"""The parts of Qwen Code's records that are read."""

from msgspec import Raw, field

from turnclock.analyzer.model.session import Usage
from turnclock.analyzer.readers.fields import (
    ABSENT,
    Fields,
    Millis,
    Time,
    Tokens,
    ToolResponse,
    inclusive_usage,
)


class Function(Fields):
    """A call, or the response to one."""

    id: str | None = None
    name: str | None = None
    args: Raw = ABSENT
    response: ToolResponse = field(default_factory=ToolResponse)


class Part(Fields):
    text: str | None = None
    thought: bool | None = None
    functionCall: Function | None = None
    functionResponse: Function | None = None


class Message(Fields):
    parts: list[Part] = field(default_factory=list)


class UiEvent(Fields):
    name: str = field(default="", name="event.name")
    at: Time | None = field(default=None, name="event.timestamp")
    prompt_id: str = ""
    response_id: str | None = None
    model: str | None = None
    duration_ms: Millis | None = None
    ttft_ms: Millis | None = None
    input_token_count: Tokens = 0
    output_token_count: Tokens = 0
    cached_content_token_count: Tokens = 0
    thoughts_token_count: Tokens | None = None
    total_token_count: Tokens | None = None
    status_code: int | str | None = None
    error_type: str | None = None
    error_message: str | None = None
    call_id: str | None = None
    function_name: str | None = None
    status: str | None = None
    decision: str | None = None

    def usage(self) -> Usage:
        total, cached = self.input_token_count, self.cached_content_token_count
        output, reasoning = self.output_token_count, self.thoughts_token_count
        if reasoning and self.total_token_count == total + output + reasoning:
            output += reasoning  # Providers in the style of Gemini count the thoughts apart.
        return inclusive_usage(total, output, cached, 0, self.model, reasoning)


def agent_in(prompt_id: str) -> str | None:
    """A prompt id is `<id>#<agent id>#<n>`, or `<id>########<n>` on the main thread."""
    pieces = prompt_id.split("#")
    return pieces[1] or None if len(pieces) == 3 else None


class Payload(Fields):
    uiEvent: UiEvent | None = None
    customTitle: str | None = None


class Entry(Fields):
    type: str = ""
    subtype: str | None = None
    uuid: str | None = None
    parentUuid: str | None = None
    sessionId: str | None = None
    timestamp: Time | None = None
    cwd: str | None = None
    version: str | None = None
    provenance: str | None = None
    message: Message = field(default_factory=Message)
    usageMetadata: Raw = ABSENT
    systemPayload: Payload = field(default_factory=Payload)
    forkedFrom: Raw = ABSENT
