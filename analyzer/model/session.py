"""The format-neutral model of one thread of work. Times are epoch ms; unknown is None.

Spans, prompts and usages never refer to each other in a circle. So they can do without the garbage
collector (`gc=False`), which makes them faster to change.
"""

from typing import Any, Literal, TypedDict

from msgspec import Struct
from msgspec.structs import replace

Precision = Literal["measured", "inferred", "upperBound", "unknown"]
StopReason = Literal["stop", "toolUse", "length", "error", "aborted"]
Ending = Literal["completed", "error", "aborted", "unfinished"]
Action = Literal["shell", "read", "edit"]
CallKind = Literal["tool", "subagent", "question"]
Origin = Literal["scripted", "synthetic"]
Interval = tuple[int, int]
Effort = Literal["file", "quick", "remote", "build"]
Failure = Literal[
    "rate-limit",
    "overloaded",
    "server",
    "timeout",
    "connection",
    "context-overflow",
    "auth",
    "quota",
    "bad-request",
    "other",
]


class Unseen(TypedDict, total=False):
    """The most work that a part which is missing from a log can hold.

    A key is left out if nothing bounds it.
    """

    requests: int
    """The attempts to get a reply."""
    toolCalls: int
    """The tool calls."""
    inputTokens: int
    """The input that may have been billed at the highest rate."""
    cacheReadTokens: int
    """The further input that was read from the cache."""
    outputTokens: int
    """The output."""
    contextTokens: int
    """The input of the largest request."""
    ms: int
    """The time."""
    models: list[str]
    """The models that may have done it, beside the thread's own."""
    costUsd: float
    """The cost of those tokens at the rates of the dearest model."""


class Usage(Struct, gc=False):
    """Tokens billed for one request, or for several where a log gives only sums."""

    input: int
    """The uncached part of the input."""
    output: int | None
    """Includes reasoning. None where the log holds only a placeholder."""
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    """The part of `cache_write` that is kept for an hour, and priced higher."""
    model: str | None = None
    cost: float | None = None
    """US dollars, where the log itself says."""
    reasoning: int | None = None
    """The part of `output` that was reasoning, where the log counts it."""
    tier: str | None = None
    """The service tier, such as `fast` or `batch`, if it was not the standard one."""
    searches: int = 0
    """The web searches that the provider ran, which it bills apart."""
    has_input: bool = True
    """False where the log gives only the output, which is too little to estimate a cost from."""


def all_input(usage: Usage) -> int:
    return usage.input + usage.cache_read + usage.cache_write


class TurnClock(Struct, frozen=True):
    """The agent's own measure of a stretch of work. It leaves out the waits for a person."""

    start: int
    end: int
    active_ms: int


class Prompt(Struct, eq=False, gc=False):
    """Something a person sent. It ends a wait for the user and usually starts a turn."""

    line: int
    at: int | None
    chars: int = 0
    command: bool = False
    """It is a local command such as /compact, which is a turn only if it sets off a request."""
    closed_at: int | None = None
    ending: Ending | None = None
    """Set where the log states it. Otherwise the turn's last request decides."""
    copied: bool = False
    text: str | None = None
    """The start of what the person typed."""
    whole: str | None = None
    """The message as the log has it. Only a reader that was asked for the whole text keeps it."""
    clocks: tuple[TurnClock, ...] = ()
    """A turn has several if background work woke the agent again."""


class Span(Struct, eq=False, gc=False):
    """A stretch of time, and how well the log knows it."""

    line: int
    prompt: Prompt | None = None
    start: int | None = None
    end: int | None = None
    duration: int | None = None
    precision: Precision = "unknown"
    pauses: tuple[Interval, ...] = ()
    """The waits for a person between its start and its end. `duration` leaves them out."""

    def place(self, start: int | None, end: int | None, precision: Precision) -> None:
        """Set both ends. A missing end, or a clock that ran backwards, leaves no duration."""
        self.end, self.pauses = end, ()
        if start is None or end is None:
            self.start, self.duration, self.precision = start, None, "unknown"
        elif end < start:
            self.start, self.duration, self.precision = None, None, "unknown"
        else:
            self.start, self.duration, self.precision = start, end - start, precision


