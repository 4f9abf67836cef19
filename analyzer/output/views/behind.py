"""Which session, and which span in it, lies behind a figure that covers many."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from turnclock.analyzer.metrics.catalog import Figure
from turnclock.analyzer.metrics.model_time import requests_of
from turnclock.analyzer.metrics.overview import Grouping, Groups
from turnclock.analyzer.metrics.regroup import parts_of
from turnclock.analyzer.metrics.tools import server_of
from turnclock.analyzer.model.links import link
from turnclock.analyzer.model.report import SessionReport, threads
from turnclock.analyzer.output.views.parts import PICKS

_FIGURES = {
    "request-time": ("Model", "Of which", "Speed", "modelMs", "bothMs"),
    "tool-time": ("Tools", "Slowest", "Commands", "MCP", "toolsMs"),
    "failed-requests": ("Failures", "retryWaitMs"),
    "peak-context": ("Context", "Tokens"),
    "tool-output": ("Filled by", "Largest"),
    "cost": ("Cost", "Money"),
    "active-time": ("otherMs", "compactionMs", "hooksMs", "backgroundMs", "Subagents"),
}
_TAGGED = ("model", "tool", "command", "server")
"""The spans of a timeline are tagged with these."""
_OWN_PICKS = {"compactionMs": "compaction", "backgroundMs": "subagent", "Subagents": "subagent"}


def highest(sessions: Sequence[SessionReport], metric: str) -> str:
    """A link into the session in which a metric is highest."""
    figure = Figure.named(metric)
    kind = "command" if figure.metric.per_command else "tool"
    pick = f"{kind}:{figure.tool}" if figure.tool else PICKS[metric]
    return link(max(sessions, key=lambda session: figure.read(session) or 0), pick=pick)


def headline_links(sessions: Sequence[SessionReport]) -> dict[str, str]:
    """For the parts of the bar and for the facts, by their keys and labels."""
    links = {
        label: highest(sessions, metric) for metric, labels in _FIGURES.items() for label in labels
    }
    for label, pick in _OWN_PICKS.items():
        parts = "compactions" if pick == "compaction" else "subagents"
        reports: Sequence[Any] = sessions
        links[label] = link(max(reports, key=lambda session: len(session[parts])), pick=pick)
    return links


def group_links(by: Grouping, groups: Groups, sessions: list[SessionReport]) -> list[str | None]:
    """Each row leads to its longest request or call."""
    if by == "session":
        return [link(sessions[row["index"]], pick="request") for row in groups]
    longest: dict[str | None, tuple[int, SessionReport]] = {}
    for session in sessions:
        for key, ms in _lengths(by, session):
            if key not in longest or (ms or 0) > longest[key][0]:
                longest[key] = ms or 0, session
    return [
        link(longest[row[by]][1], pick=f"{by}:{row[by]}" if by in _TAGGED else "request")
        if row[by] in longest
        else None
        for row in groups
    ]


def _lengths(by: Grouping, session: SessionReport) -> Iterable[tuple[Any, ...]]:
    """The keys under which the session counts, each with the ms of a request or a call."""
    if by not in _TAGGED:
        return [(key, session["extremes"]["requestMs"]) for key in parts_of(session, by)]
    if by == "model":
        return requests_of(threads(session)).zipped("model", "durationMs")
    name: Callable[[str], str | None] = server_of if by == "server" else str
    tables = (t["commands"] if by == "command" else t["timing"]["tools"] for t in threads(session))
    return ((name(key), row["maxMs"]) for table in tables for key, row in table.items())
