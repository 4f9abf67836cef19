"""Each metric described once, for budgets, comparisons and help.

Counts, tokens, cost and peak context include subagents. Times are the main thread's, which
already hold the wait for subagents.
"""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from turnclock.analyzer.metrics.intervals import known_max, known_sum
from turnclock.analyzer.metrics.items import Item, items_of
from turnclock.analyzer.metrics.tools import command_rows
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.report import (
    NO_COMMANDS,
    NO_LISTS,
    UNNAMED_COMMAND,
    BlindSpotRow,
    SessionReport,
    has_blind_spot,
    threads,
)
from turnclock.analyzer.wording.suggest import unknown_name
from turnclock.analyzer.wording.units import Unit

_UNNAMED_COMMANDS: BlindSpotRow = {
    "code": "unnamed-commands",
    "figures": ["toolWallMs"],
    "message": "the log does not show which command some shell calls ran",
}
Read = Callable[[SessionReport, str | None], float | None]
Items = Callable[[SessionReport, str | None], list[Item]]


class Metric(Struct, frozen=True):
    name: str
    label: str
    unit: Unit
    figure: str
    """Its name in a blind spot's `figures`."""
    read: Read
    items: Items
    at_least: Read | None = None
    """The figure without upper bounds and estimates, where it can have any."""
    per_tool: bool = False
    per_command: bool = False
    """It is given for one shell command, in the place of a tool."""
    at_most: Read | None = None
    """The figure if every estimated wait for a person was work."""
    is_rate: bool = False
    """It is zero in most runs, so runs are compared by the mean and not the median."""

    @property
    def counts_failures(self) -> bool:
        return self.figure in ("failedRequests", "retriedRequests", "emptyStops")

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


_ran = "question".__ne__
_request_times = _requests("durationMs")
_call_times = _calls("durationMs", kind=_ran)
_call_sizes = _calls("outputChars")
_active_turns = _turns("activeMs")


def _tool_time(report: SessionReport, tool: str | None) -> float | None:
    timing = report["timing"]
    if tool is None or timing["wallMs"] is None:
        return timing["toolWallMs"]
    return timing["tools"][tool]["totalMs"] if tool in timing["tools"] else 0


def _sure_tool_time(report: SessionReport, tool: str | None) -> float | None:
    if tool is None:
        return report["bounds"]["toolWallAtLeastMs"]
    return sum(item.least for item in _call_times(report, tool))


def _most_tool_time(report: SessionReport, tool: str | None) -> float | None:
    if tool is None:
        return report["bounds"]["toolWallAtMostMs"]
    return sum(item.most for item in _call_times(report, tool))


def _sure_request_time(report: SessionReport, tool: str | None) -> float | None:
    return known_max(item.size for item in _request_times(report, tool) if item.is_sure)


def _command_time(report: SessionReport, command: str | None) -> float | None:
    if has_blind_spot(report, NO_COMMANDS) or report["timing"]["wallMs"] is None:
        return None
    own = [row["totalMs"] for name, row in command_rows(report) if _runs(name, command)]
    shared = _shared_time(report, command)
    return known_sum([*own, shared] if shared else own or [0])


def _shared_time(report: SessionReport, command: str | None) -> int:
    """The time of calls in which the command ran after another. Its own part is at most that."""
    rows = command_rows(report)
    others = (row["alsoRan"].items() for name, row in rows if not _runs(name, command))
    return sum(ms for also in others for name, ms in also if _runs(name, command))


def _runs(name: str | None, command: str | None) -> bool:
    """`git` stands for `git status` and every other subcommand too."""
    return name is not None and (command is None or f"{name} ".startswith(f"{command} "))


def _command_calls(report: SessionReport, command: str | None) -> list[Item]:
    own = {name for name, _ in command_rows(report) if _runs(name, command)}
    return items_of(report, "call", "durationMs", True, kind=_ran, command=own.__contains__)


def _sure_command_time(report: SessionReport, command: str | None) -> float | None:
    return sum(item.least for item in _command_calls(report, command))


def _most_command_time(report: SessionReport, command: str | None) -> float | None:
    rows = command_rows(report)
    shared = {name for name, row in rows if any(_runs(also, command) for also in row["alsoRan"])}
    others = items_of(report, "call", "durationMs", True, command=shared.__contains__)
    unsure_ms = sum(item.most - (item.size or 0) for item in others)
    own_ms = sum(item.most for item in _command_calls(report, command))
    return own_ms + _shared_time(report, command) + unsure_ms


def _tool_count(total: str, key: str) -> Read:
    def read(report: SessionReport, tool: str | None) -> float | None:
        if tool is None:
            return _field("withSubagents", total)(report, tool)
        tables: list[Any] = [thread["timing"]["tools"] for thread in threads(report)]
        return sum(int(table[tool][key]) for table in tables if tool in table)

    return read


def _tool_output(report: SessionReport, tool: str | None) -> float | None:
    if tool is None:
        return known_max(thread["extremes"]["toolOutputChars"] for thread in threads(report))
    if has_blind_spot(report, NO_LISTS):
        return None
    return known_max([item.size for item in _call_sizes(report, tool)] or [0])


def _time(name: str, label: str, key: str, items: Items, at_least: Read | None = None) -> Metric:
    return Metric(name, label, "ms", key, _field("timing", key), items, at_least)


def _total(name: str, label: str, unit: Unit, key: str, items: Items, rate: bool = False) -> Metric:
    return Metric(name, label, unit, key, _field("withSubagents", key), items, is_rate=rate)


