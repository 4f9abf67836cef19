"""The one account of what a verdict does not cover. Every gate takes its doubts from here.

A report says what was left out (`skipped`), partly read (`warnings`), hidden by the agent
(`blindSpots`) and cut short (`ending`). Each of those becomes a `Gap` for the figures that it
can affect.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence

from msgspec import Struct

from turnclock.analyzer.metrics.catalog import Figure
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.report import (
    MISREAD,
    MISSING_START,
    RECORDABLE,
    SessionReport,
    Skipped,
    lost_lines,
    threads,
)
from turnclock.analyzer.verdicts.pooling import split_statistic
from turnclock.analyzer.verdicts.shapes import Doubt, Status
from turnclock.analyzer.wording.suggest import unknown_name
from turnclock.analyzer.wording.units import counted

REASONS = (
    "unknown",
    "blind-spot",
    "upper-bound",
    "unreadable-lines",
    "missing-start",
    "misread",
    "no-requests",
    "error",
    "aborted",
    "unfinished",
    "lost",
    "skipped",
)
_BAD_ENDINGS = {
    "error": "the run ended in an error",
    "aborted": "the run was aborted",
    "unfinished": "the run did not end",
}


class Gap(Struct, frozen=True):
    reason: str
    message: str
    cause: str = ""
    settled_by: str | None = None


class Allowed(Struct, frozen=True):
    """The doubts that the user accepts: a reason, or a reason for one budget."""

    names: frozenset[str] = frozenset()

    @classmethod
    def typed(cls, texts: Iterable[str], known: Collection[str] = REASONS) -> "Allowed":
        names = frozenset(part.strip() for text in texts for part in text.split(","))
        for reason, colon, budget in sorted(name.partition(":") for name in names):
            if reason not in known:
                raise TurnclockError(unknown_name("reason", reason, known))
            if colon:
                Figure.named(split_statistic(budget)[1], also=["pass-rate"])
        return cls(names)

    def __or__(self, other: "Allowed") -> "Allowed":
        return Allowed(self.names | other.names)

    def doubts(self, gaps: Iterable[Gap], *budgets: str) -> list[Doubt]:
        """`budgets` are the names by which the budget that is being judged may be meant."""
        doubts = []
        for gap in dict.fromkeys(gaps):
            accepted = {gap.reason, *(f"{gap.reason}:{name}" for name in budgets)} & self.names
            doubt: Doubt = {"reason": gap.reason, "message": gap.message, "allowed": bool(accepted)}
            doubt["cause"] = gap.cause or gap.reason
            if gap.settled_by:
                doubt["settledBy"] = gap.settled_by
            doubts.append(doubt)
        return doubts


def overall(statuses: Collection[Status], doubts: Iterable[Doubt] = ()) -> Status:
    if "fail" in statuses:
        return "fail"
    unsettled = "inconclusive" in statuses or any(not doubt["allowed"] for doubt in doubts)
    return "inconclusive" if unsettled else "pass"


def is_lost(run: SessionReport) -> bool:
    return "evalRun" in run and run["evalRun"]["lost"]


def left_out(
    sessions: Sequence[SessionReport], skipped: Iterable[Skipped], of: str = ""
) -> Iterator[Gap]:
    """What was meant to be judged and was not. It casts doubt on every budget."""
    for item in skipped:
        yield Gap(
            "skipped", f"{item['path']} was skipped: {item['reason']}", f"skipped {item['path']}"
        )
    if lost := sum(map(is_lost, sessions)):
        runs = f"{lost} of the {counted(len(sessions), 'run')}{of and f' of {of}'}"
        yield Gap(
            "lost", f"{runs} were lost to an error outside the agent; rerun them with --resume"
        )


def partly_read(report: SessionReport, figure: Figure | None = None) -> Iterator[Gap]:
    """What could not be read of the logs that the figure comes from."""
    warnings = [
        w
        for t in (figure.metric.scope(report) if figure else threads(report))
        for w in lost_lines(t)
    ]
    yield from (Gap(MISSING_START, w["message"]) for w in warnings if w["code"] == MISSING_START)
    firsts = {w["code"]: w["message"] for w in reversed(warnings) if w["code"] in MISREAD}
    yield from (Gap("misread", message, code) for code, message in firsts.items())
    if lost := [w for w in warnings if w["code"] not in (MISSING_START, *MISREAD)]:
        where = f"the first at {lost[0]['line']}" if lost[0]["line"] else lost[0]["message"]
        yield Gap("unreadable-lines", f"{counted(len(lost), 'line')} could not be read, {where}")


def hidden(report: SessionReport, figure: Figure) -> Iterator[Gap]:
    for spot in figure.blind_spots(report):
        command = report["session"]["recordWith"] if spot["code"] in RECORDABLE else None
        yield Gap("blind-spot", spot["message"], spot["code"], command)


def cut_short(report: SessionReport, figure: Figure) -> Iterator[Gap]:
    """A run that stops early is fast and cheap, so its passing proves little."""
    if report["timing"]["requests"] == 0 or report["session"]["ending"] is None:
        yield Gap("no-requests", "the log has no requests")
    ending = report["session"]["ending"]
    # With telemetry, the failure that ended a run is itself among the failures that were counted.
    is_counted = (
        ending == "error" and report["session"]["telemetry"] and figure.metric.counts_failures
    )
    if ending in _BAD_ENDINGS and not is_counted:
        yield Gap(ending, _BAD_ENDINGS[ending])
    elif any(thread["session"]["ending"] == "unfinished" for thread in figure.metric.scope(report)):
        yield Gap("unfinished", "a subagent's work did not end", "unfinished-subagent")


def unknown(report: SessionReport, figure: Figure) -> Gap:
    if figure.metric.unit == "usd" and (models := report["pricing"]["unpricedModels"]):
        return Gap("unknown", f"there is no price for {', '.join(models)}", "no-price")
    spots = (spot["message"] for spot in figure.blind_spots(report))
    return Gap("unknown", next(spots, "the log does not show this figure"))


def only_upper_bounds(report: SessionReport) -> Gap:
    command = report["session"]["recordWith"]
    advice = f"; `{command}` times them" if command else ""
    cause = "the log gives only an upper bound for these spans"
    if (report["bounds"]["activeAtMostMs"] or 0) > (report["timing"]["activeMs"] or 0):
        cause = "the log does not show how much of this time was a wait for a person"
    return Gap("upper-bound", cause + advice, "", command)
