"""The parts of an ATIF trajectory that are read."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Raw, field

from turnclock.analyzer.model.session import Usage
from turnclock.analyzer.readers.fields import ABSENT, Dollars, Fields, Text, Tokens, inclusive_usage

Content = str | list[Text] | None


class Call(Fields):
    tool_call_id: str | None = None
    function_name: str | None = None
    arguments: Raw = ABSENT


class Reference(Fields):
    session_id: str | None = None
    trajectory_id: str | None = None


class Result(Fields):
    source_call_id: str | None = None
    content: Content = None
    subagent_trajectory_ref: list[Reference] | None = None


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
        written = (self.extra or {}).get("cache_creation_input_tokens")
        written = written if type(written) is int and 0 <= written <= prompt - read else 0
        usage = inclusive_usage(prompt, self.completion_tokens, read, written, model)
        usage.cost = self.cost_usd
        return usage


class Totals(Fields):
    total_prompt_tokens: Tokens | None = None
    total_completion_tokens: Tokens | None = None
    total_cached_tokens: Tokens | None = None
    total_cost_usd: Dollars | None = None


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
    subagent_trajectories: list["Trajectory"] | None = None
