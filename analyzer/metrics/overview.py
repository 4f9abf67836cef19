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
from turnclock.analyzer.metrics.model_time import split, tokens_per_second, wait_per_request
from turnclock.analyzer.metrics.tools import command_rows, tool_rows
from turnclock.analyzer.model.extras import Sample
from turnclock.analyzer.model.report import SessionReport, threads
from turnclock.analyzer.model.session import Precision

Grouping = Literal[
    "day", "week", "agent", "version", "model", "project", "session", "tool", "command", "server"
]
Groups = list[dict[str, Any]]

_TIMES = ("wallMs", "activeMs", "modelMs", "toolWallMs")
_COUNTS = ("requests", "failedRequests", "emptyStops", "toolCalls", "totalTokens")


def per_request(samples: Sequence[Sample]) -> dict[str, Any]:
    times = sorted([sample.ms for sample in samples if sample.ms is not None])
    model = split(samples)
    return {
        "p50Ms": percentile_ms(times, 0.5),
        "p95Ms": percentile_ms(times, 0.95),
        "maxMs": times[-1] if times else None,
        "failureRate": sum([s.failed for s in samples]) / len(samples) if samples else None,
        "emptyStopRate": sum([s.empty for s in samples]) / len(samples) if samples else None,
        "waitMs": wait_per_request(model.time, model.basis),
        "writingTokensPerSecond": tokens_per_second(model.time, model.basis),
        "modelTime": model.time,
        "peakContextTokens": known_max([sample.context for sample in samples]),
        "maxIsUpperBound": any(s.is_bound and s.ms == times[-1] for s in samples if times),
    }


def by_model(samples: Iterable[Sample]) -> Groups:
    groups: dict[str | None, list[Sample]] = defaultdict(list)
    for sample in samples:
        groups[sample.model].append(sample)
    rows = []
    for model, own in groups.items():
        paced = [
            (s.output, s.ms)
            for s in own
            if s.ms is not None and s.output is not None and not s.failed
        ]
        ms = sum([ms for _, ms in paced])
        rate = round(sum([tokens for tokens, _ in paced]) * 1000 / ms, 1) if ms else None
        rows.append(
            {
                "model": model,
                "requests": len(own),
                "outputTokensPerSecond": rate,
                **per_request(own),
            }
        )
    return ordered(rows, "requests", "model")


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
    return [row | {"shell": row["tool"] in shells, "kind": kinds[row["tool"]]} for row in table]


def by_command(sessions: list[SessionReport]) -> Groups:
    return summed_calls("command", (item for session in sessions for item in command_rows(session)))


def of_sessions(sessions: list[SessionReport], samples: Sequence[Sample]) -> dict[str, Any]:
    rows: list[Any] = [{**session["timing"], **session["withSubagents"]} for session in sessions]
    cost = known_sum([row["costUsd"] for row in rows])
    return {
        "sessions": len(sessions),
        **{name: known_sum([row[name] for row in rows]) for name in (*_TIMES, *_COUNTS)},
        "costUsd": None if cost is None else round(cost, 9),
        **per_request(samples),
        "peakContextTokens": known_max([row["peakContextTokens"] for row in rows]),
        "sessionsWithoutCost": [row["costUsd"] for row in rows].count(None),
        **precisions_of(sessions),
    }


def precisions_of(sessions: Sequence[SessionReport]) -> dict[str, Precision]:
    """How well the sessions' summed model time and tool wall time are known."""
    rows: list[Any] = [{**session["timing"], **session["bounds"]} for session in sessions]
    return {
        f"{name}Precision": precision_of_sum((r[f"{name}Ms"], r[f"{name}Precision"]) for r in rows)
        for name in ("model", "toolWall")
    }


def ordered(rows: Groups, largest: str, name: str) -> Groups:
    """Largest first and unknown last. Equal rows go by their names."""
    return sorted(
        rows, key=lambda row: (row[largest] is None, -(row[largest] or 0), row[name] or "")
    )
