"""Time, cost and figures per request over the days on which the work was done."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from turnclock.analyzer.metrics.days import Day, ModelUse
from turnclock.analyzer.metrics.intervals import known_sum
from turnclock.analyzer.metrics.overview import per_request, wait_and_pace
from turnclock.analyzer.metrics.spans import nearest
from turnclock.analyzer.model.codes import PHASES
from turnclock.analyzer.model.table import Rows
from turnclock.analyzer.output.views import behind
from turnclock.analyzer.output.views.axes import Calendar, ticks, time_ticks
from turnclock.analyzer.output.views.document import Chart, Mark, Period, Point, Trends
from turnclock.analyzer.wording.units import amount, counted, dollars, duration, percentage


class _Figure(NamedTuple):
    title: str
    key: str
    show: Callable[[float], str]
    pick: behind.Pick | None = None
    """Without one, a point leads to the request whose time is nearest to its own."""


_COST = _Figure("Cost", "costUsd", dollars, behind.COST)
_MODEL_TIME = _Figure("Time in requests", "modelMs", duration, behind.REQUEST)
_PER_REQUEST = (
    _Figure("Median request", "p50Ms", duration),
    _Figure("95th percentile request", "p95Ms", duration),
    _Figure("Share of a request spent waiting", "waitShare", "{:.0%}".format, behind.REQUEST),
    _Figure(
        "Failed requests", "failureRate", lambda rate: percentage(round(rate, 3)), behind.FAILED
    ),
    _Figure("Peak context, in tokens", "peakContextTokens", amount, behind.CONTEXT),
)


_Cell = dict[str, Point]
"""One model in one period: its points, by the keys of their figures."""
_Cells = Mapping[str, Mapping[Period, _Cell]]
CellMaker = Callable[[tuple[ModelUse, ...]], _Cell]


def cell_of(uses: tuple[ModelUse, ...]) -> _Cell:
    rows = Rows.joined([use.requests for use in uses]).kept()
    values: dict[str, Any] = per_request(rows) | wait_and_pace(rows)
    waiting, writing = values["modelTime"]["waitingMs"], values["modelTime"]["writingMs"]
    values["waitShare"] = waiting and waiting / (waiting + writing)
    values["costUsd"] = known_sum([use.cost for use in uses])
    values["modelMs"] = known_sum(rows.column("durationMs"))
    count = counted(len(rows.column("durationMs")), "request")

    def point(figure: _Figure, value: float) -> Point:
        pick = figure.pick
        link = pick.link_among(rows) if pick else nearest(rows, "durationMs", value).link
        return Point(value, f"{figure.show(value)} over {count}", link)

    known = (own for own in (_MODEL_TIME, _COST, *_PER_REQUEST) if values[own.key] is not None)
    return {own.key: point(own, values[own.key]) for own in known}


def ranked_models(days: Sequence[Day]) -> dict[str, int]:
    """The model with the most requests has rank 0."""
    used = Counter[str]()
    for day in days:
        for model, use in day.models.items():
            used[model] += len(use.requests.column("durationMs"))
    return {model: rank for rank, (model, _) in enumerate(used.most_common())}


def trends(
    days: Sequence[Day],
    models: Mapping[str, int],
    unit: str | None = None,
    only: str = "",
    make_cell: CellMaker = cell_of,
) -> list[Trends]:
    """`unit` overrules the length of the periods, and `only` names the one model to show."""
    if not (dates := {day.date for day in days if day.date}):
        return []
    calendar = Calendar(dates, unit)
    work: dict[Period, list[Day]] = {period: [] for period in calendar.periods.values()}
    for day in days:
        if day.date:
            work[calendar.periods[day.date]].append(day)
    cells = _cells(work, {only: models[only]} if only else models, make_cell)
    # Active time cannot be divided among models.
    time = _series(cells, _MODEL_TIME) if only else _active_time(work)
    title = _MODEL_TIME.title if only else "Active time"
    charts = [
        _chart(f"{title} per {calendar.unit}", _stacked(time), duration, True),
        _chart(f"Cost per {calendar.unit}", _stacked(_series(cells, _COST)), dollars, True),
        *(_chart(own.title, _series(cells, own), own.show, False) for own in _PER_REQUEST),
    ]
    return [
        Trends(
            f"Trends by {calendar.unit}",
            list(work),
            calendar.labels(),
            {model: models[model] for model in cells},
            [chart for chart in charts if chart.series],
            dict(_new_versions(work)),
        )
    ]


def _cells(
    work: Mapping[Period, list[Day]], models: Mapping[str, int], make_cell: CellMaker
) -> _Cells:
    uses: dict[str, dict[Period, list[ModelUse]]] = defaultdict(lambda: defaultdict(list))
    for period, days in work.items():
        for day in days:
            for model, use in day.models.items():
                uses[model][period].append(use)
    return {
        model: {period: make_cell(tuple(own)) for period, own in uses[model].items()}
        for model in models
        if model in uses
    }


def _dates(period: Period) -> str:
    return " to ".join(dict.fromkeys((period.first_day, period.last_day)))


def _series(cells: _Cells, figure: _Figure) -> dict[str, list[Mark]]:
    return {
        model: [
            Mark(period, point._replace(caption=f"{point.caption} · {model} · {_dates(period)}"))
            for period, cell in own.items()
            if (point := cell.get(figure.key))
        ]
        for model, own in cells.items()
    }


def _active_time(work: Mapping[Period, list[Day]]) -> dict[str, list[Mark]]:
    """Time in which the model and a tool both ran counts for the model."""
    series: dict[str, list[Mark]] = {"modelMs": [], "toolsMs": [], "otherMs": []}
    for period, days in work.items():
        active, model, tools = (
            sum([day.figures[key] or 0 for day in days])
            for key in ("activeMs", "modelMs", "toolWallMs")
        )
        model = min(model, active)
        tools = min(tools, active - model)
        for key, ms in zip(series, (model, tools, active - model - tools), strict=True):
            caption = f"{PHASES[key]} {duration(ms)} of {duration(active)} · {_dates(period)}"
            series[key] += [Mark(period, Point(ms, caption))] if ms else []
    return series


def _stacked(series: dict[str, list[Mark]]) -> dict[str, list[Mark]]:
    heights: dict[Period, float] = defaultdict(float)
    for marks in series.values():
        for index, mark in enumerate(marks):
            marks[index] = mark._replace(base=heights[mark.period])
            heights[mark.period] += mark.point.value
    return series


def _chart(
    title: str, series: dict[str, list[Mark]], show: Callable[[float], str], has_bars: bool
) -> Chart:
    most = max((m.base + m.point.value for marks in series.values() for m in marks), default=0)
    # A chart of zeros, such as one without any failure, would only take up room.
    drawn = {name: marks for name, marks in series.items() if marks and most}
    return Chart(
        title, time_ticks(most) if show is duration else ticks(most, show), drawn, has_bars
    )


def _new_versions(work: Mapping[Period, list[Day]]) -> Iterator[tuple[Period, str]]:
    seen: set[str] = set()
    for index, (period, days) in enumerate(work.items()):
        used = dict.fromkeys(day.version for day in days if day.version)
        if index and (new := [version for version in used if version not in seen]):
            yield period, ", ".join(new)
        seen.update(used)
