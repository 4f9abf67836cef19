"""The suite file."""

from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from turnclock.analyzer.settings.userfiles import JsonObject, Written
from turnclock.analyzer.verdicts.compare.rows import Gate
from turnclock.live.agent import settings
from turnclock.live.agent.tools.ask import Label
from turnclock.live.agent.tools.mcp_servers import Server
from turnclock.live.evals.check_specs import (
    NEED_ONLY_THE_LOG,
    Check,
    CommandSpec,
    Text,
    accepted_by,
)


def _folder_name(name: str) -> str:
    if not name[:1].isalnum() or len(name) > 80 or any(c in '/\\:*?"<>|' or c < " " for c in name):
        raise ValueError("names become folders: start with a letter or digit, and use no / or :")
    return name


def _as_limits(value: Any) -> Any:
    if isinstance(value, dict):
        return [f"{name}={limit}" for name, limit in value.items()]
    return [value] if isinstance(value, str) else value


def _gates(limits: list[str]) -> list[Gate]:
    return [*map(Gate.typed, limits)]


Name = Annotated[str, AfterValidator(_folder_name)]
Rate = Annotated[float, Field(ge=0, le=1)]


class AgentKeys(Written):
    """Set on an arm. A case may set them too, and then overrules its arms."""

    model: str | None = None
    """The model's name."""
    system: str | None = None
    """The system prompt, as text or as the path of a file."""
    base_url: str | None = None
    """The URL of a server that speaks the Messages API."""
    script: str | None = None
    """The path of a script, or of a saved session, that stands in for the model."""
    pace: Annotated[float, Field(ge=0, le=1000)] = 1
    """Multiplies the script's delays."""
    params: JsonObject = Field(default_factory=dict)
    """Further parameters for each request."""
    tools: list[Literal["bash", "read", "write", "edit"]] | None = None
    """The built-in tools to offer. All are offered by default."""
    mcp_servers: dict[str, Server] = Field(default_factory=dict)
    """MCP servers whose tools are offered, by name."""
    env: dict[str, str] = Field(default_factory=dict)
    """Environment variables for the agent and its tools."""
    shell: list[str] = Field(default_factory=list)
    """A wrapper for the bash tool, to which each command is appended."""
    max_requests: PositiveInt = settings.MAX_REQUESTS
    """The run fails when it needs more requests than this."""
    max_retries: NonNegativeInt = settings.MAX_RETRIES
    """How often a failed request is sent again."""
    max_output_chars: PositiveInt = settings.MAX_OUTPUT_CHARS
    """A longer tool result is cut."""
    request_timeout_ms: PositiveFloat = settings.REQUEST_TIMEOUT_MS
    """How long a request may stay silent."""


class Arm(AgentKeys):
    command: CommandSpec | None = None
    """An outside agent to run in place of turnclock's own."""
    upstream: str | None = None
    """The URL of the command's provider. turnclock stands between the two, and writes the log."""
    reads_case: bool = False
    """Says that the command reads answers and follow-ups from $TURNCLOCK_CASE."""


class Serve(Written):
    command: CommandSpec
    """Starts a server on $TURNCLOCK_PORT."""
    timeout_ms: PositiveFloat = 15_000
    """How long to wait for it to listen."""


class Observation(Written):
    tool: Text
    """The tool to look for."""
    input: str = ""
    """Text that one of the call's arguments must contain."""


class Case(AgentKeys):
    name: Name
    """The case's name, which is also the name of its folder of results."""
    prompt: Text
    """What the agent is asked."""
    arms: Annotated[list[str], Field(min_length=1)] | None = None
    """The arms to run it on. It runs on all by default."""
    fixture: str | None = None
    """A folder that is copied to be the workspace."""
    workspace: str | None = None
    """A folder that is used in place as the workspace."""
    bystanders: list[str] = Field(default_factory=list)
    """Folders that are copied beside the workspace and must end unchanged."""
    answers: list[Label] | None = None
    """The answers to the agent's questions, in order."""
    follow_ups: list[Text] = Field(default_factory=list)
    """Further prompts, each sent when the turn before it ends."""
    timeout_ms: PositiveFloat = settings.TIMEOUT_MS
    """The time limit of the whole run."""
    min_pass_rate: Rate | None = None
    """Overrules the suite's share of runs that must pass."""
    setup: CommandSpec | None = None
    """A command to run before the agent."""
    teardown: CommandSpec | None = None
    """A command to run after the checks, whatever happened."""
    serve: Serve | None = None
    """A server to start after the turn, for `http` checks."""
    checks: list[Check] = Field(default_factory=list)
    """What must hold for a run to pass, beside the suite's checks."""
    observe: dict[str, Observation] = Field(default_factory=dict)
    """Calls to count in the table without judging them, by label."""

    @property
    def reads_text(self) -> bool:
        """Whether judging it takes the text of the conversation."""
        kinds = ("reply", "asked", "called", "python")
        return bool(self.observe) or any(check.kind in kinds for check in self.checks)

    @property
    def reads_files(self) -> bool:
        """Whether one of its checks needs more than the log."""
        return any(check.kind not in NEED_ONLY_THE_LOG for check in self.checks)

    def settings_on(self, arm: Arm) -> Arm:
        own = {
            key: getattr(self, key) for key in self.model_fields_set & set(AgentKeys.model_fields)
        }
        tables = {key: getattr(arm, key) | own[key] for key in own if isinstance(own[key], dict)}
        return arm.model_copy(update=own | tables)


class Suite(Written):
    """Cases to run on each arm."""

    repeat: PositiveInt = 1
    """How often each case runs on each arm."""
    min_pass_rate: Rate = 1
    """The share of each case's runs that must pass."""
    baseline: str | None = None
    """The arm that the others are compared against. It is never gated."""
    fail_on: Annotated[list[str], BeforeValidator(_as_limits), accepted_by(_gates)] = Field(
        default_factory=list
    )
    """How much worse than the baseline an arm may get, as `compare --fail-on` takes it."""
    allow: list[str] = Field(default_factory=list)
    """The doubts to accept in that comparison, as `compare --allow` takes them."""
    arms: dict[Name, Arm] = Field(default_factory=lambda: {"default": Arm()}, min_length=1)
    """The agents or settings to try, by name."""
    cases: list[Case] = Field(min_length=1)
    """The tasks to run."""
    fixture: str | None = None
    """The fixture of each case that names no fixture or workspace of its own."""
    bystanders: list[str] = Field(default_factory=list)
    """The bystanders of each case that names no bystanders or workspace of its own."""
    checks: list[Check] = Field(default_factory=list)
    """Checks that are added to those of every case."""
    observe: dict[str, Observation] = Field(default_factory=dict)
    """Calls to count in every case."""

    def with_shared_keys(self) -> "Suite":
        """A copy in which each case has what the suite sets for all."""

        def filled(case: Case) -> Case:
            unset = () if case.workspace else {"fixture", "bystanders"} - case.model_fields_set
            shared = {"checks": case.checks + self.checks, "observe": self.observe | case.observe}
            return case.model_copy(update=shared | {key: getattr(self, key) for key in unset})

        return self.model_copy(update={"cases": [*map(filled, self.cases)]})
