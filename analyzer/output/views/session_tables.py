"""The tables of one session."""

from turnclock.analyzer.metrics.overview import by_command
from turnclock.analyzer.model.report import (
    ContextSegment,
    RequestRow,
    SessionReport,
    ToolEvent,
    threads,
)
from turnclock.analyzer.output.views.document import Cell, Table
from turnclock.analyzer.output.views.parts import cell, marked, percent, span_cell, tool_table
from turnclock.analyzer.wording.failures import cause_of

NO_END, NO_RESULT = "no end logged", "no result"
_STOPS = {"toolUse": "tool use", "length": "output limit", "stop": "stop", "aborted": "aborted"}


def outcome(row: RequestRow) -> str:
    if row["stopReason"] == "error":
        why = cause_of(row)
        return why + (", retried" if row["retried"] else "")
    return "empty stop" if row["emptyStop"] else _STOPS.get(row["stopReason"] or "", NO_END)


def call_outcome(row: ToolEvent) -> str:
    if row["isError"] is None:
        return NO_RESULT
    return "waited for the user" if row["kind"] == "question" else "error" if row["isError"] else ""


def sources(segment: ContextSegment) -> list[tuple[str, int]]:
    """Largest first."""
    parts = [
        ("starting prompt", segment["startingPrompt"]),
        ("user text", segment["userText"]),
        ("model output", segment["modelOutput"]),
        *segment["tools"].items(),
        ("other", segment["other"]),
    ]
    return sorted((part for part in parts if part[1]), key=lambda part: -part[1])


def requests(report: SessionReport) -> Table:
    return Table(
        "Requests",
        ["#", "Start", "Time", "Context", "Output", "Calls", "Line", "Outcome"],
        [
            [
                cell(number),
                cell(row["startedAtMs"], "ms"),
                span_cell(row),
                cell(row["contextTokens"], "tokens"),
                cell(row["outputTokens"], "tokens"),
                cell(row["toolCalls"]),
                cell(row["line"]),
                outcome(row),
            ]
            for number, row in enumerate(report["requests"], 1)
        ],
    )


def turns(report: SessionReport) -> Table:
    return Table(
        "Turns",
        ["#", "Start", "Time", "Model", "Tools", "Requests", "Line", "Ending", "Prompt"],
        [
            [
                cell(number),
                cell(row["startedAtMs"], "ms"),
                cell(row["durationMs"], "ms"),
                *(
                    Cell(marked(row[key], row["precision"][key]), row[key])
                    for key in ("modelMs", "toolWallMs")
                ),
                cell(row["requests"]),
                cell(row["line"]),
                row["ending"] or "–",
                row.get("prompt") or "",
            ]
            for number, row in enumerate(report["turns"], 1)
        ],
        private_column="Prompt",
    )


def calls(report: SessionReport) -> Table:
    return Table(
        "Tool calls",
        ["Tool", "Start", "Time", "Chars", "Line", "Outcome", "Call"],
        [
            [
                row["toolName"],
                cell(row["startedAtMs"], "ms"),
                span_cell(row),
                cell(row["outputChars"], "chars"),
                cell(row["line"]),
                call_outcome(row),
                row["summary"] or "",
            ]
            for row in report["toolEvents"]
        ],
        private_column="Call",
    )


def details(report: SessionReport) -> list[Table]:
    loose, totals = report["bounds"]["upperBoundTools"], report["timing"]["tools"].items()
    tools = tool_table("Tools", ({"tool": n, "upperBound": n in loose, **t} for n, t in totals))
    filled = Table(
        "What filled the context (estimate)", ["Peak at line", "Source", "Tokens", "Share"], []
    )
    for segment in report["contextSources"]:
        for name, size in sources(segment):
            share = percent(size / segment["contextTokens"])
            filled.rows.append([cell(segment["line"]), name, cell(size, "tokens"), share])
    below = Table("Subagents", ["#", "Id", "Time", "Requests", "Peak", "Tokens"], [])
    for number, thread in enumerate(threads(report)[1:], 1):
        timing = thread["timing"]
        sizes = (timing["peakContextTokens"], thread["usage"]["totalTokens"])
        below.rows.append(
            [
                cell(number),
                thread["session"]["id"] or "",
                cell(timing["activeMs"], "ms"),
                cell(timing["requests"]),
                *(cell(size, "tokens") for size in sizes),
            ]
        )
    return [tools, tool_table("Commands", by_command([report]), "command"), filled, below]
