"""Each metric described once, for budgets, comparisons and help.

Counts, tokens, cost and peak context include subagents. Times are the main thread's, which
already hold the wait for subagents.
"""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from turnclock.analyzer.metrics import command_time
from turnclock.analyzer.metrics.intervals import known_max
from turnclock.analyzer.metrics.items import Item, is_no_question, items_of
from turnclock.analyzer.model.codes import NO_LISTS, TIME_FIGURES
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.report import BlindSpotRow, SessionReport, has_blind_spot, threads
from turnclock.analyzer.model.session import Unseen
from turnclock.analyzer.wording.suggest import unknown_name
from turnclock.analyzer.wording.units import Unit

PASS_RATE = "pass-rate"
_ABOUT_SINGLE_CALLS = ("untimed-calls", "no-output-sizes")
"""These blind spots do not concern a tool whose own calls are all known."""
_ALSO_HIDDEN_WITH = {"turn-time": "turnMs", "command-time": "toolCalls"}
_BOUNDED_BY = {
    **dict.fromkeys(("requests", "failedRequests", "retriedRequests", "emptyStops"), ("requests",)),
    **dict.fromkeys(("toolCalls", "toolErrors"), ("toolCalls",)),
    **dict.fromkeys(TIME_FIGURES, ("ms",)),
    "peakContextTokens": ("contextTokens",),
    "totalTokens": ("inputTokens", "cacheReadTokens", "outputTokens"),
    "costUsd": ("costUsd",),
}
"""For each figure, the quantities of unseen work that add to it."""
Read = Callable[[SessionReport, str | None], float | None]
Items = Callable[[SessionReport, str | None], list[Item]]


class Metric(Struct, frozen=True):
    name: str
    label: str
    unit: Unit
    figure: str
    """Its name in a blind spot's `figures`."""
    items: Items
    read: Read | None = None
    """Without it, `figure` is read from `timing` if it is a time, and else from `withSubagents`."""
    at_least: Read | None = None
    """The figure without upper bounds and estimates, where it can have any."""
    at_most: Read | None = None
    """The figure if every estimated wait for a person was work."""

    @property
    def per_tool(self) -> bool:
        """It can be given for one tool or command, as in `tool-time:bash`."""
        return self.name.startswith("tool-") or self.per_command

    @property
    def per_command(self) -> bool:
        return self.name == "command-time"

    @property
    def is_rate(self) -> bool:
        """It is zero in most runs, so runs are compared by the mean and not the median."""
        return self.counts_failures or self.figure == "toolErrors"

    @property
    def counts_failures(self) -> bool:
        return self.figure in ("failedRequests", "retriedRequests", "emptyStops")

    def with_unseen(self, value: float, sizes: Sequence[float]) -> float:
        return max([value, *sizes]) if self.figure == "peakContextTokens" else value + sum(sizes)

    def size_of(self, unseen: Unseen | None) -> float | None:
        """The figure of that work, or None if it has no bound."""
        quantities: Any = unseen or {}
        keys = _BOUNDED_BY.get(self.figure, ())
        is_bounded = bool(keys) and all(key in quantities for key in keys)
        return sum(quantities[key] for key in keys) if is_bounded else None

    def scope(self, report: SessionReport) -> list[SessionReport]:
        """The threads that the figure is taken from."""
        return [report] if self.unit == "ms" and not self.per_command else threads(report)


def _field(section: str, key: str) -> Read:
    def read(report: Any, tool: str | None) -> float | None:
        value: float | None = report[section][key]
        return value

    return read


def _requests(size: str | None = None, **only: Callable[[Any], object]) -> Items:
    """A session's times are those of its main thread."""
    return lambda report, tool: items_of(report, "request", size, size != "durationMs", **only)


def _calls(size: str | None = None, **only: Callable[[Any], object]) -> Items:
    def items(report: SessionReport, tool: str | None) -> list[Item]:
        tests = only | ({"toolName": tool.__eq__} if tool else {})
        return items_of(report, "call", size, size != "durationMs", **tests)

    return items


def _turns(size: str) -> Items:
    return lambda report, tool: items_of(report, "turn", size, False)


