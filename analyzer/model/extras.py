"""What commands need to know about a thread beyond its report. None of it is printed as JSON."""

from typing import Any, Literal, NamedTuple

from msgspec import Struct

from turnclock.analyzer.model.report import SessionReport

SpanRef = tuple[Literal["request", "call", "turn"], int]
"""A request, a tool call or a turn, by its number in the thread's list. The first is number 1."""


class Sample(NamedTuple):
    """One request, reduced to what the tables across sessions need."""

    model: str | None
    ms: int | None
    output: int | None
    failed: bool
    empty: bool
    first_token_ms: int | None
    is_bound: bool
    """`ms` is only an upper bound."""
    is_whole: bool
    """The reply came to its end, so it was neither failed nor interrupted."""
    context: int | None


class CallText(Struct):
    id: str | None
    name: str
    args: Any
    finished: bool
    is_error: bool | None
    result: str | None
    questions: list[str]


class Transcript(Struct):
    """The conversation's text, for the result of a live run and the checks on it."""

    said: list[str]
    """Every piece of text from a request that did not fail."""
    answers: list[str]
    """The reply that closed each turn, without the remarks made on the way."""
    calls: list[CallText]
    omits_text: bool = False


class Extras(Struct):
    finding_spans: list[list[SpanRef]] = []
    """For each finding of the report, the span that it names, if the report lists that."""
    spared_tokens: list[dict[str, list[int]]] = []
    """For each finding before ranking, and each model, the tokens that its remedy would save."""
    samples: list[Sample] = []
    arguments: list[str | None] = []
    """The main argument of each call, which the report has only the start of."""
    transcript: Transcript | None = None
    subagents: list["Extras"] = []
    costs: dict[str, float] = {}
    """The thread's dollars by model."""
    call_ms: dict[str, list[int]] = {}
    """The durations of the calls, under `tool:NAME` and `command:NAME`."""

    @classmethod
    def bare(cls, report: SessionReport) -> "Extras":
        """For a report that was saved, and so has lost its extras."""
        return cls(
            [[] for _ in report["findings"]], subagents=[*map(cls.bare, report["subagents"])]
        )

    def family(self) -> list["Extras"]:
        """The extras of this thread and its subagents, in the order of `report.threads`."""
        family = [self]
        for extras in family:
            family.extend(extras.subagents)
        return family
