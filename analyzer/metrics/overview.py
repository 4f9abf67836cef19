"""Tables across sessions: their sums, and figures per request that hold for any task."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from turnclock.analyzer.metrics.intervals import (
    known_max,
    known_sum,
    percentile_ms,
    precision_of_sum,
)
from turnclock.analyzer.metrics.model_time import (
    requests_of,
    split,
    tokens_per_second,
    wait_per_request,
)
from turnclock.analyzer.metrics.periods import Part
from turnclock.analyzer.metrics.tools import command_rows, server_of, tool_rows
from turnclock.analyzer.model.codes import TIME_FIGURES, UNNAMED_COMMAND
from turnclock.analyzer.model.report import SessionReport, threads
from turnclock.analyzer.model.session import Precision
from turnclock.analyzer.model.table import Rows

Grouping = Literal[
    "day",
    "week",
    "month",
    "agent",
    "version",
    "model",
    "project",
    "session",
    "tool",
    "command",
    "server",
    "commit",
]
Groups = list[dict[str, Any]]

_COUNTS = ("requests", "failedRequests", "emptyStops", "toolCalls", "totalTokens")


def per_request(requests: Rows) -> dict[str, Any]:
    durations, stops = requests.column("durationMs"), requests.column("stopReason")
    times, count = sorted([ms for ms in durations if ms is not None]), len(durations)
    slowest = times[-1] if times else None
    precisions = zip(durations, requests.column("precision"), strict=True)
    return {
        "p50Ms": percentile_ms(times, 0.5),
        "p95Ms": percentile_ms(times, 0.95),
        "maxMs": slowest,
        "failureRate": stops.count("error") / count if count else None,
        "emptyStopRate": sum(requests.column("emptyStop")) / count if count else None,
        "peakContextTokens": known_max(requests.column("contextTokens")),
        "maxIsUpperBound": (slowest, "upperBound") in precisions,
    }


def wait_and_pace(requests: Rows) -> dict[str, Any]:
    model = split(requests)
    return {
        "waitMs": wait_per_request(model.time, model.basis),
        "writingTokensPerSecond": tokens_per_second(model.time, model.basis),
        "modelTime": model.time,
    }


def by_model(sessions: Iterable[SessionReport], with_pace: bool) -> Groups:
    tables: dict[str | None, list[Rows]] = defaultdict(list)
    for thread in (thread for session in sessions for thread in threads(session)):
        requests = requests_of([thread])
        for model, own in requests.grouped(requests.column("model")).items():
            tables[model].append(own)
    rows = [
        _model_row(model, Rows.joined(tables.pop(model)).kept(), with_pace) for model in [*tables]
    ]
    return ordered(rows, "requests", "model")


def _model_row(model: str | None, requests: Rows, with_pace: bool) -> dict[str, Any]:
    tokens = total_ms = count = 0
    for output, ms, stop in requests.zipped("outputTokens", "durationMs", "stopReason"):
        count += 1
        if ms is not None and output is not None and stop != "error":
            tokens += output
            total_ms += ms
    rate = round(tokens * 1000 / total_ms, 1) if total_ms else None
    row = {"model": model, "requests": count, "outputTokensPerSecond": rate}
    return row | per_request(requests) | (wait_and_pace(requests) if with_pace else {})


def summed_calls(by: str, rows: Iterable[tuple[str, Mapping[str, Any]]]) -> Groups:
    """Adds up the totals of tools or commands that share a key."""
    groups: dict[str, list[Mapping[str, Any]]] = defaultdict(list)
    for key, row in rows:
        groups[key].append(row)
    marks = {
        key: precision_of_sum((row["totalMs"], row["precision"]) for row in own)
        for key, own in groups.items()
    }
    table = [
        {
            by: key,
            **{
                name: (known_max if name == "maxMs" else known_sum)([row[name] for row in own])
                for name in ("calls", "totalMs", "maxMs", "outputChars", "errors")
            },
            "upperBound": marks[key] == "upperBound",
            "precision": marks[key],
        }
        for key, own in groups.items()
    ]
    return ordered(table, "totalMs", by)


def by_tool(sessions: list[SessionReport]) -> Groups:
    rows = [row for session in sessions for thread in threads(session) for row in tool_rows(thread)]
    shells = {row["tool"] for row in rows if row["shell"]}
    kinds = {
        row["tool"]: row["kind"] for row in sorted(rows, key=lambda row: row["kind"] == "tool")
    }
    table = summed_calls("tool", ((row["tool"], row) for row in rows))
    table = [row | {"shell": row["tool"] in shells, "kind": kinds[row["tool"]]} for row in table]
    return _with_spread(table, "tool", sessions)


def by_command(sessions: list[SessionReport]) -> Groups:
    table = summed_calls("command", (item for s in sessions for item in command_rows(s)))
    return _with_spread(table, "command", sessions)


def by_server(tools: Iterable[Mapping[str, Any]]) -> Groups:
    served = ((server, row) for row in tools if (server := server_of(row["tool"])))
    return summed_calls("server", served)


def _with_spread(rows: Groups, by: str, sessions: list[SessionReport]) -> Groups:
    """Adds the median and p90, which cannot be worked out from the threads' totals."""
    times: dict[str | None, list[int | None]] = defaultdict(list)
    for thread in (thread for session in sessions for thread in threads(session)):
        calls = Rows.of(thread["toolEvents"])
        names = calls.column("toolName") if by == "tool" else commands_of(thread)
        for name, ms, kind in zip(
            names, calls.column("durationMs"), calls.column("kind"), strict=True
        ):
            if kind != "question":
                times[name].append(ms)
    for row in rows:
        own = sorted([ms for ms in times[row[by]] if ms is not None])
        row |= {"medianMs": percentile_ms(own, 0.5), "p90Ms": percentile_ms(own, 0.9)}
    return rows