_request_times, _contexts = _requests("durationMs"), _requests("contextTokens")
_failures = _requests(stopReason=lambda stop: stop == "error")
_retries = _requests(retried=bool)
_call_times, _call_sizes = _calls("durationMs", kind=is_no_question), _calls("outputChars")
_errors = _calls(isError=bool, kind=is_no_question)
_active_turns, _whole_turns = _turns("activeMs"), _turns("durationMs")
_slowest_turn = _field("extremes", "turnMs")


def _tool_time(report: SessionReport, tool: str | None) -> float | None:
    timing = report["timing"]
    if tool is None or timing["wallMs"] is None:
        return timing["toolWallMs"]
    return timing["tools"][tool]["totalMs"] if tool in timing["tools"] else 0


def _tool_bound(of_all: str, of_one: str) -> Read:
    def read(report: Any, tool: str | None) -> float | None:
        own = report["timing"]["tools"].get(tool, {of_one: 0})
        bound: float | None = report["bounds"][of_all] if tool is None else own[of_one]
        return bound

    return read


def _sure_request_time(report: SessionReport, tool: str | None) -> float | None:
    if report["bounds"]["modelPrecision"] != "upperBound":
        return report["extremes"]["requestMs"]
    return known_max(item.size for item in _request_times(report, tool) if item.is_sure)


def _tool_count(key: str) -> Read:
    def read(report: SessionReport, tool: str | None) -> float | None:
        tables: list[Any] = [thread["timing"]["tools"] for thread in threads(report)]
        return sum(
            row[key] for table in tables for name, row in table.items() if tool in (None, name)
        )

    return read


def _tool_output(report: SessionReport, tool: str | None) -> float | None:
    if tool is None:
        return known_max(thread["extremes"]["toolOutputChars"] for thread in threads(report))
    if has_blind_spot(report, NO_LISTS):
        return None
    return known_max([item.size for item in _call_sizes(report, tool)] or [0])


METRICS = {
    metric.name: metric
    for metric in (
        Metric("wall-time", "Wall time", "ms", "wallMs", _active_turns),
        Metric(
            "active-time",
            "Active time",
            "ms",
            "activeMs",
            _active_turns,
            at_least=_field("bounds", "activeAtLeastMs"),
            at_most=_field("bounds", "activeAtMostMs"),
        ),
        Metric(
            "model-time",
            "Model time",
            "ms",
            "modelMs",
            _request_times,
            at_least=_field("bounds", "modelAtLeastMs"),
        ),
        Metric(
            "tool-time",
            "Tool time",
            "ms",
            "toolWallMs",
            _call_times,
            _tool_time,
            _tool_bound("toolWallAtLeastMs", "atLeastMs"),
            _tool_bound("toolWallAtMostMs", "atMostMs"),
        ),
        Metric(
            "command-time",
            "Command time",
            "ms",
            "toolWallMs",
            command_time.calls,
            command_time.total,
            command_time.least,
            command_time.most,
        ),
        Metric(
            "request-time",
            "Slowest request",
            "ms",
            "modelMs",
            _request_times,
            _field("extremes", "requestMs"),
            _sure_request_time,
        ),
        Metric("turn-time", "Slowest turn", "ms", "wallMs", _whole_turns, _slowest_turn),
        Metric("requests", "Requests", "count", "requests", _requests()),
        Metric("tool-calls", "Tool calls", "count", "toolCalls", _calls(), _tool_count("calls")),
        Metric("tool-errors", "Tool errors", "count", "toolErrors", _errors, _tool_count("errors")),
        Metric("failed-requests", "Failed requests", "count", "failedRequests", _failures),
        Metric("retried-requests", "Retried requests", "count", "retriedRequests", _retries),
        Metric("empty-stops", "Empty stops", "count", "emptyStops", _requests(emptyStop=bool)),
        Metric("peak-context", "Peak context", "tokens", "peakContextTokens", _contexts),
        Metric("tokens", "Tokens", "tokens", "totalTokens", _contexts),
        Metric("cost", "Cost", "usd", "costUsd", _requests("costUsd")),
        Metric("tool-output", "Largest result", "chars", "outputChars", _call_sizes, _tool_output),
    )
}


