"""What a session is doing now. Times are epoch ms, and unknown is None."""

from typing import Literal, TypedDict

from msgspec import Struct

State = Literal[
    "model",
    "retrying",
    "tool",
    "hook",
    "compacting",
    "subagents",
    "approval",
    "user",
    "ended",
    "unknown",
]
NEEDS_A_PERSON = ("approval", "user")
Usual = dict[tuple[State, str | None, str | None], tuple[int, int]]
"""For a state, its `doing` and a project, the median and the 95th percentile in ms.

The project is None for the whole history.
"""
Status = Literal["busy", "idle", "approval", "input"]
Ambiguity = Literal["shell", "file", "other", "reply"]
"""The first three are kinds of call that may be running, or may be waiting for an approval.

With `reply`, a reply looks finished, but the model may still be writing more of it.
"""


class InHand(Struct, frozen=True):
    """What a thread has in hand."""

    state: State
    since: int | None
    doing: str | None = None
    """The model, tool, command or hook event. It never holds an argument."""
    attempt: int | None = None
    ambiguity: Ambiguity | None = None
    also_ran: tuple[str, ...] = ()
    last_result_at: int | None = None
    """When another call of the same reply last ended. An approval is not asked for before that."""

    @property
    def is_asking(self) -> bool:
        """It has put a question to the person."""
        return self.state == "user" and self.doing is not None

    @property
    def is_idle(self) -> bool:
        return self.state == "user" and self.doing is None

    def now(self, state: State, since: int | None) -> "InHand":
        """The same call, once its state is known."""
        return InHand(state, since, self.doing, also_ran=self.also_ran)


class Published(Struct, frozen=True):
    """What a running agent says about itself, outside its log. It can outlive its process."""

    pid: int
    session_id: str
    cwd: str | None
    started_at: int | None
    start_ticks: int | None
    """The start of its process by Linux's own count, which no change of the clock disturbs."""
    status: Status | None
    since: int | None


class Sums(Struct, frozen=True):
    """The figures of a log so far. The times are its main thread's."""

    active_ms: int = 0
    model_ms: int = 0
    tools_ms: int = 0
    failed_requests: int = 0
    empty_stops: int = 0
    priced_usd: float = 0
    priced: int = 0
    unpriced: int = 0
    """These two count the bills that are in `priced_usd`, and those that have no price."""


class Glance(Struct, frozen=True):
    """All that a live view needs of one log. Its only conversation text is the title."""

    id: str | None
    format: str
    version: str | None
    cwd: str | None
    title: str | None
    first_at: int | None
    last_at: int | None
    step: InHand
    context: int | None
    sums: Sums


class Activity(TypedDict):
    state: State
    """What the agent is doing or waiting for."""
    stateForMs: int | None
    """The time from the start of that state until now."""
    doing: str | None
    """The model, tool, command or hook event in hand."""
    attempt: int | None
    """During retries, the number of the attempt, from 2."""
    usualMs: int | None
    """The median time of the same thing in your history, or null under 20 samples."""
    slow: bool | None
    """Whether it has taken longer than 95% of those samples."""


class OwnStatus(Struct, frozen=True):
    """What a status line shows. The counts include subagents."""

    activity: Activity
    times: Sums
    context: int | None
    cost_usd: float | None
    failed_requests: int
    empty_stops: int


class RunningAgent(Activity):
    id: str | None
    """The id of the session, or null if the agent has written no log yet."""
    format: str
    """The log's format, such as claude-code."""
    program: str
    """The agent's command, such as claude, or turnclock for a live run."""
    path: str | None
    """The log file."""
    pid: int | None
    """The id of the agent's process. With Codex's shared server, it is the terminal's."""
    cwd: str | None
    """The folder that the agent works in."""
    title: str | None
    """The agent's own title, or else the first prompt."""
    alsoRan: list[str]
    """The other commands in the same line of shell as `doing`."""
    contextTokens: int | None
    """The input of the last request that was answered."""
    costUsd: float | None
    """An estimate of the cost so far in US dollars, with subagents."""
    subagents: int
    """The number of its subagents that are running."""


class Frame(TypedDict):
    """The agents at one moment."""

    schemaVersion: int
    """The version of this format."""
    agents: list[RunningAgent]
    """Those that need a person come first, and those that have ended last."""
