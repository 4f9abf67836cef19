"""Budgets. A budget passes only if the logs show that it holds."""

from collections.abc import Callable
from functools import partial
from itertools import product

from msgspec import Struct

from turnclock.analyzer.metrics.catalog import Figure
from turnclock.analyzer.metrics.items import Item
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.links import link
from turnclock.analyzer.model.report import SCHEMA_VERSION, Report, SessionReport
from turnclock.analyzer.verdicts import coverage
from turnclock.analyzer.verdicts.blame import blame
from turnclock.analyzer.verdicts.coverage import Allowed, doubt, overall
from turnclock.analyzer.verdicts.pooling import parse_rate, pool, split_statistic
from turnclock.analyzer.verdicts.shapes import CheckResult, Doubt, Verdict
from turnclock.analyzer.wording.units import exact, parse, percentage

ALL_SESSIONS = "all sessions"


class Budget(Struct, frozen=True):
    figure: Figure
    limit: float
    statistic: str = ""
    """`rate`, or a percentile such as `p95`, for a budget on all sessions together."""

    @classmethod
    def of(cls, name: str, limit: object) -> "Budget":
        statistic, rest = split_statistic(name)
        figure = Figure.named(rest)
        text = f"{limit:f}" if isinstance(limit, float) else str(limit)
        try:
            if statistic == "rate":
                return cls(figure, parse_rate(figure, text), statistic)
            return cls(figure, parse(text, figure.metric.unit), statistic)
        except TurnclockError as error:
            raise TurnclockError(f"{cls(figure, 0, statistic).name}: {error}") from None

    @classmethod
    def typed(cls, text: str) -> "Budget":
        name, equals, limit = text.rpartition("=")
        if not equals:
            raise TurnclockError(f"{text!r} is not NAME=LIMIT, such as peak-context=150k")
        return cls.of(name, limit)

    @property
    def name(self) -> str:
        return f"{self.statistic}:{self.figure.name}" if self.statistic else self.figure.name


class Judged(Struct):
    """A figure against its limit, before the user's choices of what to accept."""

    value: float | None
    message: str
    is_breach: bool = False
    doubts: list[Doubt] = []
    culprit: Item | None = None


def check(report: Report, budgets: list[Budget], allowed: Allowed) -> CheckResult:
    sessions, figures = report["sessions"], [budget.figure for budget in budgets]
    for figure in figures:
        figure.refuse_wrong_case(sessions, figures)
    verdicts = []
    for session, budget in product(sessions, [b for b in budgets if not b.statistic]):
        judged = _one(session, budget.figure.as_in(session, figures), budget.limit)
        verdicts.append(_verdict(session, budget, judged, allowed))
    for budget in (budget for budget in budgets if budget.statistic):
        parts = [(session, budget.figure.as_in(session, figures)) for session in sessions]
        verdicts.append(_verdict(None, budget, _all(parts, budget), allowed))
    doubts = allowed.applied_to(coverage.left_out(sessions, report["skipped"]))
    return {
        "schemaVersion": SCHEMA_VERSION,
        "status": overall({verdict["status"] for verdict in verdicts}, doubts),
        "sessions": len(sessions),
        "verdicts": verdicts,
        "doubts": doubts,
        "skipped": report["skipped"],
    }


def _verdict(
    report: SessionReport | None, budget: Budget, judged: Judged, allowed: Allowed
) -> Verdict:
    session = report["session"]["path"] if report else ALL_SESSIONS
    names = budget.name, budget.figure.name, budget.figure.metric.name
    doubts = [] if judged.is_breach else allowed.applied_to(judged.doubts, *names)
    return {
        "session": session,
        "budget": budget.name,
        "unit": "share" if budget.statistic == "rate" else budget.figure.metric.unit,
        "limit": budget.limit,
        "value": judged.value,
        "status": "fail" if judged.is_breach else overall((), doubts),
        "message": judged.message,
        "path": judged.culprit.path if judged.culprit else session,
        "line": judged.culprit.line if judged.culprit else None,
        "doubts": doubts,
        "link": judged.culprit.link if judged.culprit else report and link(report),
    }


