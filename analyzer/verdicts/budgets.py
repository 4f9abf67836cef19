"""Budgets. A budget passes only if the logs show that it holds."""

from collections.abc import Callable, Iterator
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
from turnclock.analyzer.verdicts.pooling import Part, Range, parse_rate, pool, split_statistic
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
    """A figure against its limit."""

    range: Range
    message: str
    doubts: list[Doubt] = []
    culprit: Item | None = None


def check(report: Report, budgets: list[Budget], allowed: Allowed) -> CheckResult:
    sessions, figures = report["sessions"], [budget.figure for budget in budgets]
    for figure in figures:
        figure.refuse_wrong_case(sessions, figures)
    accepted = {
        b.name: allowed.for_budget(b.name, b.figure.name, b.figure.metric.name) for b in budgets
    }
    verdicts = []
    for session, budget in product(sessions, [b for b in budgets if not b.statistic]):
        own = accepted[budget.name]
        judged = _one(session, budget.figure.as_in(session, figures), budget.limit, own)
        verdicts.append(_verdict(session, budget, judged, own))
    for budget in (budget for budget in budgets if budget.statistic):
        own = accepted[budget.name]
        parts = [Part(session, budget.figure.as_in(session, figures)) for session in sessions]
        verdicts.append(_verdict(None, budget, _all(parts, budget, own), own))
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
    session, span = report["session"]["path"] if report else ALL_SESSIONS, judged.range
    is_breach = _is_breach(span, budget.limit)
    doubts = judged.doubts
    if _unseen_work_fits(span, budget.limit, allowed):
        doubts = coverage.without_settled(doubts, allowed)
    doubts = [] if is_breach else allowed.applied_to(doubts)
    return {
        "session": session,
        "budget": budget.name,
        "unit": "share" if budget.statistic == "rate" else budget.figure.metric.unit,
        "limit": budget.limit,
        "value": span.value,
        "atLeast": None if span.value is None else min(span.least, span.value),
        "atMost": None if _is_open_ended(judged.doubts, Allowed()) else span.most,
        "status": "fail" if is_breach else overall((), doubts),
        "message": judged.message,
        "path": judged.culprit.path if judged.culprit else session,
        "line": judged.culprit.line if judged.culprit else None,
        "doubts": doubts,
        "link": judged.culprit.link if judged.culprit else report and link(report),
    }


def _unseen_work_fits(span: Range, limit: float, allowed: Allowed) -> bool:
    """If the user accepts the estimated waits, the unseen work is added to the estimate itself."""
    unseen = span.most - span.most_seen
    most = (span.value or 0) + unseen if "upper-bound" in allowed.names else span.most
    return not unseen or most <= limit


def _is_open_ended(doubts: list[Doubt], allowed: Allowed) -> bool:
    """Whether a doubt that is not accepted has no bound."""
    bounded = {"upper-bound", *allowed.names}
    return any("size" not in own and own["reason"] not in bounded for own in doubts)


def _is_breach(span: Range, limit: float) -> bool:
    return span.value is not None and min(span.value, span.least) > limit


def _one(report: SessionReport, figure: Figure, limit: float, allowed: Allowed) -> Judged:
    value, seen = figure.read(report), figure.at_most(report)
    found = [coverage.unknown(report, figure)] if value is None else []
    if seen > limit:
        found.append(coverage.only_upper_bounds(report))
    found += [] if value is None else coverage.hidden(report, figure)
    found += [*coverage.partly_read(report, figure), *coverage.cut_short(report, figure)]
    most = figure.metric.with_unseen(seen, allowed.sizes(found))
    span = Range(value, figure.at_least(report), seen, most)
    show = partial(exact, unit=figure.metric.unit, beside=(value, limit))
    message = _against(figure.name, span, limit, show, _is_open_ended(found, allowed))
    judged = Judged(span, message, found)
    if value is not None:
        judged.message += _remark([Part(report, figure)])
        if value > limit:
            judged.culprit, words = blame(report, figure, limit)
            judged.message += words
    return judged


def _all(parts: list[Part], budget: Budget, allowed: Allowed) -> Judged:
    found: list[Doubt] = []
    for part in parts:
        own = [*coverage.hidden(part.report, part.figure)]
        own += coverage.partly_read(part.report, part.figure)
        part.unseen = allowed.sizes(own)
        found += [_located(each, part.report) for each in own]
    pooled, limit = pool(budget.statistic, parts), budget.limit
    span = pooled.range
    show = (
        percentage
        if budget.statistic == "rate"
        else partial(exact, unit=budget.figure.metric.unit, beside=(span.value, limit))
    )
    found += [own for part in parts for own in _cut_short(part, pooled.is_per_session)]
    against = _against(budget.name, span, limit, show, _is_open_ended(found, allowed))
    judged = Judged(span, f"{against} ({pooled.basis}){_remark(parts)}")
    if span.value is None:
        judged.doubts.append(doubt("unknown", "no session shows this figure"))
    elif span.value > limit and pooled.worst:
        judged.culprit = pooled.worst
        role = "in the worst session" if pooled.is_per_session else "worst"
        role = "in the session with the most" if budget.statistic == "rate" else role
        judged.message += f"; {role}: {pooled.worst.name}, line {pooled.worst.line}"
    if span.most_seen > limit:
        judged.doubts.append(coverage.only_upper_bounds(parts[0].report))
    judged.doubts = coverage.first_of_each_cause(judged.doubts + found)
    return judged


def _located(own: Doubt, report: SessionReport) -> Doubt:
    """Among many sessions, a line's number is of no use without its log."""
    if own["reason"] != "unreadable-lines":
        return own
    return {**own, "message": f"{report['session']['path']}: {own['message']}"}


def _cut_short(part: Part, is_per_session: bool) -> Iterator[Doubt]:
    report, figure = part.report, part.figure
    for ending in coverage.cut_short(report, figure):
        # A figure for each request or call does not depend on why its session stopped.
        if is_per_session or ending["reason"] not in ("error", "aborted"):
            yield ending
    if figure.read(report) is None and (is_per_session or report["timing"]["requests"] != 0):
        yield coverage.unknown(report, figure)


def _against(
    name: str, span: Range, limit: float, show: Callable[[float], str], is_open_ended: bool
) -> str:
    if span.value is None:
        return f"{name} is unknown; the limit is {show(limit)}"
    value, most, over = show(span.value), show(span.most), f"over the limit of {show(limit)}"
    if _is_breach(span, limit):
        return f"{name} is {value}, {over}"
    if is_open_ended and span.value <= limit:
        return f"{name} is {value} in the log, within {show(limit)}, but nothing bounds the rest"
    if span.most <= limit:
        return f"{name} is {value}, within {show(limit)}"
    if span.value <= limit:
        return f"{name} is about {value}, but may be up to {most}, {over}"
    estimate = "about" if span.most > span.value else "at most"
    return f"{name} is {estimate} {value}, {over}, but may be as little as {show(span.least)}"


def _remark(parts: list[Part]) -> str:
    figure = parts[0].figure
    if figure.metric.unit == "usd" and any(part.report["pricing"]["estimated"] for part in parts):
        return " (an estimate)"
    if figure.tool is None or any(p.figure.tool in p.report["timing"]["tools"] for p in parts):
        return ""
    if not any(part.figure.tool in part.figure.names_in(part.report) for part in parts):
        return f" ({figure.tool} was never called)"
    is_main_only = figure.metric.unit == "ms" and not figure.metric.per_command
    return " (only subagents called it; their time is not in it)" if is_main_only else ""