def commands_of(thread: SessionReport) -> list[str | None]:
    """The command of each call. A shell call whose command is unknown is `UNNAMED_COMMAND`."""
    calls, unnamed = Rows.of(thread["toolEvents"]), thread["commands"].get(UNNAMED_COMMAND)
    if not unnamed:
        return calls.column("command")
    shells = dict.fromkeys(unnamed["tools"], UNNAMED_COMMAND)
    return [command or shells.get(tool) for command, tool in calls.zipped("command", "toolName")]


def of_parts(parts: Sequence[Part]) -> dict[str, Any]:
    rows, requests = [p.figures for p in parts], Rows.joined([p.requests for p in parts]).kept()
    cost = known_sum([row["costUsd"] for row in rows])
    return {
        "sessions": len(parts),
        **{name: known_sum([row[name] for row in rows]) for name in (*TIME_FIGURES, *_COUNTS)},
        "costUsd": None if cost is None else round(cost, 9),
        **per_request(requests),
        **wait_and_pace(requests),
        "peakContextTokens": known_max([row["peakContextTokens"] for row in rows]),
        "sessionsWithoutCost": [row["costUsd"] for row in rows].count(None),
        **precisions_of([part.session for part in parts]),
    }


def mean_times(sessions: Sequence[SessionReport]) -> list[tuple[float | None, Precision]]:
    """Model time for each request, and tool wall time for each call, in the main threads."""

    def mean(pairs: Iterable[tuple[int | None, int | None]]) -> float | None:
        known = [(ms, count) for ms, count in pairs if ms is not None and count]
        return sum([ms for ms, _ in known]) / sum([count for _, count in known]) if known else None

    timings, known = [session["timing"] for session in sessions], precisions_of(sessions)
    calls = (sum([row["calls"] for row in own["tools"].values()]) for own in timings)
    per_request = mean((own["modelMs"], own["requests"]) for own in timings)
    per_call = mean(zip((own["toolWallMs"] for own in timings), calls, strict=True))
    return [(per_request, known["modelPrecision"]), (per_call, known["toolWallPrecision"])]


def precisions_of(sessions: Sequence[SessionReport]) -> dict[str, Precision]:
    """How well the sessions' summed model time and tool wall time are known."""
    rows: Sequence[Any] = sessions
    return {
        f"{name}Precision": precision_of_sum(
            (row["timing"][f"{name}Ms"], row["bounds"][f"{name}Precision"]) for row in rows
        )
        for name in ("model", "toolWall")
    }


def ordered(rows: Groups, largest: str, name: str) -> Groups:
    """Largest first and unknown last. Equal rows go by their names."""
    return sorted(
        rows, key=lambda row: (row[largest] is None, -(row[largest] or 0), row[name] or "")
    )
