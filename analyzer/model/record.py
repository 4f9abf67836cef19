"""The record of a session: all that is known of it, whichever command asked.

A record has no prices and no advice, so it can be stored once and serve every command, price list
and working folder. The only conversation text in a stored record is its title. It is plain data
that MessagePack can hold. The kept history stores records, so see `history/entries.py` before you
change their shape.
"""

from collections.abc import Sequence
from typing import Any, NotRequired, TypedDict

from turnclock.analyzer.model.report import Figures, FindingFigures
from turnclock.analyzer.model.table import Packed

TOKEN_KINDS = ("input", "output", "read", "written", "forAnHour")
"""Uncached input, output, cache reads, cache writes, and the writes that are kept for an hour."""
Counts = list[int]
"""A number of tokens for each of `TOKEN_KINDS`."""
Tally = Sequence[tuple[str, str | None, int, Counts]]
"""Tokens, sorted by what decides their price.

Each entry has a model, a service tier, the rough size of the requests' input, and the counts.
"""


class Bill(TypedDict):
    """The tokens that one model used within half an hour, if the log does not give their cost."""

    model: str
    at: int | None
    """The start of that half hour. Some providers' prices depend on the time of day."""
    tier: str | None
    """The service tier, such as `fast` or `batch`, if it was not the standard one."""
    tokens: Counts
    searches: int
    peakInput: int
    """The largest input of one use. Above a threshold, some models charge higher rates."""
    uses: Packed
    """For each use: `TOKEN_KINDS`, `searches`, and the index of its `request` if it has one."""


class Billing(TypedDict):
    loggedUsd: float | None
    """The sum of the costs that the log itself gives."""
    bills: list[Bill]
    sums: list[Bill] | None
    """These replace `bills` in the total, where a log's usage is complete only as sums."""
    familyUsd: float | None
    """The log's own cost of this thread together with its subagents."""
    isEstimate: bool
    """`familyUsd` was estimated when the log was exported."""
    loggedRates: dict[str, list[float]]
    """For each model, the log's own dollars per token, in the order of `Counts`."""
    at: int | None
    """The half hour in which the thread began."""


class FindingFacts(FindingFigures):
    count: int
    """The number of its cases. With none, it only bears on the cases of other threads."""
    details: dict[str, Any]
    """The values from which the finding's rule words its message and remedy."""
    savedTokens: Tally
    """The tokens that the remedy would have saved, less those that it would have added."""


class Provenance(TypedDict):
    """What it takes to count a session once, where several logs hold its work."""

    fingerprints: bytes
    """A number for each request that is the same in every copy of it."""
    isFork: bool
    isStream: bool
    isExport: bool
    hadCopies: bool
    """The record leaves out history that the log marks as copied."""


class Record(Figures):
    """One thread. The lists have the columns of the report's rows."""

    requests: Packed
    toolEvents: Packed
    turns: Packed
    waits: Packed
    turnDurationsMs: bytes
    billing: Billing
    spentTokens: dict[str, Tally]
    """The tokens behind each part of `spend` that the log can show."""
    findings: list[FindingFacts]
    """All of them, however small, since they add up over a history."""
    subagents: list["Record"]
    provenance: NotRequired[Provenance]
    """A subagent's record has none."""
