"""The suite file."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from turnclock.analyzer.settings.userfiles import JsonObject, Written
from turnclock.live.agent import settings
from turnclock.live.agent.tools.ask import Label
from turnclock.live.agent.tools.mcp_servers import Server
from turnclock.live.evals.check_specs import Check, CommandSpec, Text


def _folder_name(name: str) -> str:
    if not name[:1].isalnum() or len(name) > 80 or any(c in '/\\:*?"<>|' or c < " " for c in name):
        raise ValueError("names become folders: start with a letter or digit, and use no / or :")
    return name


Name = Annotated[str, AfterValidator(_folder_name)]
Rate = Annotated[float, Field(ge=0, le=1)]


class AgentKeys(Written):
    """Set on an arm. A case may set them too, and then overrules its arms."""

    model: str | None = None
    system: str | None = None
    base_url: str | None = None
    script: str | None = None
    params: JsonObject = Field(default_factory=dict)
    tools: list[Literal["bash", "read", "write", "edit"]] | None = None
    mcp_servers: dict[str, Server] = Field(default_factory=dict)
    env: dict[str, str] = Field(default_factory=dict)
    shell: list[str] = Field(default_factory=list)
    max_requests: PositiveInt = settings.MAX_REQUESTS
    max_retries: NonNegativeInt = settings.MAX_RETRIES
    max_output_chars: PositiveInt = settings.MAX_OUTPUT_CHARS
    request_timeout_ms: PositiveFloat = settings.REQUEST_TIMEOUT_MS


class Arm(AgentKeys):
    command: CommandSpec | None = None
    reads_case: bool = False


class Serve(Written):
    command: CommandSpec
    timeout_ms: PositiveFloat = 15_000


class Observation(Written):
    tool: Text
    input: str = ""


class Case(AgentKeys):
    name: Name
    prompt: Text
    arms: Annotated[list[str], Field(min_length=1)] | None = None
    fixture: str | None = None
    workspace: str | None = None
    bystanders: list[str] = Field(default_factory=list)
    answers: list[Label] | None = None
    follow_ups: list[Text] = Field(default_factory=list)
    timeout_ms: PositiveFloat = settings.TIMEOUT_MS
    min_pass_rate: Rate | None = None
    setup: CommandSpec | None = None
    teardown: CommandSpec | None = None
    serve: Serve | None = None
    checks: list[Check] = Field(min_length=1)
    observe: dict[str, Observation] = Field(default_factory=dict)

    def settings_on(self, arm: Arm) -> Arm:
        own = {
            key: getattr(self, key) for key in self.model_fields_set & set(AgentKeys.model_fields)
        }
        tables = {key: getattr(arm, key) | own[key] for key in own if isinstance(own[key], dict)}
        return arm.model_copy(update=own | tables)


class Suite(Written):
    """Cases to run on each arm."""

    repeat: PositiveInt = 1
    min_pass_rate: Rate = 1
    baseline: str | None = None
    arms: dict[Name, Arm] = Field(default_factory=lambda: {"default": Arm()}, min_length=1)
    cases: list[Case] = Field(min_length=1)
