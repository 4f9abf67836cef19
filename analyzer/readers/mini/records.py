"""The parts of a mini-swe-agent trajectory that are read."""

from typing import Annotated

from msgspec import Meta, field

from turnclock.analyzer.model.session import Usage
from turnclock.analyzer.readers.fields import Dollars, Fields, Text, Tokens, inclusive_usage
from turnclock.analyzer.readers.thread import tier_of

Seconds = Annotated[float, Meta(ge=0, le=253_402_300_799)]
Content = str | list[Text] | None


class Details(Fields):
    cached_tokens: Tokens | None = None
    cache_write_tokens: Tokens | None = None
    reasoning_tokens: Tokens | None = None


class Counts(Fields):
    """LiteLLM has the names of Chat Completions, or those of the Responses API."""

    prompt_tokens: Tokens | None = None
    input_tokens: Tokens | None = None
    completion_tokens: Tokens | None = None
    output_tokens: Tokens | None = None
    prompt_tokens_details: Details | None = None
    input_tokens_details: Details | None = None
    completion_tokens_details: Details | None = None
    output_tokens_details: Details | None = None
    cache_creation_input_tokens: Tokens | None = None


class Output(Fields):
    type: str | None = None
    content: Content = None
    tool_calls: list[Fields] | None = None

    @property
    def is_call(self) -> bool:
        return bool(self.tool_calls) or self.type == "function_call"


class Choice(Fields):
    finish_reason: str | None = None
    message: Output | None = None


class Incomplete(Fields):
    reason: str | None = None


class Response(Fields):
    id: str | None = None
    model: str | None = None
    usage: Counts | None = None
    service_tier: str | None = None
    choices: list[Choice] | None = None
    output: list[Output] | str | None = None
    incomplete_details: Incomplete | None = None

    def outputs(self) -> list[Output]:
        items = self.output if isinstance(self.output, list) else []
        chosen = [choice.message for choice in self.choices or () if choice.message]
        return chosen[:1] or [item for item in items if item.type != "reasoning"]

    def reason(self) -> str | None:
        if self.choices:
            return self.choices[0].finish_reason
        return self.incomplete_details.reason if self.incomplete_details else None

    def neutral(self, model: str | None) -> Usage | None:
        if (counts := self.usage) is None:
            return None
        sent = counts.prompt_tokens_details or counts.input_tokens_details or Details()
        said = counts.completion_tokens_details or counts.output_tokens_details or Details()
        usage = inclusive_usage(
            counts.prompt_tokens or counts.input_tokens or 0,
            counts.output_tokens if counts.completion_tokens is None else counts.completion_tokens,
            sent.cached_tokens or 0,
            counts.cache_creation_input_tokens or sent.cache_write_tokens or 0,
            model,
            said.reasoning_tokens,
        )
        usage.tier = tier_of(self.service_tier)
        return usage


class Action(Fields):
    command: str = ""
    tool_call_id: str | None = None


class Extra(Fields):
    timestamp: Seconds | None = None
    response: Response | str | None = None
    cost: Dollars | None = None
    actions: list[Action] | None = None
    returncode: int | None = None
    exception_info: str | None = None
    interrupt_type: str | None = None


class Message(Response):
    """A reply of the Responses API is stored as it came, and has no role."""

    role: str | None = None
    type: str | None = None
    object: str | None = None
    content: Content = None
    timestamp: Seconds | None = None
    extra: Extra = field(default_factory=Extra)


class Settings(Fields):
    instance_template: str | None = None
    mode: str | None = None
    model_name: str | None = None
    cwd: str | None = None


class Config(Fields):
    agent: Settings = field(default_factory=Settings)
    model: Settings = field(default_factory=Settings)
    environment: Settings = field(default_factory=Settings)


class Stats(Fields):
    instance_cost: Dollars | None = None


class Info(Fields):
    mini_version: str | None = None
    exit_status: str | None = None
    model_stats: Stats = field(default_factory=Stats)
    config: Config = field(default_factory=Config)


class Trajectory(Fields):
    messages: list[Message]
    info: Info = field(default_factory=Info)
    instance_id: str | None = None
