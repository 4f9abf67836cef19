"""The parts of an ATIF trajectory that are read."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Raw, field

from turnclock.analyzer.model.session import Usage
from turnclock.analyzer.readers.fields import ABSENT, Dollars, Fields, Text, Tokens, inclusive_usage

Content = str | list[Text] | None
_CACHE_WRITES = (
    *("cache_creation_input_tokens", "cache_creation_tokens", "cache_write_input_tokens"),
    *("cache_write_tokens", "cache_write", "cacheWriteTokens"),
)
"""The format has no field for them, so each converter keeps its agent's name."""


class Call(Fields):
    tool_call_id: str | None = None
    function_name: str | None = None
    arguments: Raw = ABSENT


class Reference(Fields):
    session_id: str | None = None
    trajectory_id: str | None = None
    trajectory_path: str | None = None


class Extra(Fields):
    """What Harbor's converters add to a step or a result. The format itself names none of it."""

    is_error: Any = None
    tool_result_is_error: Any = None
    stop_reason: Any = None
    pi_event_type: Any = None
    is_sidechain: Any = None
    agent_id: Any = None


class Result(Fields):
    source_call_id: str | None = None
    content: Content = None
    subagent_trajectory_ref: list[Reference] | None = None
    extra: Extra | None = None

    @property
    def has_failed(self) -> bool | None:
        flags = (self.extra.is_error, self.extra.tool_result_is_error) if self.extra else ()
        return next((flag for flag in flags if isinstance(flag, bool)), None)


class Observation(Fields):
    results: list[Result] = field(default_factory=list)


class Metrics(Fields):
    prompt_tokens: Tokens | None = None
    completion_tokens: Tokens | None = None
    cached_tokens: Tokens | None = None
    cost_usd: Dollars | None = None
    extra: dict[str, Any] | None = None

    def neutral(self, model: str | None) -> Usage:
        """The prompt's count includes the cached tokens."""
        prompt, read = self.prompt_tokens or 0, self.cached_tokens or 0
        extra = self.extra or {}
        details = extra.get("prompt_tokens_details")
        counts = map((extra | details if isinstance(details, dict) else extra).get, _CACHE_WRITES)
        written = next((n for n in counts if type(n) is int and 0 < n <= prompt - read), 0)
        usage = inclusive_usage(prompt, self.completion_tokens, read, written, model)
        usage.cost = self.cost_usd
        return usage


class Totals(Fields):
    total_prompt_tokens: Tokens | None = None
    total_completion_tokens: Tokens | None = None
    total_cached_tokens: Tokens | None = None
    total_cost_usd: Dollars | None = None
    extra: dict[str, Any] | None = None


class Step(Fields):
    source: Literal["system", "user", "agent"]
    step_id: Tokens | None = None
    timestamp: datetime | None = None
    model_name: str | None = None
    message: Content = None
    tool_calls: list[Call] | None = None
    observation: Observation | None = None
    metrics: Metrics | None = None
    is_copied_context: bool | None = None
    llm_call_count: Tokens | None = None
    extra: Extra | None = None

    @property
    def results(self) -> list[Result]:
        return self.observation.results if self.observation else []


class Writer(Fields):
    name: str | None = None
    version: str | None = None
    model_name: str | None = None


class Trajectory(Fields):
    steps: list[Step]
    session_id: str | None = None
    trajectory_id: str | None = None
    agent: Writer = field(default_factory=Writer)
    final_metrics: Totals | None = None
    continued_trajectory_ref: str | None = None
    subagent_trajectories: list["Trajectory"] | None = None
