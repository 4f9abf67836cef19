"""Tool time and output, in total and per tool. A wait for the user is not tool time."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from turnclock.analyzer.metrics.intervals import (
    intervals_of,
    known_sum,
    length,
    percentile_ms,
    roughest,
    union,
)
from turnclock.analyzer.model.codes import UNNAMED_COMMAND
from turnclock.analyzer.model.report import CommandTotals, SessionReport, ToolTotals, threads
from turnclock.analyzer.model.session import CallKind, Interval, Precision, ToolCall


def tool_wall(calls: Sequence[ToolCall]) -> int | None:
    """Time during which at least one tool ran. None if calls finished, but none has times."""
    ran = [call for call in calls if call.kind != "question" and call.finished]
    timed = intervals_of(ran)
    return length(union(timed)) if timed or not ran else None


def is_estimate(call: ToolCall) -> bool:
    """Whether its duration was guessed from a limit, and no turn clock confirms it."""
    return call.bounds is not None and not call.is_clocked


def is_sure(call: ToolCall) -> bool:
    """Whether some tool surely ran for as long as this call is said to have."""
    return not is_estimate(call) and (call.firm or call.precision != "upperBound")


def wall_precision(calls: Sequence[ToolCall]) -> Precision:
    ran = [call for call in calls if call.kind != "question"]
    precision = precision_of(ran)
    return "inferred" if precision == "upperBound" and all(map(is_sure, ran)) else precision


def precision_of(calls: Sequence[ToolCall]) -> Precision:
    """A sum that holds an estimate may be too low, so it is no upper bound."""
    if any(map(is_estimate, calls)):
        return "inferred"
    return roughest({call.precision for call in calls})


def per_tool(calls: Sequence[ToolCall]) -> dict[str, ToolTotals]:
    """Slowest total first."""
    groups: dict[str, list[ToolCall]] = defaultdict(list)
    for call in calls:
        groups[call.name].append(call)
    totals = [(name, _totals(group)) for name, group in groups.items()]
    return dict(sorted(totals, key=lambda item: (-(item[1]["totalMs"] or 0), item[0])))


def special_kinds(calls: Sequence[ToolCall]) -> dict[str, CallKind]:
    plain = {call.name for call in calls if call.kind == "tool"}
    return {call.name: call.kind for call in calls if call.name not in plain}


def tool_rows(thread: SessionReport) -> list[dict[str, Any]]:
    """A thread's totals for each tool, with all that the report says elsewhere about that tool."""
    bounds, commands = thread["bounds"], thread["commands"].values()
    marks = dict.fromkeys(bounds["inferredTools"], "inferred")
    marks |= dict.fromkeys(bounds["upperBoundTools"], "upperBound")
    shells, kinds = {tool for row in commands for tool in row["tools"]}, thread["toolKinds"]
    return [
        {
            "tool": name,
            **totals,
            "precision": marks.get(name, "measured"),
            "kind": kinds.get(name, "tool"),
            "shell": name in shells,
        }
        for name, totals in thread["timing"]["tools"].items()
    ]


def command_rows(report: SessionReport) -> list[tuple[str, CommandTotals]]:
    """The totals of each command in each thread."""
    return [item for thread in threads(report) for item in thread["commands"].items()]


def by_command(calls: Sequence[ToolCall]) -> dict[str, list[ToolCall]]:
    groups: dict[str, list[ToolCall]] = defaultdict(list)
    for call in calls:
        if call.is_shell and call.kind != "question":
            groups[call.command or UNNAMED_COMMAND].append(call)
    return groups


def per_command(calls: Sequence[ToolCall]) -> dict[str, CommandTotals]:
    """Slowest total first. Polling a job adds to its command's time, but is no further call."""
    totals: dict[str, CommandTotals] = {
        name: {
            **_totals(group),
            "calls": len([call for call in group if not call.polls]),
            "tools": sorted({call.name for call in group}),
            "alsoRan": _also_ran(group),
            "precision": precision_of(group),
        }
        for name, group in by_command(calls).items()
    }
    return dict(sorted(totals.items(), key=lambda item: (-(item[1]["totalMs"] or 0), item[0])))


def _also_ran(calls: list[ToolCall]) -> dict[str, int]:
    times: dict[str, int] = {}
    for call in calls:
        for name in call.also_ran:
            times[name] = times.get(name, 0) + (call.duration or 0)
    return times


def total_time(calls: Sequence[ToolCall]) -> int | None:
    """The sum of the durations. Calls that may have queued behind one prompt share that time."""
    total = known_sum([call.duration for call in calls])
    queued = intervals_of(
        call for call in calls if call.may_wait and call.kind == "tool" and not is_sure(call)
    )
    return total and total - length(queued) + length(union(queued))


def call_bounds(call: ToolCall) -> Interval | None:
    """The least and the most that the call ran, unless its duration is certain."""
    if call.bounds and call.bounds != (call.duration, call.duration):
        return call.bounds
    return (0, call.duration or 0) if call.may_wait and call.precision == "upperBound" else None


def _least_and_most(call: ToolCall) -> Interval:
    ms = call.duration or 0
    return call_bounds(call) or (0 if call.precision == "upperBound" else ms, ms)


def _totals(calls: list[ToolCall]) -> ToolTotals:
    ran = [call for call in calls if call.kind != "question"]
    durations = sorted([call.duration for call in ran if call.duration is not None])
    # A call that only waited for the user is known to have added no time.
    least = None if len(ran) == len(calls) else 0
    bounds = list(map(_least_and_most, ran))
    return {
        "calls": len(calls),
        "totalMs": total_time(ran) if durations else least,
        "maxMs": max(durations, default=least),
        "outputChars": known_sum([call.output_chars for call in calls]),
        "errors": len([call for call in ran if call.is_error]),
        "medianMs": percentile_ms(durations, 0.5),
        "p90Ms": percentile_ms(durations, 0.9),
        "atLeastMs": sum([low for low, _ in bounds]) if durations else least,
        "atMostMs": sum([high for _, high in bounds]) if durations else least,
    }


def server_of(tool: str) -> str | None:
    """The MCP server in a tool's name, which is `mcp__SERVER__tool` or `mcp_SERVER_tool`."""
    named = re.match(r"mcp__(.+?)__|mcp_([^_]+)_", tool)
    return named[1] or named[2] if named else None