class ToolCall(Span):
    id: str | None = None
    name: str = "unknown"
    kind: CallKind = "tool"
    polls: bool = False
    """The tool waits for other work, so calling it again and again is normal."""
    job_id: str | None = None
    """The id of the call that started the work which it polls."""
    finished: bool = False
    """The log holds its result."""
    has_begun: bool = False
    """The log shows that it runs, or that no approval can hold it back."""
    firm: bool = False
    """Some tool surely ran for the whole span, even if it is an upper bound for this call."""
    may_wait: bool = False
    """The span may hold a wait for permission that the log does not record."""
    ran_ms: int | None = None
    """How long it had run when it ended, where the tool itself says so."""
    timeout_ms: int | None = None
    """The timeout in its arguments."""
    usual_limit_ms: int | None = None
    """The longest that the agent lets such a call run, unless the user changed a setting."""
    effort: Effort | None = None
    """`file` is a local read or edit, `quick` takes seconds, and `remote` is other work by git or
    gh. `build` may take long, as a build, a test or an installation does.
    """
    steps: tuple["ToolCall", ...] = ()
    """The calls of its subagent, where only this thread's log shows them."""
    bounds: Interval | None = None
    """The least and the most that it ran, in ms, if its duration is an estimate."""
    is_clocked: bool = False
    """A turn clock gives the sum of its own time and that of the turn's other calls."""
    output_chars: int | None = None
    is_error: bool | None = None
    result_digest: int | None = None
    agent_id: str | None = None
    """The subagent it launched."""
    agent_work: Unseen | None = None
    """The most that its subagent did, by what this log says of it."""
    is_shell: bool = False
    command: str | None = None
    """The program that a shell call ran, with its subcommand."""
    also_ran: tuple[str, ...] = ()
    """The other programs in the same line of shell."""
    reads_only: bool = False
    edits: bool = False
    """It creates or changes a file."""
    loads_tools: bool = False
    """It adds tools to the requests that follow."""
    args: bytes = b""
    """Its arguments as JSON, or as the plain text that some tools take."""
    error: str | None = None
    """The start and end of its result, if it failed."""
    result: str | None = None
    """Only a reader that was asked for the whole text keeps it."""

    @property
    def subject(self) -> str:
        """The name of its command, or else that of its tool. Similar calls share it."""
        return self.command or self.name


class Request(Span):
    """One attempt to get a reply."""

    calls: list[ToolCall] = []
    model: str | None = None
    key: str | None = None
    """Its id in the log. With its time, it identifies a copy in another file."""
    logged_end: int | None = None
    """Its end by the log, where telemetry gave a better one.

    A copy elsewhere still has this one.
    """
    response_id: str | None = None
    """The provider's id for the reply. Telemetry names the same request by it."""
    stop: StopReason | None = None
    error: str | None = None
    """The failure in the words of the agent or its provider."""
    failure: Failure | None = None
    status: int | None = None
    """The HTTP status of a failure."""
    has_text: bool | None = False
    lost_part: bool = False
    """A record of the reply is missing from the log."""
    paused: bool = False
    """The provider paused the reply, to be continued by the next request."""
    usage: Usage | None = None
    context: int | None = None
    most_output: int | None = None
    """The most output that the reply's size allows, where the log lacks the count."""
    first_token_ms: int | None = None
    after_compaction: bool = False
    copied: bool = False
    texts: tuple[str, ...] = ()
    """Only a reader that was asked for the whole text keeps them."""

    def use(self, usage: Usage) -> None:
        """Record usage. All zeros is a placeholder, not a measurement."""
        context = all_input(usage)
        if context or usage.output:
            self.usage, self.context = usage, context or None

    @property
    def is_final(self) -> bool:
        """It left the agent with nothing to do."""
        return self.stop in ("stop", "aborted") and not self.calls and not self.paused

    @property
    def is_empty_stop(self) -> bool:
        return (
            self.has_text is False
            and not self.calls
            and not self.paused
            and self.stop in ("stop", "toolUse")
        )


class Compaction(Span):
    usage: Usage | None = None
    context: int | None = None
    """The size of the context before it, where the log says."""


class Hook(Span):
    """The user's hooks for one event. Those that the event started together count as one."""

    event: str = "unknown"


class Question(Struct):
    call: ToolCall
    question: str
    options: list[str]
    answer: str | None = None


class BlindSpot(Struct, frozen=True, rename="camel"):
    """Something the log leaves out, and the report's figures that may be too low for it."""

    code: str
    figures: tuple[str, ...]
    message: str
    requests: int | None = None
    """The most requests that it can hide, if it hides only requests. Their size is worked out."""
    at_most: Unseen | None = None


