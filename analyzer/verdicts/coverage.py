"""Reasons why a verdict is inconclusive. Every gate takes its doubts from here.

A report says what was left out (`skipped`), partly read (`warnings`), hidden by the agent
(`blindSpots`) and cut short (`ending`). Each casts doubt on the figures that it can affect.
A doubt has a size where the log bounds it, and then counts only if it could change the verdict.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from msgspec import Struct

from turnclock.analyzer.metrics.catalog import Figure
from turnclock.analyzer.metrics.unseen import together
from turnclock.analyzer.model.codes import (
    LOST_RECORDS,
    LOST_TELEMETRY,
    MISREAD,
    MISSING_PARENT,
    MISSING_START,
    RECORDABLE,
    UNCLOSED,
)
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.report import SessionReport, Skipped, is_lost, lost_lines, threads
from turnclock.analyzer.model.session import Unseen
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
_REASONS_OF_WARNINGS = {
    MISSING_START: "missing-start",
    MISSING_PARENT: "missing-start",
    UNCLOSED: "unreadable-lines",
    LOST_TELEMETRY: "unreadable-lines",
    **dict.fromkeys(MISREAD, "misread"),
}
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

    def for_budget(self, *budgets: str) -> "Allowed":
        """Also the reasons that are accepted for a budget of one of these names."""
        parts = (name.partition(":") for name in self.names)
        return Allowed(self.names | {reason for reason, _, budget in parts if budget in budgets})

    def applied_to(self, doubts: Iterable[Doubt]) -> list[Doubt]:
        """Each doubt once, marked if it is accepted."""
        distinct = {tuple(own.values()): own for own in doubts}.values()
        return [{**own, "allowed": own["reason"] in self.names} for own in distinct]

    def sizes(self, doubts: Iterable[Doubt]) -> list[float]:
        """The sizes of the doubts that have one and are not accepted."""
        return [own["size"] for own in doubts if "size" in own and own["reason"] not in self.names]


def overall(statuses: Collection[Status], doubts: Iterable[Doubt] = ()) -> Status:
    if "fail" in statuses:
        return "fail"
    unsettled = "inconclusive" in statuses or any(not own["allowed"] for own in doubts)
    return "inconclusive" if unsettled else "pass"


def first_of_each_cause(doubts: Iterable[Doubt]) -> list[Doubt]:
    """Of the doubts with one cause, one without a size comes first, since it is never settled."""
    firsts: dict[tuple[str, str], Doubt] = {}
    for own in doubts:
        key = own["reason"], own["cause"]
        if key not in firsts or ("size" in firsts[key] and "size" not in own):
            firsts[key] = own
    return list(firsts.values())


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
    scope = figure.metric.scope(report) if figure else threads(report)
    warnings = [warning for thread in scope for warning in lost_lines(thread)]
    firsts = {w["code"]: w["message"] for w in reversed(warnings)}
    for code, reason in _REASONS_OF_WARNINGS.items():
        if code in firsts:
            yield doubt(reason, firsts[code], code)
    if lost := [w for w in warnings if w["code"] not in _REASONS_OF_WARNINGS]:
        where = f"the first at {lost[0]['line']}" if lost[0]["line"] else lost[0]["message"]
        lines = doubt(
            "unreadable-lines", f"{counted(len(lost), 'line')} could not be read, {where}"
        )
        yield _sized(lines, figure, [w.get("atMost") for w in lost]) if figure else lines


def hidden(report: SessionReport, figure: Figure) -> Iterator[Doubt]:
    """Threads that have the same blind spot give one doubt, of the size of them all."""
    alike: dict[tuple[str, str], list[Unseen | None]] = defaultdict(list)
    for spot in figure.blind_spots(report):
        alike[spot["code"], spot["message"]].append(spot.get("atMost"))
    for (code, message), parts in alike.items():
        command = report["session"]["recordWith"] if code in RECORDABLE else None
        reason = "unreadable-lines" if code == LOST_RECORDS else "blind-spot"
        yield _sized(doubt(reason, message, code, command), figure, parts)


def _sized(unsized: Doubt, figure: Figure, parts: list[Unseen | None]) -> Doubt:
    size = figure.metric.size_of(parts[0] if len(parts) == 1 else together(parts))
    return unsized if size is None else {**unsized, "size": size}


def without_settled(doubts: Iterable[Doubt], allowed: Allowed) -> list[Doubt]:
    """The doubts that are left once those with a size have proved too small to matter."""
    return [own for own in doubts if not allowed.sizes([own])]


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
    elif any(map(_did_not_end, figure.metric.scope(report)[1:])):
        yield doubt("unfinished", "a subagent's work did not end", "unfinished-subagent")


def _did_not_end(subagent: SessionReport) -> bool:
    return subagent["session"]["ending"] in ("unfinished", None)


def unknown(report: SessionReport, figure: Figure) -> Doubt:
    if figure.metric.unit == "usd" and (models := report["pricing"]["unpricedModels"]):
        message = f"there is no price for {', '.join(models)}; set one under [prices]"
        return doubt("unknown", message, "no-price")
    spots = (spot["message"] for spot in figure.blind_spots(report))
    return doubt("unknown", next(spots, "the log does not show this figure"))


def only_upper_bounds(report: SessionReport) -> Doubt:
    command = report["session"]["recordWith"]
    advice = f"; `{command}` times them" if command else ""
    cause = "the log gives only an upper bound for these spans"
    if (report["bounds"]["activeAtMostMs"] or 0) > (report["timing"]["activeMs"] or 0):
        cause = "the log does not show how much of this time was a wait for a person"
    return doubt("upper-bound", cause + advice, "", command)
