"""The parts of Codex's records that are read."""

from typing import Any

from msgspec import Raw

from turnclock.analyzer.model.session import Usage
from turnclock.analyzer.readers.fields import (
    ABSENT,
    EpochMs,
    ErrorText,
    Fields,
    Millis,
    Text,
    Time,
    Tokens,
    inclusive_usage,
)

OUTPUT_LIMIT = "max_output_tokens"  # Codex reports this stop as an error that names it.


class TokenUsage(Fields):
    input_tokens: Tokens = 0
    cached_input_tokens: Tokens = 0
    cache_write_input_tokens: Tokens = 0
    output_tokens: Tokens = 0
    reasoning_output_tokens: Tokens | None = None

    def neutral(self, model: str | None) -> Usage:
        """Codex counts cached tokens inside the input, and reasoning inside the output."""
        read, written = self.cached_input_tokens, self.cache_write_input_tokens
        reasoning = self.reasoning_output_tokens
        return inclusive_usage(
            self.input_tokens, self.output_tokens, read, written, model, reasoning
        )


class TokenInfo(Fields):
    total_token_usage: TokenUsage | None = None
    last_token_usage: TokenUsage | None = None


class Duration(Fields):
    secs: Millis = 0
    nanos: Millis = 0

    def ms(self) -> int:
        return round(self.secs * 1000 + self.nanos / 1e6)


class Output(Fields):
    content: str | None = None


class Item(Fields):
    type: str = ""
    id: str | None = None
    status: str | None = None
    exit_code: int | None = None
    duration: Duration | None = None
    agent_thread_id: str | None = None
    server: str | None = None
    tool: str | None = None


class ThreadSettings(Fields):
    model_provider_id: str | None = None
    service_tier: str | None = None


class Payload(Fields):
    type: str = ""
    id: str | None = None
    cwd: str | None = None
    cli_version: str | None = None
    originator: str | None = None
    parent_thread_id: str | None = None
    forked_from_id: str | None = None
    subagent_history_start_ordinal: int | None = None
    model: str | None = None
    approval_policy: Raw = ABSENT
    turn_id: str | None = None
    role: str | None = None
    content: list[Text] | str | None = None
    name: str | None = None
    call_id: str | None = None
    arguments: Raw = ABSENT
    input: str | None = None
    output: str | list[Text] | Output | None = None
    usage: TokenUsage | None = None
    info: TokenInfo | None = None
    item: Item | None = None
    started_at_ms: EpochMs | None = None
    completed_at_ms: EpochMs | None = None
    duration: Duration | None = None
    duration_ms: Any = None
    exit_code: int | None = None
    error: ErrorText | str | None = None
    last_agent_message: str | None = None
    message: Raw = ABSENT
    model_provider: str | None = None
    service_tier: str | None = None
    thread_settings: ThreadSettings | None = None
    tools: Raw = ABSENT
    result: Raw = ABSENT
    thread_name: str | None = None


class Line(Payload):
    """A record. In the form without timestamps, the payload stands bare on the line."""

    timestamp: Time | None = None
    ordinal: int | None = None
    payload: Payload | None = None
    record_type: str | None = None


def message_of(error: ErrorText | str | None) -> str | None:
    return error.message if isinstance(error, ErrorText) else error
