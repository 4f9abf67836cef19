"""Reasons why a verdict is inconclusive. Every gate takes its doubts from here.

A report says what was left out (`skipped`), partly read (`warnings`), hidden by the agent
(`blindSpots`) and cut short (`ending`). Each casts doubt on the figures that it can affect.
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


def doubt(reason: str, message: str, cause: str = "", settled_by: str | None = None) -> Doubt:
    made: Doubt = {"reason": reason, "message": message, "allowed": False, "cause": cause or reason}
    return {**made, "settledBy": settled_by} if settled_by else made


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

    def applied_to(self, doubts: Iterable[Doubt], *budgets: str) -> list[Doubt]:
        """Each doubt once, marked if it is accepted. `budgets` are the judged budget's names."""

        def is_accepted(reason: str) -> bool:
            return not self.names.isdisjoint([reason, *(f"{reason}:{name}" for name in budgets)])

        distinct = {tuple(own.values()): own for own in doubts}.values()
        return [{**own, "allowed": is_accepted(own["reason"])} for own in distinct]


def overall(statuses: Collection[Status], doubts: Iterable[Doubt] = ()) -> Status:
    if "fail" in statuses:
        return "fail"
    unsettled = "inconclusive" in statuses or any(not own["allowed"] for own in doubts)
    return "inconclusive" if unsettled else "pass"


def first_of_each_cause(doubts: Iterable[Doubt]) -> list[Doubt]:
    firsts: dict[tuple[str, str], Doubt] = {}
    for own in doubts:
        firsts.setdefault((own["reason"], own["cause"]), own)
    return list(firsts.values())


def is_lost(run: SessionReport) -> bool:
    return "evalRun" in run and run["evalRun"]["lost"]


def left_out(
    sessions: Sequence[SessionReport], skipped: Iterable[Skipped], of: str = ""
) -> Iterator[Doubt]:
    """What was meant to be judged and was not. It casts doubt on every budget."""
    for item in skipped:
        yield doubt(
            "skipped", f"{item['path']} was skipped: {item['reason']}", f"skipped {item['path']}"
        )
    if lost := sum(map(is_lost, sessions)):
        runs = f"{lost} of the {counted(len(sessions), 'run')}{of and f' of {of}'}"
        yield doubt(
            "lost", f"{runs} were lost to an error outside the agent; rerun them with --resume"
        )


def partly_read(report: SessionReport, figure: Figure | None = None) -> Iterator[Doubt]:
    """What could not be read of the logs that the figure comes from."""
    warnings = [
        w
        for t in (figure.metric.scope(report) if figure else threads(report))
        for w in lost_lines(t)
    ]
    yield from (doubt(MISSING_START, w["message"]) for w in warnings if w["code"] == MISSING_START)
    firsts = {w["code"]: w["message"] for w in reversed(warnings) if w["code"] in MISREAD}
    yield from (doubt("misread", message, code) for code, message in firsts.items())
    if lost := [w for w in warnings if w["code"] not in (MISSING_START, *MISREAD)]:
        where = f"the first at {lost[0]['line']}" if lost[0]["line"] else lost[0]["message"]
        yield doubt("unreadable-lines", f"{counted(len(lost), 'line')} could not be read, {where}")


def hidden(report: SessionReport, figure: Figure) -> Iterator[Doubt]:
    for spot in figure.blind_spots(report):
        command = report["session"]["recordWith"] if spot["code"] in RECORDABLE else None
        yield doubt("blind-spot", spot["message"], spot["code"], command)


def cut_short(report: SessionReport, figure: Figure) -> Iterator[Doubt]:
    """A run that stops early is fast and cheap, so its passing proves little."""
    if report["timing"]["requests"] == 0 or report["session"]["ending"] is None:
        yield doubt("no-requests", "the log has no requests")
    ending = report["session"]["ending"]
    # With telemetry, the failure that ended a run is itself among the failures that were counted.
    is_counted = (
        ending == "error" and report["session"]["telemetry"] and figure.metric.counts_failures
    )
    if ending in _BAD_ENDINGS and not is_counted:
        yield doubt(ending, _BAD_ENDINGS[ending])
    elif any(thread["session"]["ending"] == "unfinished" for thread in figure.metric.scope(report)):
        yield doubt("unfinished", "a subagent's work did not end", "unfinished-subagent")


def unknown(report: SessionReport, figure: Figure) -> Doubt:
    if figure.metric.unit == "usd" and (models := report["pricing"]["unpricedModels"]):
        return doubt("unknown", f"there is no price for {', '.join(models)}", "no-price")
    spots = (spot["message"] for spot in figure.blind_spots(report))
    return doubt("unknown", next(spots, "the log does not show this figure"))


def only_upper_bounds(report: SessionReport) -> Doubt:
    command = report["session"]["recordWith"]
    advice = f"; `{command}` times them" if command else ""
    cause = "the log gives only an upper bound for these spans"
    if (report["bounds"]["activeAtMostMs"] or 0) > (report["timing"]["activeMs"] or 0):
        cause = "the log does not show how much of this time was a wait for a person"
    return doubt("upper-bound", cause + advice, "", command)