class Damage(Struct, frozen=True, rename="camel"):
    """A part of a log that could not be read."""

    code: str
    line: int | None
    message: str
    at_most: Unseen | None = None


class Gap(Struct, frozen=True):
    """A place where the log's own ids or numbers show that records are missing."""

    line: int
    """The line after the gap."""
    ms: int | None
    """The time between the records on either side."""
    records: int | None = None
    """How many are missing, in a format that numbers them."""


class Session(Struct, eq=False):
    format: str
    path: str = ""
    id: str | None = None
    agent_version: str | None = None
    cwd: str | None = None
    title: str | None = None
    """The agent's own name for the session."""
    stopped_by: str | None = None
    """The agent's own word for what ended the run early, such as `hook_stopped`."""
    origin: Origin | None = None
    first_at: int | None = None
    last_at: int | None = None
    """The first and last records' times. Spans may lie beyond them."""
    prompts: list[Prompt] = []
    requests: list[Request] = []
    calls: list[ToolCall] = []
    compactions: list[Compaction] = []
    questions: list[Question] = []
    hooks: list[Hook] = []
    preamble: dict[str, int] = {}
    """The characters of each part of the starting prompt that the log shows, such as `skills`."""
    servers: dict[str, int] = {}
    """The characters that each MCP server added to the starting prompt."""
    approvals: list[Interval] = []
    """Waits for the user inside a turn, other than calls of kind `question`."""
    likely_approvals: list[Interval] = []
    """More such waits, which are estimates. The log allows that they were work."""
    background: list[Interval] = []
    """Times at which work that the thread had started went on without it."""
    lost: list[Interval] = []
    """Times of which the log shows nothing: records are missing, or the machine was asleep."""
    backoffs: list[Interval] = []
    """Waits before a retry that no later request dates."""
    subagents: list["Session"] = []
    side_usages: list[Usage] = []
    """What was spent outside the conversation, such as on making a title."""
    usage_sums: list[Usage] | None = None
    """Stands in for the requests' usage where a log gives only sums."""
    logged_rates: dict[str | None, list[float]] = {}
    """For each model, the log's own dollars per token of input, output, cache read and write."""
    family_cost: float | None = None
    """The log's own cost of this thread together with its subagents."""
    cost_is_estimate: bool = False
    """`family_cost` was estimated when the log was exported."""
    lists_every_request: bool = True
    content_is_optional: bool = False
    """The format need not say what a reply held."""
    is_replayed: bool = False
    """Its replies, with their times and usage, were played back from a saved session."""
    shell: list[str] | None = []
    """The command that wrapped its shell calls. None if the log is too old to say."""
    omits_text: bool = False
    """Its writer left out the text of the conversation and the arguments of its calls."""
    seen_by_server: bool = False
    """turnclock's server wrote the log, for an agent that is not its own."""
    may_hold_subagents: bool = False
    """Its format logs the work of subagents between the main thread's records."""
    is_subagent: bool = False
    """Set for a subagent that stands alone because its parent is missing."""
    has_telemetry: bool = False
    """It was read from the agent's own telemetry, or merged with that."""
    is_stream: bool = False
    """It was read from what the agent printed, which says less than a saved log."""
    stops_mid_turn: bool = False
    """The log shows that its last turn was still going on when the log stopped."""
    reply_goes_on: bool | None = False
    """More will follow of a last reply that looks finished. None if the log cannot tell."""
    under_way: Compaction | Hook | None = None
    """A compaction or a hook that has begun, and has no end in the log so far."""
    asking_since: int | None = None
    """The time of a logged request for approval that has no answer so far."""
    next_model: str | None = None
    """The model that the next request will go to, where the log says so before the reply."""
    forked: bool = False
    """The log hints that it began as a copy, without marking how much."""
    copied_requests: int = 0
    had_copies: bool = False
    """Copied history was left out of this thread or of one of its subagents."""
    blind_spots: list[BlindSpot] = []
    damage: list[Damage] = []
    gaps: list[Gap] = []

    def copy(self) -> "Session":
        """A copy with lists and subagents of its own. The spans in those lists are still shared."""
        values = ((name, getattr(self, name)) for name in self.__struct_fields__)
        lists: Any = {name: value[:] for name, value in values if isinstance(value, list)}
        return replace(self, **lists | {"subagents": [below.copy() for below in self.subagents]})

    def family(self) -> list["Session"]:
        """This thread and every subagent below it."""
        threads = [self]
        for thread in threads:
            threads.extend(thread.subagents)
        return threads
