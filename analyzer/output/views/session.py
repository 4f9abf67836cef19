"""One session: the short answer, or its details."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct

from turnclock.analyzer.metrics.findings import changes_in
from turnclock.analyzer.metrics.findings.pool import Stake
from turnclock.analyzer.metrics.overview import by_server
from turnclock.analyzer.metrics.tools import tool_rows
from turnclock.analyzer.metrics.totals import report_of
from turnclock.analyzer.model.codes import NO_REQUESTS
from turnclock.analyzer.model.report import (
    Report,
    SessionReport,
    Skipped,
    lost_lines,
    notable_blind_spots,
    threads,
)
from turnclock.analyzer.model.table import column
from turnclock.analyzer.output.views import session_notes as notes
from turnclock.analyzer.output.views import session_tables as tables
from turnclock.analyzer.output.views.answer import SCREEN_LINES, answer, running_notes, verdict
from turnclock.analyzer.output.views.changes import FINDINGS, change_notes
from turnclock.analyzer.output.views.document import (
    Block,
    Document,
    Facts,
    Folded,
    Note,
    Notes,
    Timeline,
)
from turnclock.analyzer.output.views.first_screen import first_screen
from turnclock.analyzer.output.views.money import money
from turnclock.analyzer.output.views.parts import (
    SCRIPTED,
    bar,
    bounded,
    copied_notes,
    heading_of,
    lost_text,
    marked,
    model_split,
    skipped_notes,
    slowest_hooks,
    sparkline,
)
from turnclock.analyzer.output.views.place import place_view
from turnclock.analyzer.wording.units import amount, counted, dollars, duration, local_time

_SPARK_WIDTH = 32
_TOP = 3
ENDINGS = {"error": "ended in an error", "aborted": "aborted", "unfinished": "unfinished"}


class Show(Struct, frozen=True):
    requests: bool = False
    turns: bool = False
    everything: bool = False
    """All that a page has room for."""
    details: bool = False
    place: tuple[int, int] | None = None
    """The index of a thread and a line in its log, to say what happened there."""


def session_view(report: SessionReport, show: Show, skipped: Sequence[Skipped] = ()) -> Document:
    if show.place and not show.everything:
        return place_view(report, *show.place, about(report))
    whole = report_of([report], list(skipped))
    is_brief = not (show.everything or show.details) and report["timing"]["requests"] != 0
    if is_brief:
        blocks = answer(whole, changes_in(report))
    else:
        blocks = _page(whole, show) if show.everything else _details(whole, show)
    if not show.everything:
        blocks += [tables.turns(report, is_page=False)] if show.turns else []
        blocks += [tables.requests(report, is_page=False)] if show.requests else []
    return Document(
        heading_of(report),
        about(report),
        blocks,
        topic=report["session"]["title"] or "",
        opens_at=notes.link_to_line(report, *show.place) if show.place else "",
        height=SCREEN_LINES if is_brief and not (show.turns or show.requests) else None,
    )


def _details(whole: Report, show: Show) -> list[Block]:
    (report,) = whole["sessions"]
    blocks: list[Block] = [Notes("", running_notes([report]) + _warnings(report))]
    if report["timing"]["requests"] != 0:
        found = change_notes(changes_in(report), [report], Stake.of_all(whole))
        blocks += [Notes("", [verdict(whole)]), *bar([report]), _all_figures(whole, show)]
        blocks += [Notes(FINDINGS, found), *_remarks(report, show)]
    return [*blocks, skipped_notes(whole["skipped"]), *tables.details(report, with_links=False)]


def _page(whole: Report, show: Show) -> list[Block]:
    (report,) = whole["sessions"]
    blocks: list[Block] = [Notes("", running_notes([report]) + _warnings(report))]
    if report["timing"]["requests"] != 0:
        blocks += first_screen(whole, changes_in(report))
    if report["timing"]["requests"] != 0 or report["turns"]:
        blocks += [Timeline(report), Folded("All figures", [_all_figures(whole, show)])]
    blocks += [*_remarks(report, show), skipped_notes(whole["skipped"])]
    blocks += [*tables.details(report, with_links=True), tables.turns(report, is_page=True)]
    return [*blocks, tables.requests(report, is_page=True), tables.calls(report)]


def _all_figures(whole: Report, show: Show) -> Facts:
    return Facts([*_facts(whole["sessions"][0], show), ("Money", money(whole))])


def _remarks(report: SessionReport, show: Show) -> Iterator[Notes]:
    yield Notes("Hidden failures", notes.failures(report))
    yield Notes("Calls that went wrong", notes.failed_calls(report), private=True)
    if not (show.everything or show.turns):
        yield Notes("Slowest turns", notes.slowest_turns(report), private=True)
    yield Notes("Questions", notes.questions(report), private=True)
    spots = [Note(spot["message"], "dim") for spot in notable_blind_spots(report)]
    yield Notes("What this log cannot show", spots)


def about(report: SessionReport) -> str:
    identity = report["session"]
    version, began = identity["agentVersion"] or "", identity["startedAt"]
    parts = (
        version if version.startswith("turnclock") else f"{identity['format']} {version}".strip(),
        ", ".join(name for name in identity["models"][:_TOP] if name != identity["origin"]),
        began and local_time(began),
        "model time and tokens are replayed"
        if identity["replayed"]
        else SCRIPTED
        if identity["origin"] == "scripted"
        else identity["origin"],
        "with telemetry" if identity["telemetry"] and "telemetry" not in identity["format"] else "",
        "running" if "running" in report else ENDINGS.get(identity["ending"] or ""),
        identity["terminalReason"],
        "archived" if identity["archived"] else "",
    )
    return " · ".join(filter(None, parts))


def _warnings(report: SessionReport) -> list[Note]:
    unanswered = (w for w in report["warnings"] if w["code"] == NO_REQUESTS)
    said = [] if "running" in report else [Note(w["message"], "warn") for w in unanswered]
    lost = [
        Note(("subagent " if index else "") + lost_text(w), "warn")
        for index, thread in enumerate(threads(report))
        for w in lost_lines(thread)
    ]
    if lost:
        said += [
            Note("The figures are partial: some of the log could not be read.", "warn"),
            *lost,
        ]
    return said + copied_notes(report)


def _at_least(report: SessionReport, figure: str, family: bool = False) -> str:
    spots = (
        s
        for thread in (threads(report) if family else [report])
        for s in notable_blind_spots(thread)
    )
    own = (spot for spot in spots if family or spot["code"] != "missing-subagents")
    return "at least " if any(figure in spot["figures"] for spot in own) else ""


def _facts(report: SessionReport, show: Show) -> Iterator[tuple[str, str]]:
    timing, bounds = report["timing"], report["bounds"]
    yield "Model", _model(report)
    if parts := model_split(report["modelTime"], report["modelTimeBasis"]):
        yield "Of which", parts
    if calls := sum(tool["calls"] for tool in timing["tools"].values()):
        errors = sum(tool["errors"] for tool in timing["tools"].values())
        wall = marked(timing["toolWallMs"], bounds["toolWallPrecision"])
        many = _at_least(report, "toolCalls") + counted(calls, "call")
        yield "Tools", f"{wall} wall time over {many}" + (f", {errors} failed" if errors else "")
    if hooks := slowest_hooks([report]):
        yield "Hooks", hooks
    if speed := _speed(report):
        yield "Speed", speed
    yield "Context", _context(report, with_sparkline=not show.everything)
    if report["contextSources"] and (timing["requests"] or 0) > 1:
        yield "Filled by", _filled_by(report)
    yield "Tokens", _tokens(report)
    if report["subagents"]:
        below = threads(report)[1:]
        requests = sum(thread["timing"]["requests"] or 0 for thread in below)
        peak = max(thread["timing"]["peakContextTokens"] or 0 for thread in below) or None
        yield "Subagents", f"{len(below)}, with {counted(requests, 'request')}, peak {amount(peak)}"
    yield from _top_tools(report)


def _model(report: SessionReport) -> str:
    timing = report["timing"]
    number = timing["requests"]
    many = "an unknown number of requests"
    if number is not None:
        many = _at_least(report, "requests") + counted(number, "request")
    odd = (
        (timing["failedRequests"], "failedRequests", "failed"),
        (timing["abortedRequests"], "abortedRequests", "aborted"),
        (timing["emptyStops"], "emptyStops", "empty"),
    )
    listed = "".join(f", {_at_least(report, key)}{n} {word}" for n, key, word in odd if n)
    return f"{marked(timing['modelMs'], report['bounds']['modelPrecision'])} over {many}{listed}"


def _speed(report: SessionReport) -> str:
    first_token, rate = (
        report["speed"]["medianFirstTokenMs"],
        report["speed"]["outputTokensPerSecond"],
    )
    if first_token is None:
        return ""
    then = "" if rate is None else f", then {rate:,.0f} output tokens/s"
    return f"first token after {duration(first_token)} (median){then}"


def _context(report: SessionReport, with_sparkline: bool) -> str:
    peak = report["timing"]["peakContextTokens"]
    sizes = [size for size in column(report["requests"], "contextTokens") if size]
    if peak is None:
        return "–"
    text = f"{_at_least(report, 'peakContextTokens')}{amount(peak)} tokens"
    if len(sizes) > 1:
        step = -(-len(sizes) // _SPARK_WIDTH)
        tops = (max(sizes[start : start + step]) for start in range(0, len(sizes), step))
        sparks = sparkline(list(tops))
        text = f"{amount(sizes[0])} → {text}" + (f"  {sparks}" if with_sparkline else "")
    compactions = len(report["compactions"])
    return text + (f" · {counted(compactions, 'compaction')}" if compactions else "")


def _filled_by(report: SessionReport) -> str:
    peak = max(report["contextSources"], key=lambda segment: segment["contextTokens"])
    return ", ".join(f"{name} ≈{amount(size)}" for name, size in tables.sources(peak)[:_TOP])


def _tokens(report: SessionReport) -> str:
    family, usage, pricing = report["withSubagents"], report["usage"], report["pricing"]
    if family["totalTokens"] is None:
        return "–"
    text = _at_least(report, "totalTokens", family=True) + amount(family["totalTokens"])
    if report["subagents"]:
        text += " with subagents"
    elif usage["cacheReadTokens"] and usage["totalTokens"]:
        text += f", {usage['cacheReadTokens'] / usage['totalTokens']:.0%} read from cache"
    if family["costUsd"] is not None:
        estimate = " (estimate)" if pricing["estimated"] else ""
        return f"{text} · {dollars(family['costUsd'])}{estimate}"
    unpriced = ", ".join(pricing["unpricedModels"])
    return f"{text} · no price for {unpriced}" if unpriced else text


def _top_tools(report: SessionReport) -> Iterator[tuple[str, str]]:
    tools = tool_rows(report)
    tables = {
        "Slowest": tools,
        "Commands": [{"tool": name, **row} for name, row in report["commands"].items()],
        "MCP": [{"tool": row["server"], **row} for row in by_server(tools)],
    }
    for label, rows in tables.items():
        if slowest := [_timed(row) for row in rows[:_TOP] if row["totalMs"]]:
            yield label, ", ".join(slowest)
    sizes = sorted(((row["outputChars"] or 0, row["tool"]) for row in tools), reverse=True)
    if largest := [f"{name} {amount(size)}" for size, name in sizes[:_TOP] if size]:
        yield "Largest", ", ".join(largest) + " chars"


def _timed(row: dict[str, Any]) -> str:
    times = f" ({row['calls']}×)" if row["calls"] > 1 else ""
    return f"{row['tool']} {bounded(row, 'totalMs').text}{times}"
