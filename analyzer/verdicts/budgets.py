"""Budgets. A budget passes only if the log shows that it holds."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from turnclock.analyzer.metrics.catalog import Figure, Item, tool_names
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.report import (
    SCHEMA_VERSION,
    Report,
    SessionReport,
    Skipped,
    lost_lines,
    threads,
)
from turnclock.analyzer.readers import record_command
from turnclock.analyzer.verdicts.shapes import CheckResult, Doubt, Status, Verdict
from turnclock.analyzer.wording.suggest import unknown_name
from turnclock.analyzer.wording.units import counted, exact, parse

REASONS = (
    "unknown",
    "blind-spot",
    "upper-bound",
    "unreadable-lines",
    "no-requests",
    "error",
    "aborted",
    "unfinished",
    "skipped",
)
_BAD_ENDINGS = {
    "error": "the run ended in an error",
    "aborted": "the run was aborted",
    "unfinished": "the run did not end",
}


@dataclass(slots=True, frozen=True)
class Budget:
    figure: Figure
    limit: float

    @classmethod
    def of(cls, name: str, limit: object) -> "Budget":
        figure = Figure.named(name)
        text = f"{limit:f}" if isinstance(limit, float) else str(limit)
        try:
            return cls(figure, parse(text, figure.metric.unit))
        except TurnclockError as error:
            raise TurnclockError(f"{figure.name}: {error}") from None

    @classmethod
    def typed(cls, text: str) -> "Budget":
        name, equals, limit = text.rpartition("=")
        if not equals:
            raise TurnclockError(f"{text!r} is not NAME=LIMIT, such as peak-context=150k")
        return cls.of(name, limit)


def allowed_reasons(names: Iterable[str], known: Collection[str] = REASONS) -> frozenset[str]:
    reasons = frozenset(part.strip() for name in names for part in name.split(","))
    if unknown := reasons.difference(known):
        raise TurnclockError(unknown_name("reason", min(unknown), known))
    return reasons


def overall(statuses: Collection[Status], doubts: Iterable[Doubt] = ()) -> Status:
    if "fail" in statuses:
        return "fail"
    unsettled = "inconclusive" in statuses or any(not doubt["allowed"] for doubt in doubts)
    return "inconclusive" if unsettled else "pass"


def doubts_of(found: Iterable[tuple[str, str]], allow: Collection[str]) -> list[Doubt]:
    return [
        {"reason": reason, "message": message, "allowed": reason in allow}
        for reason, message in found
    ]


def explain(doubt: Doubt) -> str:
    verb = "accepted by" if doubt["allowed"] else "accept with"
    return f"{doubt['message']} ({verb} --allow {doubt['reason']})"


def check(report: Report, budgets: list[Budget], allow: Collection[str]) -> CheckResult:
    figures = [budget.figure for budget in budgets]
    for figure in figures:
        figure.refuse_wrong_case(report["sessions"], figures)
    verdicts = [judge(s, budget, allow) for s in report["sessions"] for budget in budgets]
    doubts = doubts_of(skipped_files(report["skipped"]), allow)
    return {
        "schemaVersion": SCHEMA_VERSION,
        "status": overall({verdict["status"] for verdict in verdicts}, doubts),
        "sessions": len(report["sessions"]),
        "verdicts": verdicts,
        "doubts": doubts,
        "skipped": report["skipped"],
    }


def skipped_files(skipped: list[Skipped]) -> Iterator[tuple[str, str]]:
    for item in skipped:
        yield "skipped", f"{item['path']} was skipped: {item['reason']}"


def unreadable_lines(report: SessionReport) -> Iterator[tuple[str, str]]:
    lost = [w for thread in threads(report) for w in lost_lines(thread)]
    if lost:
        message = f"{counted(len(lost), 'line')} could not be read, the first at {lost[0]['line']}"
        yield "unreadable-lines", message


def judge(report: SessionReport, budget: Budget, allow: Collection[str]) -> Verdict:
    figure, limit, unit = budget.figure, budget.limit, budget.figure.metric.unit
    value, culprit = figure.read(report), None
    found: list[tuple[str, str]] = []
    breached = False
    if value is None:
        message = f"{figure.name} is unknown; the limit is {exact(limit, unit)}"
        found.append(("unknown", _why_unknown(report, figure)))
    elif value > limit:
        at_least = figure.metric.at_least
        breached = at_least is None or (at_least(report, figure.tool) or 0) > limit
        culprit = _culprit(report, budget)
        message = (
            f"{figure.name} is {'' if breached else 'at most '}{exact(value, unit)}, over the limit"
            f" of {exact(limit, unit)}{_remark(report, figure)}{_blame(culprit, figure)}"
        )
        if not breached:
            command = (
                None
                if report["session"].get("telemetry")
                else record_command(report["session"]["format"])
            )
            advice = f"; `{command}` times them" if command else ""
            found.append(
                ("upper-bound", f"the log gives only an upper bound for these spans{advice}")
            )
    else:
        within = f"{figure.name} is {exact(value, unit)}, within {exact(limit, unit)}"
        message = within + _remark(report, figure)
    if not breached:
        if value is not None:
            found += [("blind-spot", spot) for spot in figure.metric.blind_spots(report)]
        found += _doubts_about_log(report, figure)
    doubts = doubts_of(found, allow)
    return {
        "session": report["session"]["path"],
        "budget": figure.name,
        "unit": unit,
        "limit": limit,
        "value": value,
        "status": "fail" if breached else overall((), doubts),
        "message": message,
        "path": culprit.path if culprit else report["session"]["path"],
        "line": culprit.line if culprit else None,
        "doubts": doubts,
    }


def _doubts_about_log(report: SessionReport, figure: Figure) -> Iterator[tuple[str, str]]:
    yield from unreadable_lines(report)
    if report["timing"]["requests"] == 0:
        yield "no-requests", "the log has no requests"
    ending = report["session"]["ending"]
    # With telemetry, the failure that ended a run is itself among the failures that were counted.
    is_counted = (
        ending == "error" and report["session"].get("telemetry") and figure.metric.counts_failures
    )
    if ending in _BAD_ENDINGS and not is_counted:
        yield ending, _BAD_ENDINGS[ending]


def _why_unknown(report: SessionReport, figure: Figure) -> str:
    if figure.metric.unit == "usd" and (models := report["pricing"]["unpricedModels"]):
        return f"there is no price for {', '.join(models)}"
    return next(iter(figure.metric.blind_spots(report)), "the log does not show this figure")


def _remark(report: SessionReport, figure: Figure) -> str:
    if figure.metric.unit == "usd" and report["pricing"]["estimated"]:
        return " (an estimate)"
    if figure.tool is None or figure.tool in report["timing"]["tools"]:
        return ""
    if figure.tool not in tool_names(report):
        return f" ({figure.tool} was never called)"
    return (
        " (only subagents called it; their time is not in it)" if figure.metric.unit == "ms" else ""
    )


def _culprit(report: SessionReport, budget: Budget) -> Item | None:
    """What to blame: for a count the first item past the limit, and otherwise the largest item."""
    items = list(budget.figure.metric.items(report, budget.figure.tool))
    if budget.figure.metric.unit == "usd":
        items = [item for item in items if item.size is not None]
    if budget.figure.metric.unit == "count":
        return items[min(int(budget.limit), len(items) - 1)] if items else None
    return max(items, key=lambda item: (item.sure, item.size or 0), default=None)


def _blame(culprit: Item | None, figure: Figure) -> str:
    if culprit is None:
        return ""
    roles = {"count": "first over it", "ms": "slowest", "usd": "dearest"}
    role = roles.get(figure.metric.unit, "largest")
    return f"; {role}: {culprit.name}, line {culprit.line}"