class Figure(Struct, frozen=True):
    """A metric, perhaps of one tool: `tool-time:bash`."""

    metric: Metric
    tool: str | None = None

    @classmethod
    def named(cls, text: str, also: Sequence[str] = ()) -> "Figure":
        name, colon, tool = (part.strip() for part in text.partition(":"))
        if name not in METRICS:
            raise TurnclockError(unknown_name("metric", name, [*METRICS, *also]))
        if colon and not METRICS[name].per_tool:
            those = ", ".join(metric.name for metric in METRICS.values() if metric.per_tool)
            raise TurnclockError(f"{name} cannot be given per tool; only {those} can")
        if colon and not tool:
            raise TurnclockError(f"{text!r} names no tool, as in {name}:bash")
        if tool and METRICS[name].per_command:
            command_time.refuse_unless_a_name(tool)
        return cls(METRICS[name], tool or None)

    @property
    def name(self) -> str:
        return f"{self.metric.name}:{self.tool}" if self.tool else self.metric.name

    @property
    def label(self) -> str:
        return f"{self.metric.label} ({self.tool})" if self.tool else self.metric.label

    def read(self, report: SessionReport) -> float | None:
        section = "timing" if self.metric.unit == "ms" else "withSubagents"
        return (self.metric.read or _field(section, self.metric.figure))(report, self.tool)

    def at_least(self, report: SessionReport) -> float:
        """The least that the log allows. A gate fails only on this."""
        least = self.metric.at_least
        return (least(report, self.tool) if least else self.read(report)) or 0

    def at_most(self, report: SessionReport) -> float:
        """The most that the work in the log allows."""
        most = self.metric.at_most and self.metric.at_most(report, self.tool)
        return max(most or 0, self.read(report) or 0)

    def is_upper_bound(self, report: SessionReport) -> bool:
        bounds = report["bounds"]
        if self.metric.per_command:
            return command_time.is_upper_bound(report, self.tool)
        if self.metric.at_least and self.tool:
            return self.tool in bounds["upperBoundTools"]
        own = {"modelMs": "modelPrecision", "toolWallMs": "toolWallPrecision"}
        return bounds.get(own.get(self.metric.figure, "")) == "upperBound"

    def blind_spots(self, report: SessionReport) -> list[BlindSpotRow]:
        spots = (spot for thread in self.metric.scope(report) for spot in thread["blindSpots"])
        names = {self.metric.figure, _ALSO_HIDDEN_WITH.get(self.metric.name)}
        own = [spot for spot in spots if not names.isdisjoint(spot["figures"])]
        if self.metric.per_command and (unnamed := command_time.unnamed(report, self.tool)):
            return [*own, unnamed]
        if own and self.tool and not has_blind_spot(report, NO_LISTS):
            sizes = [item.size for item in self.metric.items(report, self.tool)]
            if None not in sizes:
                return [spot for spot in own if spot["code"] not in _ABOUT_SINGLE_CALLS]
        return own

    def names_in(self, report: SessionReport) -> set[str]:
        """The tools or commands of the session that this kind of figure can be given for."""
        if self.metric.per_command:
            return command_time.names_in(report)
        return {name for thread in threads(report) for name in thread["timing"]["tools"]}

    def as_in(self, report: SessionReport, others: list["Figure"]) -> "Figure":
        """The figure with its tool in the letter case that this session uses.

        It stays as it is if another budget already names that spelling.
        """
        names = self.names_in(report) if self.tool else set()
        covered = {other.tool for other in others if other.metric is self.metric}
        twins = sorted(n for n in names - covered if n.lower() == (self.tool or "").lower())
        return Figure(self.metric, twins[0]) if twins and self.tool not in names else self

    def refuse_wrong_case(self, reports: list[SessionReport], others: list["Figure"]) -> None:
        """A tool's name that is in no log, but is there in other letter case, is a typing error."""
        if self.tool and not any(self.tool in self.names_in(report) for report in reports):
            for meant in (self.as_in(report, others) for report in reports):
                if meant is not self:
                    raise TurnclockError(
                        f"no tool is called {self.tool!r}; did you mean {meant.name!r}?"
                    )