def _one(report: SessionReport, figure: Figure, limit: float) -> Judged:
    value, unit = figure.read(report), figure.metric.unit
    is_sure = value is not None and value > limit and figure.at_least(report) > limit
    most, show = figure.at_most(report), partial(exact, unit=unit, beside=(value, limit))
    judged = _against(figure.name, value, limit, is_sure, most, show)
    if value is None:
        judged.doubts.append(coverage.unknown(report, figure))
    else:
        judged.message += _remark([(report, figure)])
        if value > limit:
            judged.culprit, words = blame(report, figure, limit)
            judged.message += words
        if most > limit:
            judged.doubts.append(coverage.only_upper_bounds(report))
        judged.doubts += coverage.hidden(report, figure)
    judged.doubts += [*coverage.partly_read(report, figure), *coverage.cut_short(report, figure)]
    return judged


def _all(parts: list[tuple[SessionReport, Figure]], budget: Budget) -> Judged:
    pooled = pool(budget.statistic, parts)
    value, most, limit = pooled.value, pooled.at_most or 0, budget.limit
    show = (
        percentage
        if budget.statistic == "rate"
        else partial(exact, unit=budget.figure.metric.unit, beside=(value, limit))
    )
    judged = _against(budget.name, value, limit, (pooled.at_least or 0) > limit, most, show)
    judged.message += f" ({pooled.basis}){_remark(parts)}"
    if value is None:
        judged.doubts.append(doubt("unknown", "no session shows this figure"))
    elif value > limit:
        judged.culprit = pooled.worst
        judged.message += (
            f"; worst: {pooled.worst.name}, line {pooled.worst.line}" if pooled.worst else ""
        )
    if most > limit:
        judged.doubts.append(coverage.only_upper_bounds(parts[0][0]))
    for report, figure in parts:
        judged.doubts += [*coverage.hidden(report, figure), *coverage.partly_read(report, figure)]
        for ending in coverage.cut_short(report, figure):
            # A figure for each request or call does not depend on how long its session went on.
            if pooled.is_per_session or ending["reason"] == "unfinished":
                judged.doubts.append(ending)
        is_expected = pooled.is_per_session or report["timing"]["requests"] != 0
        if is_expected and figure.read(report) is None:
            judged.doubts.append(coverage.unknown(report, figure))
    judged.doubts = coverage.first_of_each_cause(judged.doubts)
    return judged


def _against(
    name: str,
    value: float | None,
    limit: float,
    is_sure: bool,
    most: float,
    show: Callable[[float], str],
) -> Judged:
    if value is None:
        return Judged(None, f"{name} is unknown; the limit is {show(limit)}")
    if most <= limit:
        return Judged(value, f"{name} is {show(value)}, within {show(limit)}")
    if value <= limit:
        doubt = f"but may be up to {show(most)}, over the limit of {show(limit)}"
        return Judged(value, f"{name} is about {show(value)}, {doubt}")
    at_most = "" if is_sure else "about " if most > value else "at most "
    return Judged(
        value, f"{name} is {at_most}{show(value)}, over the limit of {show(limit)}", is_sure
    )


def _remark(parts: list[tuple[SessionReport, Figure]]) -> str:
    figure = parts[0][1]
    if figure.metric.unit == "usd" and any(report["pricing"]["estimated"] for report, _ in parts):
        return " (an estimate)"
    if figure.tool is None or any(its.tool in report["timing"]["tools"] for report, its in parts):
        return ""
    if not any(its.tool in its.names_in(report) for report, its in parts):
        return f" ({figure.tool} was never called)"
    is_main_only = figure.metric.unit == "ms" and not figure.metric.per_command
    return " (only subagents called it; their time is not in it)" if is_main_only else ""
