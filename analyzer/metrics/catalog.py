"""Each metric described once, for budgets, comparisons and help.

Counts, tokens, cost and peak context include subagents. Times are the main thread's, which
already hold the wait for subagents.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from turnclock.analyzer.metrics.intervals import known_max, known_sum, length, subtract
from turnclock.analyzer.metrics.tools import command_rows
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.extras import SpanRef
from turnclock.analyzer.model.links import link, span_id
from turnclock.analyzer.model.report import UNNAMED_COMMAND, BlindSpotRow, SessionReport, threads
from turnclock.analyzer.wording.suggest import unknown_name
from turnclock.analyzer.wording.units import Unit

_UNNAMED_COMMANDS: BlindSpotRow = {
    "code": "unnamed-commands",
    "figures": ["toolWallMs"],
    "message": "the log does not show which command some shell calls ran",
}
Read = Callable[[SessionReport, str | None], float | None]


class Item(Struct, frozen=True):
    """A request, call or turn that adds to a figure."""

    name: str
    size: float | None
    path: str
    line: int
    sure: bool = True
    """False if the size is only an upper bound."""
    place: tuple[SessionReport, int, SpanRef] | None = None
    bounds: tuple[int, int] | None = None
    """The least and the most, if the size is an estimate."""

    @property
    def least(self) -> float:
        return self.bounds[0] if self.bounds else (self.size or 0) * self.sure

    @property
    def most(self) -> float:
        return self.bounds[1] if self.bounds else self.size or 0

    @property
    def link(self) -> str | None:
        return self.place and link(self.place[0], span_id(*self.place[1:]))


Items = Callable[[SessionReport, str | None], Iterator[Item]]


class Metric(Struct, frozen=True):
    name: str
    label: str
    unit: Unit
    figure: str
    """Its name in a blind spot's `figures`."""
    read: Read
    items: Items
    """Needs a report with its lists."""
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
        value: float | None = report[section].get(key)
        return value

    return read


def _requests(size: str, only: Callable[[Any], bool] | None = None, family: bool = True) -> Items:
    def items(report: SessionReport, tool: str | None) -> Iterator[Item]:
        for index, thread in enumerate(threads(report) if family else [report]):
            whose = "" if thread is report else "subagent "
            row: Any
            for number, row in enumerate(thread["requests"], 1):
                if only is None or only(row):
                    sure = size != "durationMs" or row["precision"] != "upperBound"
                    name, path = f"{whose}request {number}", thread["session"]["path"]
                    yield Item(
                        name,
                        row.get(size),
                        path,
                        row["line"],
                        sure,
                        (report, index, ("request", number)),
                    )

    return items


def _calls(size: str, only: Callable[[Any], bool] | None = None, family: bool = True) -> Items:
    def items(report: SessionReport, tool: str | None) -> Iterator[Item]:
        for index, thread in enumerate(threads(report) if family else [report]):
            row: Any
            for number, row in enumerate(thread["toolEvents"], 1):
                if tool in (None, row["toolName"]) and (only is None or only(row)):
                    sure = size != "durationMs" or row["precision"] != "upperBound"
                    name, path = f"a call to {row['toolName']}", thread["session"]["path"]
                    is_estimate = size == "durationMs" and "atMostMs" in row
                    yield Item(
                        name,
                        row[size] if size else None,
                        path,
                        row["line"],
                        sure,
                        (report, index, ("call", number)),
                        (row["atLeastMs"], row["atMostMs"]) if is_estimate else None,
                    )

    return items


def _turns(report: SessionReport, tool: str | None) -> Iterator[Item]:
    for number, turn in enumerate(report["turns"], 1):
        yield Item(
            f"turn {number}",
            turn["durationMs"],
            report["session"]["path"],
            turn["line"],
            True,
            (report, 0, ("turn", number)),
        )


def _active_turns(report: SessionReport, tool: str | None) -> Iterator[Item]:
    for item, waited in zip(_turns(report, tool), waits_in_turns(report), strict=True):
        yield replace(item, size=item.size and item.size - waited)