def _counted(name: str, label: str, key: str, **only: Callable[[Any], object]) -> Metric:
    return _total(name, label, "count", key, _requests(None, **only), rate=True)


METRICS = {
    metric.name: metric
    for metric in (
        _time("wall-time", "Wall time", "wallMs", _active_turns),
        replace(
            _time("active-time", "Active time", "activeMs", _active_turns),
            at_least=_field("bounds", "activeAtLeastMs"),
            at_most=_field("bounds", "activeAtMostMs"),
        ),
        _time(
            "model-time",
            "Model time",
            "modelMs",
            _request_times,
            _field("bounds", "modelAtLeastMs"),
        ),
        Metric(
            "tool-time",
            "Tool time",
            "ms",
            "toolWallMs",
            _tool_time,
            _call_times,
            _sure_tool_time,
            per_tool=True,
            at_most=_most_tool_time,
        ),
        Metric(
            "command-time",
            "Command time",
            "ms",
            "toolWallMs",
            _command_time,
            _command_calls,
            _sure_command_time,
            per_tool=True,
            per_command=True,
            at_most=_most_command_time,
        ),
        Metric(
            "request-time",
            "Slowest request",
            "ms",
            "modelMs",
            _field("extremes", "requestMs"),
            _request_times,
            _sure_request_time,
        ),
        Metric(
            "turn-time",
            "Slowest turn",
            "ms",
            "wallMs",
            _field("extremes", "turnMs"),
            _turns("durationMs"),
        ),
        _total("requests", "Requests", "count", "requests", _requests()),
        Metric(
            "tool-calls",
            "Tool calls",
            "count",
            "toolCalls",
            _tool_count("toolCalls", "calls"),
            _calls(),
            per_tool=True,
        ),
        Metric(
            "tool-errors",
            "Tool errors",
            "count",
            "toolErrors",
            _tool_count("toolErrors", "errors"),
            _calls(isError=bool, kind=_ran),
            per_tool=True,
            is_rate=True,
        ),
        _counted(
            "failed-requests",
            "Failed requests",
            "failedRequests",
            stopReason=lambda stop: stop == "error",
        ),
        _counted("retried-requests", "Retried requests", "retriedRequests", retried=bool),
        _counted("empty-stops", "Empty stops", "emptyStops", emptyStop=bool),
        _total(
            "peak-context",
            "Peak context",
            "tokens",
            "peakContextTokens",
            _requests("contextTokens"),
        ),
        _total("tokens", "Tokens", "tokens", "totalTokens", _requests("contextTokens")),
        _total("cost", "Cost", "usd", "costUsd", _requests("costUsd")),
        Metric(
            "tool-output",
            "Largest result",
            "chars",
            "outputChars",
            _tool_output,
            _call_sizes,
            per_tool=True,
        ),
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
        return cls(METRICS[name], tool or None)

    @property
    def name(self) -> str:
        return f"{self.metric.name}:{self.tool}" if self.tool else self.metric.name

    @property
    def label(self) -> str:
        return f"{self.metric.label} ({self.tool})" if self.tool else self.metric.label

    def read(self, report: SessionReport) -> float | None:
        return self.metric.read(report, self.tool)

    def at_least(self, report: SessionReport) -> float:
        """The least that the log allows. A gate fails only on this."""
        return (self.metric.at_least or self.metric.read)(report, self.tool) or 0

    def at_most(self, report: SessionReport) -> float:
        """The most that the log allows. A gate passes only on this."""
        most = self.metric.at_most and self.metric.at_most(report, self.tool)
        return max(most or 0, self.read(report) or 0)

    def is_upper_bound(self, report: SessionReport) -> bool:
        bounds = report["bounds"]
        if self.metric.per_command and _shared_time(report, self.tool):
            return True
        if self.metric.per_command:
            rows = command_rows(report)
            return any(
                _runs(name, self.tool) and row["precision"] == "upperBound" for name, row in rows
            )
        if self.metric.at_least and self.tool:
            return self.tool in bounds["upperBoundTools"]
        own = {"modelMs": "modelPrecision", "toolWallMs": "toolWallPrecision"}
        return bounds.get(own.get(self.metric.figure, "")) == "upperBound"

    def blind_spots(self, report: SessionReport) -> list[BlindSpotRow]:
        spots = (spot for thread in self.metric.scope(report) for spot in thread["blindSpots"])
        own = {s["message"]: s for s in spots if self.metric.figure in s["figures"]}.values()
        if self.metric.per_command and any(
            UNNAMED_COMMAND in t["commands"] for t in threads(report)
        ):
            return [*own, _UNNAMED_COMMANDS]
        has_calls = own and self.tool and not has_blind_spot(report, NO_LISTS)
        if has_calls and all(
            item.size is not None for item in self.metric.items(report, self.tool)
        ):
            # These two are about single calls, and those were all calls of other tools.
            return [
                spot for spot in own if spot["code"] not in ("untimed-calls", "no-output-sizes")
            ]
        return list(own)

    def names_in(self, report: SessionReport) -> set[str]:
        """The tools or commands of the session that this kind of figure can be given for."""
        if self.metric.per_command:
            rows = command_rows(report)
            names = [name.split() for first, row in rows for name in (first, *row["alsoRan"])]
            return {" ".join(words[:n]) for words in names for n in range(1, len(words) + 1)}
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
