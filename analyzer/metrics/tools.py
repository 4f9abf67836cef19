"""Tool time and output, in total and per tool. A wait for the user is not tool time."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from turnclock.analyzer.metrics.intervals import (
    intervals_of,
    known_max,
    known_sum,
    length,
    roughest,
    union,
)
from turnclock.analyzer.model.report import (
    UNNAMED_COMMAND,
    CommandTotals,
    SessionReport,
    ToolTotals,
)
from turnclock.analyzer.model.session import CallKind, ToolCall


def tool_wall(calls: Sequence[ToolCall]) -> int | None:
    """Time during which at least one tool ran. None if calls finished, but none has times."""
    ran = [call for call in calls if call.kind != "question" and call.finished]
    timed = intervals_of(ran)
    return length(union(timed)) if timed or not ran else None


def sure_tool_wall(calls: Sequence[ToolCall]) -> int:
    sure = [call for call in calls if call.firm or call.precision != "upperBound"]
    return tool_wall(sure) or 0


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
    bounds, commands = thread["bounds"], thread.get("commands", {}).values()
    marks = dict.fromkeys(bounds.get("inferredTools", ()), "inferred")
    marks |= dict.fromkeys(bounds["upperBoundTools"], "upperBound")
    shells, kinds = {tool for row in commands for tool in row["tools"]}, thread.get("toolKinds", {})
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
            "precision": roughest({call.precision for call in group}),
        }
        for name, group in by_command(calls).items()
    }
    return dict(sorted(totals.items(), key=lambda item: (-(item[1]["totalMs"] or 0), item[0])))


def _totals(calls: list[ToolCall]) -> ToolTotals:
    durations = [0 if call.kind == "question" else call.duration for call in calls]
    return {
        "calls": len(calls),
        "totalMs": known_sum(durations),
        "maxMs": known_max(durations),
        "outputChars": known_sum([call.output_chars for call in calls]),
        "errors": len([call for call in calls if call.is_error and call.kind != "question"]),
    }
