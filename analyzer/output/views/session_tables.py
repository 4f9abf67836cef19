"""The tables of one session."""

from collections.abc import Iterable, Iterator
from typing import Any

from turnclock.analyzer.metrics.overview import Grouping, Groups, by_command, by_tool
from turnclock.analyzer.metrics.spans import largest, link_of, rows_by_thread
from turnclock.analyzer.model.links import SpanRef, link, span_id
from turnclock.analyzer.model.report import (
    ContextSegment,
    RequestRow,
    SessionReport,
    Timed,
    ToolEvent,
    TurnRow,
    started_at,
    threads,
)
from turnclock.analyzer.model.table import Rows
from turnclock.analyzer.output.views.deeds import Deeds
from turnclock.analyzer.output.views.document import Cell, Table
from turnclock.analyzer.output.views.parts import (
    cell,
    marked,
    percent,
    span_cell,
    tool_table,
)
from turnclock.analyzer.output.views.table_links import add_links
from turnclock.analyzer.wording.clip import clipped
from turnclock.analyzer.wording.failures import cause_of

NO_END, NO_RESULT = "no end logged", "no result"
_NAME_CHARS = 60
_SpanRow = tuple[int, SpanRef, list[str | Cell]]
"""The index of a thread, a span in it, and the cells of its row."""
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


def waited_in(turn: TurnRow) -> int:
    """The ms of the turn that were spent waiting for the user."""
    return (turn["durationMs"] or 0) - (turn["activeMs"] or 0)


def sources(segment: ContextSegment) -> list[tuple[str, int]]:
    """Largest first."""
    parts = [
        ("starting prompt", segment["startingPrompt"] or 0),
        ("user text", segment["userText"]),
        ("model output", segment["modelOutput"]),
        *segment["tools"].items(),
        ("earlier conversation", segment["other"]),
    ]
    return sorted((part for part in parts if part[1]), key=lambda part: -part[1])


def thread_names(report: SessionReport) -> list[str]:
    """Subagents go by their descriptions."""
    titles = (clipped(thread["session"]["title"], _NAME_CHARS) for thread in threads(report)[1:])
    return ["main", *(title or f"subagent {number}" for number, title in enumerate(titles, 1))]


def _in_order_of_start(report: SessionReport) -> list[tuple[int, SessionReport, int]]:
    """Each thread with its index, and how long after the session it began."""
    origin = started_at(report) or 0
    shifted = [(i, t, (started_at(t) or origin) - origin) for i, t in enumerate(threads(report))]
    return sorted(shifted, key=lambda item: (item[0] > 0, item[2]))


def _start(row: Timed, shift: int) -> Cell:
    return cell(None if row["startedAtMs"] is None else row["startedAtMs"] + shift, "ms")


def _spans(report: SessionReport, table: Table, rows: Iterable[_SpanRow]) -> Table:
    """Fills the table, and links each row to its span. Subagents' rows add a column."""
    listed, names, start = list(rows), thread_names(report), link(report)
    is_family = any(thread for thread, _, _ in listed)
    table.columns += ["Thread"] if is_family else []
    table.rows = [[*cells, names[thread]] if is_family else cells for thread, _, cells in listed]
    table.links = [f"{start}&span={span_id(thread, ref)}" for thread, ref, _ in listed]
    return table


def requests(report: SessionReport, is_page: bool) -> Table:
    """A page adds the subagents' requests, and the calls that each request made."""

    def rows() -> Iterator[_SpanRow]:
        for index, thread, shift in _in_order_of_start(report)[: None if is_page else 1]:
            deeds = Deeds(thread) if is_page else None
            for number, row in enumerate(thread["requests"], 1):
                times = cell(number), _start(row, shift), span_cell(row)
                sizes = cell(row["contextTokens"], "tokens"), cell(row["outputTokens"], "tokens")
                made = deeds.of_request(number) if deeds else cell(row["toolCalls"])
                ending = made, cell(row["line"]), outcome(row)
                yield index, ("request", number), [*times, *sizes, *ending]

    columns = ["#", "Start", "Time", "Context", "Output", "Calls", "Line", "Outcome"]
    return _spans(report, Table("Requests", columns, []), rows())


