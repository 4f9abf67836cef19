"""The sessions or runs of a page: their list, their dots, and the documents that links open."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import PurePath
from statistics import median

from turnclock.analyzer.metrics.catalog import Figure
from turnclock.analyzer.model.links import key_of, link
from turnclock.analyzer.model.report import SessionReport, short_id
from turnclock.analyzer.model.selection import Selection
from turnclock.analyzer.output.views import behind
from turnclock.analyzer.output.views.behind import figure_link
from turnclock.analyzer.output.views.document import Cell, Document, Dots, Linked, Point, Table
from turnclock.analyzer.output.views.parts import cell, name_of, title_of
from turnclock.analyzer.output.views.session import ENDINGS, Show, session_view
from turnclock.analyzer.wording.clip import clipped
from turnclock.analyzer.wording.units import UNKNOWN, counted, local_time, short

FIGURES = ("Outcome", "Started", "Active", "Requests", "Peak", "Tokens", "Cost")
Names = Mapping[str, str]
"""What a page calls each run, by its key."""
_TITLE_CHARS = 60


def linked(selection: Selection, names: Names | None = None) -> list[Linked]:
    def load(index: int, key: str) -> Document:
        document = session_view(selection.session_with_text(index), Show(everything=True))
        return named(document, names[key]) if names else document

    keys = map(key_of, sessions := selection.report["sessions"])
    return [
        Linked(key, partial(load, index, key), sessions[index]) for index, key in enumerate(keys)
    ]


def named(document: Document, name: str) -> Document:
    """The runs of one task share their title, so the heading gives the run's name first."""
    document.topic = ": ".join(filter(None, (name, document.topic)))
    return document


def run_names(runs: Iterable[SessionReport]) -> Names:
    """A run goes by its place in an eval, or else by as much of its path as tells it apart."""
    by_key = {key_of(run): run for run in runs}
    forms = {key: _forms_of(run) for key, run in by_key.items()}
    uses = Counter(form for own in forms.values() for form in set(own))
    return {key: next((f for f in own if uses[f] == 1), own[-1]) for key, own in forms.items()}


def _forms_of(run: SessionReport) -> list[str]:
    """The names that a run could have, the shortest first."""
    parts, place = PurePath(run["session"]["path"]).parts, run.get("evalRun")
    tails = [str(PurePath(*parts[-length:])) for length in range(1, len(parts) + 1)]
    in_eval = [f"{place['arm']}/{place['case']}/{place['repeat']}"] if place else []
    return [*in_eval, *tails, f"{tails[0]} {short_id(run)}", f"{tails[-1]} {key_of(run)}"]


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


def in_list_order(sessions: Sequence[SessionReport]) -> list[int]:
    """The indexes of the failed sessions come first, and then those of the newest."""
    keys = [(trouble(own)[0], own["session"]["startedAt"] or "") for own in sessions]
    return sorted(range(len(sessions)), key=keys.__getitem__, reverse=True)


def figure_cells(session: SessionReport) -> list[str | Cell]:
    """The cells under `FIGURES`."""
    totals, began = session["withSubagents"], session["session"]["startedAt"]
    active, peak, cost = (
        cell(session["timing"]["activeMs"], "ms"),
        cell(totals["peakContextTokens"], "tokens"),
        cell(totals["costUsd"], "usd"),
    )
    for figure, pick in ((active, behind.TURN), (peak, behind.CONTEXT), (cost, behind.COST)):
        figure.link = pick.link_in(session)
    rank, outcome = trouble(session)
    failure = behind.FAILED.link_in(session) or behind.EMPTY.link_in(session) if rank == 2 else None
    return [
        Cell(outcome, link=failure, is_text=True),
        local_time(began)[:16] if began else UNKNOWN,
        active,
        cell(totals["requests"]),
        peak,
        cell(totals["totalTokens"], "tokens"),
        cost,
    ]


def runs_table(runs: Sequence[SessionReport], names: Names, sides: Sequence[str] = ()) -> Table:
    """`sides` has the side of a comparison that each run belongs to."""
    order = in_list_order(runs)
    rows: list[list[str | Cell]] = [
        [
            names[key_of(runs[index])],
            *sides[index : index + 1],
            *figure_cells(runs[index]),
            clipped(title_of(runs[index]), _TITLE_CHARS),
        ]
        for index in order
    ]
    columns = ["Run", *(["Side"] if sides else []), *FIGURES, "Title"]
    return Table("Runs", columns, rows, links=[link(runs[i]) for i in order], is_list=True)


def dots(
    title: str,
    metric: str,
    series: Iterable[tuple[str, Sequence[SessionReport]]],
    names: Names | None = None,
) -> list[Dots]:
    figure = Figure.named(metric)
    unit, rows = figure.metric.unit, []
    for name, runs in series:
        points = [
            Point(
                value,
                f"{short(value, unit)} · {names[key_of(run)] if names else name_of(run)}",
                figure_link(run, figure),
            )
            for run in runs
            if (value := figure.read(run)) is not None
        ]
        if points:
            middle = median(point.value for point in points)
            rows.append((name, points, Point(middle, short(middle, unit))))
    return [Dots(title, rows)] if rows else []
