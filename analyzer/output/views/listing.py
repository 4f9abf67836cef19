"""The list of sessions or runs on a page, and the sessions that its links lead to."""

from collections.abc import Sequence
from functools import partial

from turnclock.analyzer.model.links import link
from turnclock.analyzer.model.report import SessionReport, short_id
from turnclock.analyzer.model.selection import Selection
from turnclock.analyzer.output.views.document import Cell, Document, Linked, Table
from turnclock.analyzer.output.views.parts import PICKS, cell, name_of
from turnclock.analyzer.output.views.session import ENDINGS, Show, session_view
from turnclock.analyzer.wording.units import UNKNOWN, counted, local_time


def linked(selection: Selection) -> list[Linked]:
    def load(index: int) -> Document:
        return session_view(selection.session_with_text(index), Show(everything=True))

    return [Linked(s, partial(load, index)) for index, s in enumerate(selection.report["sessions"])]


def trouble(session: SessionReport) -> tuple[int, str]:
    """How badly a session went, and that in words."""
    run, totals = session.get("evalRun"), session["withSubagents"]
    ending = session["session"]["ending"] or ""
    if run and not run["passed"]:
        return (3, "lost") if run["lost"] else (4, "wrong outcome")
    if ending == "error":
        return 3, ENDINGS[ending]
    if totals["failedRequests"]:
        return 2, counted(totals["failedRequests"], "failed request")
    if totals["emptyStops"]:
        return 2, counted(totals["emptyStops"], "empty stop")
    return (1, ENDINGS[ending]) if ending in ENDINGS else (0, "")


def listing(title: str, sessions: Sequence[tuple[SessionReport, str]], column: str) -> Table:
    """Failed sessions come first, and then the newest. `column` names the word given for each."""
    newest = sorted(sessions, key=lambda pair: pair[0]["session"]["startedAt"] or "", reverse=True)
    ranked = sorted(newest, key=lambda pair: -trouble(pair[0])[0])
    figures = ["Active", "Requests", "Peak", "Tokens", "Cost"]
    columns = ["Session", column, "Outcome", "Started", *figures, "Id"]
    links = [
        link(s, pick="failed" if s["withSubagents"]["failedRequests"] else "") for s, _ in ranked
    ]
    return Table(title, columns, [_row(*pair) for pair in ranked], links=links, is_list=True)


def sessions_table(sessions: Sequence[SessionReport]) -> Table:
    return listing(
        "Sessions", [(session, session["session"]["agent"]) for session in sessions], "Agent"
    )


def _row(session: SessionReport, word: str) -> list[str | Cell]:
    totals, began = session["withSubagents"], session["session"]["startedAt"]
    cells = {
        "active-time": cell(session["timing"]["activeMs"], "ms"),
        "requests": cell(totals["requests"]),
        "peak-context": cell(totals["peakContextTokens"], "tokens"),
        "tokens": cell(totals["totalTokens"], "tokens"),
        "cost": cell(totals["costUsd"], "usd"),
    }
    for metric, figure in cells.items():
        figure.link = link(session, pick=PICKS[metric])
    started = local_time(began)[:16] if began else UNKNOWN
    return [
        name_of(session),
        word,
        trouble(session)[1],
        started,
        *cells.values(),
        short_id(session),
    ]