def waits_in_turns(report: SessionReport) -> list[int]:
    """For each turn, the ms within it that were spent waiting for the user."""
    waits = [(w["startedAtMs"], w["endedAtMs"]) for w in report["waits"] if w["kind"] == "user"]
    spans = [
        (t["startedAtMs"] or 0, t["endedAtMs"] or t["startedAtMs"] or 0) for t in report["turns"]
    ]
    near = (
        waits[max(0, bisect_left(waits, (a, 0)) - 1) : bisect_left(waits, (b, 0))] for a, b in spans
    )
    return [
        b - a - length(subtract([(a, b)], own)) for (a, b), own in zip(spans, near, strict=True)
    ]


def _ran(row: Any) -> bool:
    return bool(row["kind"] != "question")


_request_times = _requests("durationMs", family=False)
_call_times = _calls("durationMs", _ran, family=False)
_call_sizes = _calls("outputChars")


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
        return report["bounds"].get("toolWallAtMostMs")
    return sum(item.most for item in _call_times(report, tool)) if "toolEvents" in report else None


def _least_active_time(report: SessionReport, tool: str | None) -> float | None:
    return report["bounds"].get("activeAtLeastMs", report["timing"]["activeMs"])


def _sure_request_time(report: SessionReport, tool: str | None) -> float | None:
    return known_max(item.size for item in _request_times(report, tool) if item.sure)


def _command_time(report: SessionReport, command: str | None) -> float | None:
    if "commands" not in report or report["timing"]["wallMs"] is None:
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


def _command_calls(report: SessionReport, command: str | None) -> Iterator[Item]:
    return _calls("durationMs", lambda row: _ran(row) and _runs(row.get("command"), command))(
        report, None
    )


def _sure_command_time(report: SessionReport, command: str | None) -> float | None:
    return sum(item.least for item in _command_calls(report, command))


def _most_command_time(report: SessionReport, command: str | None) -> float | None:
    if "toolEvents" not in report:
        return None
    rows = command_rows(report)
    shared = {name for name, row in rows if any(_runs(also, command) for also in row["alsoRan"])}
    others = _calls("durationMs", lambda row: row.get("command") in shared)(report, None)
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
    if "toolEvents" not in report:
        return None
    return known_max([item.size for item in _call_sizes(report, tool)] or [0])


def _time(name: str, label: str, key: str, items: Items, at_least: Read | None = None) -> Metric:
    return Metric(name, label, "ms", key, _field("timing", key), items, at_least)


def _total(name: str, label: str, unit: Unit, key: str, items: Items, rate: bool = False) -> Metric:
    return Metric(name, label, unit, key, _field("withSubagents", key), items, is_rate=rate)


def _counted(name: str, label: str, key: str, only: Callable[[Any], bool]) -> Metric:
    return _total(name, label, "count", key, _requests("", only), rate=True)


METRICS = {
    metric.name: metric
    for metric in (
        _time("wall-time", "Wall time", "wallMs", _active_turns),
        replace(
            _time("active-time", "Active time", "activeMs", _active_turns),
            at_least=_least_active_time,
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
        Metric("turn-time", "Slowest turn", "ms", "wallMs", _field("extremes", "turnMs"), _turns),
        _total("requests", "Requests", "count", "requests", _requests("")),
        Metric(
            "tool-calls",
            "Tool calls",
            "count",
            "toolCalls",
            _tool_count("toolCalls", "calls"),
            _calls(""),
            per_tool=True,
        ),
        Metric(
            "tool-errors",
            "Tool errors",
            "count",
            "toolErrors",
            _tool_count("toolErrors", "errors"),
            _calls("", lambda row: row["isError"] and _ran(row)),
            per_tool=True,
            is_rate=True,
        ),
        _counted(
            "failed-requests",
            "Failed requests",
            "failedRequests",
            lambda r: r["stopReason"] == "error",
        ),
        _counted("retried-requests", "Retried requests", "retriedRequests", lambda r: r["retried"]),
        _counted("empty-stops", "Empty stops", "emptyStops", lambda r: r["emptyStop"]),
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
        """It can tell this without the report's lists."""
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
            UNNAMED_COMMAND in t.get("commands", ()) for t in threads(report)
        ):
            return [*own, _UNNAMED_COMMANDS]
        has_calls = self.tool and "toolEvents" in report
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
        """The figure under the session's own spelling of its tool, unless another budget
        has that.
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
