"""The parts of pi's records that are read."""

from msgspec import Raw

from turnclock.analyzer.readers.fields import ABSENT, Dollars, EpochMs, Fields, Millis, Time, Tokens


class Cost(Fields):
    total: Dollars | None = None
    input: Dollars | None = None
    output: Dollars | None = None
    cacheRead: Dollars | None = None
    cacheWrite: Dollars | None = None


class PiUsage(Fields):
    input: Tokens | None = None
    output: Tokens | None = None
    cacheRead: Tokens | None = None
    cacheWrite: Tokens | None = None
    cacheWrite1h: Tokens | None = None
    reasoning: Tokens | None = None
    reasoningTokens: Tokens | None = None
    """oh-my-pi's name for `reasoning`."""
    tier: str | None = None
    searches: Tokens = 0
    """The service tier, and the provider's web searches. pi itself writes neither."""
    cost: Cost | None = None

    @property
    def counts_input(self) -> bool:
        return self.input is not None or self.cacheRead is not None or self.cacheWrite is not None


class Block(Fields):
    type: str = ""
    text: str | None = None
    id: str | None = None
    name: str | None = None
    arguments: Raw = ABSENT


class Provenance(Fields):
    kind: str | None = None


class Message(Fields):
    role: str = ""
    content: str | list[Block] | None = None
    timestamp: EpochMs | None = None
    """A reply's start, a result's creation, or when a prompt was typed."""
    durationMs: Millis | None = None
    duration: Millis | None = None
    """oh-my-pi's name for a reply's `durationMs`."""
    ttft: Millis | None = None
    startedAt: EpochMs | None = None
    """A call's exact start. Not written by pi itself."""
    model: str | None = None
    usage: PiUsage | None = None
    stopReason: str | None = None
    rawStopReason: str | None = None
    errorMessage: str | None = None
    failure: str | None = None
    status: int | None = None
    """Why a reply failed, and its HTTP status. pi itself writes neither."""
    responseId: str | None = None
    toolCallId: str | None = None
    toolName: str | None = None
    isError: bool | None = None
    attribution: str | None = None
    details: Raw = ABSENT
    provider: str | None = None
    provenance: Provenance | None = None
    chars: Tokens | None = None
    """The length of a text that turnclock's server did not keep."""
    unread: bool = False
    """turnclock's server could not read this reply."""
    prunedAt: EpochMs | None = None
    """When oh-my-pi replaced this result with a notice."""


class Writer(Fields):
    """What turnclock adds to the header of the logs it writes."""

    version: str | None = None
    origin: str | None = None
    replayed: bool = False
    playsOnlyPart: bool = False
    """The saved session that it replays had more work than its main thread's replies."""
    omitsText: bool = False
    shell: list[str] | None = None
    """The wrapper of the bash tool. The first release did not write it."""
    closes: bool = False
    """The log is whole only if it has a closing entry."""
    model: str | None = None
    server: str | None = None
    """The protocol, if the log was written by a server from the requests that it saw."""


class Summary(Fields):
    usage: PiUsage | None = None


class Entry(Fields):
    type: str = ""
    id: str | None = None
    parentId: str | None = None
    timestamp: Time | None = None
    message: Message | None = None
    usage: PiUsage | None = None
    cwd: str | None = None
    model: str | None = None
    modelId: str | None = None
    provider: str | None = None
    name: str | None = None
    title: str | None = None
    parentSession: str | None = None
    branchedFrom: str | None = None
    turnclock: Writer | None = None
    thread: Tokens | None = None
    """Set for all but the first of the conversations that turnclock's server saw."""
    customType: str | None = None
    data: Raw = ABSENT
    details: Raw = ABSENT
    result: Summary | None = None