def calls(report: SessionReport) -> Table:
    def rows() -> Iterator[_SpanRow]:
        for index, thread, shift in _in_order_of_start(report):
            for number, row in enumerate(thread["toolEvents"], 1):
                sizes = _start(row, shift), span_cell(row), cell(row["outputChars"], "chars")
                ending = cell(row["line"]), call_outcome(row), row["summary"] or ""
                yield index, ("call", number), [row["toolName"], *sizes, *ending]

    columns = ["Tool", "Start", "Time", "Chars", "Line", "Outcome", "Call"]
    return _spans(report, Table("Tool calls", columns, [], "Call"), rows())


def turns(report: SessionReport, is_page: bool) -> Table:
    user = ["Of it user"] if any(map(waited_in, report["turns"])) else []
    deeds = Deeds(report) if is_page else None

    def slowest(turn: int) -> list[Cell]:
        if deeds is None:
            return []
        ref, text = deeds.slowest_call(turn) or (None, "")
        return [Cell(text, link=link(report, span_id(0, ref)) if ref else None, is_text=True)]

    def part(row: Any, key: str) -> Cell:
        return Cell(marked(row[key], row["precision"][key]), row[key])

    def rows() -> Iterator[_SpanRow]:
        for number, row in enumerate(report["turns"], 1):
            times = [cell(number), cell(row["startedAtMs"], "ms"), cell(row["durationMs"], "ms")]
            times += [cell(waited_in(row), "ms")] if user else []
            work = part(row, "modelMs"), part(row, "toolWallMs"), cell(row["requests"])
            ending = cell(row["line"]), row["ending"] or "–", row["prompt"] or ""
            yield 0, ("turn", number), [*times, *work, *slowest(number), *ending]

    columns = ["#", "Start", "Time", *user, "Model", "Tools", "Requests"]
    columns += ["Slowest call", "Line", "Ending"] if is_page else ["Line", "Ending"]
    return _spans(report, Table("Turns", [*columns, "Prompt"], [], "Prompt"), rows())


def details(report: SessionReport, with_links: bool) -> list[Table]:
    suffix, totals = ", with subagents" if report["subagents"] else "", []
    groups: dict[Grouping, Groups] = {"tool": by_tool([report]), "command": by_command([report])}
    for key, rows in groups.items():
        totals.append(tool_table(f"{key.capitalize()}s{suffix}", rows, key))
        if with_links:
            add_links(totals[-1:], key, rows, [report])
    return [*totals, _filled(report, with_links), _subagents(report)]


def _filled(report: SessionReport, with_links: bool) -> Table:
    """Each row leads to the request at its peak, and a tool's name to its largest result there."""
    table = Table(
        "What filled the context (estimate)", ["Peak at line", "Source", "Tokens", "Share"], []
    )
    requests, calls = (rows_by_thread(report, kind)[0].kept() for kind in ("request", "call"))
    compacted = [row["line"] for row in report["compactions"]]
    for segment in report["contextSources"]:
        line = segment["line"]
        since = max((own for own in compacted if own < line), default=0)
        is_kept = [since <= own < line for own in calls.column("line")] if with_links else []
        kept = calls.grouped(is_kept).get(True, Rows.of([]))
        peak = largest(requests, "contextTokens", line=line) if with_links else None
        for name, size in sources(segment):
            result = largest(kept, "outputChars", toolName=name)
            source = Cell(name, link=link_of(result), is_text=True)
            where = Cell(cell(line).text, line, link_of(peak))
            share = percent(size / segment["contextTokens"])
            table.rows.append([where, source, cell(size, "tokens"), share])
    return table


def _subagents(report: SessionReport) -> Table:
    names, below = thread_names(report), _in_order_of_start(report)[1:]
    return Table(
        "Subagents",
        ["Subagent", "Start", "Time", "Requests", "Peak", "Tokens", "#", "Id"],
        [
            [
                names[index],
                cell(shift, "ms"),
                cell(thread["timing"]["activeMs"], "ms"),
                cell(thread["timing"]["requests"]),
                cell(thread["timing"]["peakContextTokens"], "tokens"),
                cell(thread["usage"]["totalTokens"], "tokens"),
                cell(index),
                thread["session"]["id"] or "",
            ]
            for index, thread, shift in below
        ],
        links=[
            link(report, span_id(index, ("request", 1))) if thread["requests"] else None
            for index, thread, _ in below
        ],
    )
