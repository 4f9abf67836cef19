"""One limit on one case of a comparison."""

from statistics import fmean, median

from turnclock.analyzer.metrics.catalog import Figure
from turnclock.analyzer.model.codes import UNLOGGED_TITLE
from turnclock.analyzer.model.report import SessionReport
from turnclock.analyzer.verdicts import coverage
from turnclock.analyzer.verdicts.compare.rows import Gate, Noise
from turnclock.analyzer.verdicts.compare.shapes import CaseComparison, GateVerdict, Row
from turnclock.analyzer.verdicts.coverage import Allowed, doubt, overall
from turnclock.analyzer.verdicts.shapes import Doubt, Status
from turnclock.analyzer.verdicts.stats import runs_to_tell
from turnclock.analyzer.wording.units import short

Runs = list[SessionReport]
_IN_EVERY_RUN = {"hidden-empty-replies", "no-output-count"}


def judge(
    case: CaseComparison,
    sides: tuple[Runs, Runs],
    gate: Gate,
    level: float,
    noise: Noise,
    allowed: Allowed,
) -> GateVerdict:
    row = next(row for row in case["rows"] if row["metric"] == gate.name)
    allowed = allowed.for_budget(gate.name)
    found: list[Doubt] = []
    status: Status = "pass"
    message = f"{gate.name} is within {gate.text}"
    if row["runsWithout"]:
        found.append(doubt("unknown", f"{row['runsWithout']} of the runs do not show {gate.name}"))
    if row["diff"] is None:
        message = f"{gate.name} is unknown"
    elif undecided := _undecided(gate, row, sides, noise, allowed):
        message = undecided[0]
        found += undecided[1]
    elif gate.is_exceeded(row, noise):
        message = f"{gate.name} {movement(row)}, past the limit of {gate.text}"
        if (row["pWorse"] or 0) <= level:
            status = "fail"
        else:
            reason = "too-few-runs" if gate.figure else "pass-rate"
            found.append(doubt(reason, may_be_chance(row, level)))
    if gate.figure and row["diff"] is not None and status != "fail":
        hidden = (own for run in sides[1] for own in _hidden(run, gate.figure))
        found += coverage.without_settled(hidden, allowed)
        if (tool := gate.figure.tool) and not any(
            gate.figure.as_in(run, []).tool in gate.figure.names_in(run) for run in sides[1]
        ):
            message += f" ({tool} was never called)"
    doubts = allowed.applied_to(coverage.first_of_each_cause(found))
    return {
        "case": case["case"],
        "metric": gate.name,
        "status": overall({status}, doubts),
        "message": message,
        "doubts": doubts,
    }


def movement(row: Row) -> str:
    if row["unit"] == "share":
        return f"fell from {row['base']:.0%} to {row['new']:.0%}"
    return "rose from zero" if row["change"] is None else f"rose by {row['change']:.1%}"


def may_be_chance(row: Row, level: float) -> str:
    needed = runs_to_tell(row["baseValues"], row["newValues"], row["diff"] or 0, level)
    return f"these runs cannot rule out chance; about {needed:,} runs a side would settle it"


def _hidden(run: SessionReport, figure: Figure) -> list[Doubt]:
    """A request for a title is the same whatever was changed, so it is no part of a difference."""
    doubts = coverage.hidden(run, figure.as_in(run, []))
    return [own for own in doubts if own["cause"] != UNLOGGED_TITLE]


def _undecided(
    gate: Gate, row: Row, sides: tuple[Runs, Runs], noise: Noise, allowed: Allowed
) -> tuple[str, list[Doubt]] | None:
    """The range and its causes, if the most that one side allows would turn the verdict round.

    What the logs of both sides always leave out cannot explain a rise.
    """
    if (figure := gate.figure) is None or row["unit"] == "share":
        return None
    is_exceeded = gate.is_exceeded(row, noise)
    causes = {own["cause"] for run in sides[1] for own in _hidden(run, figure)}
    shared = causes & _IN_EVERY_RUN if is_exceeded else set()
    runs = sides[0] if is_exceeded else sides[1]
    maxima, doubts = [], []
    for run, own in ((run, figure.as_in(run, [])) for run in runs):
        if (value := own.read(run)) is not None:
            sized = [
                d for d in _hidden(run, own) if allowed.sizes([d]) and d["cause"] not in shared
            ]
            seen = own.at_most(run)
            maxima.append(own.metric.with_unseen(seen, allowed.sizes(sized)))
            doubts += sized + ([coverage.only_upper_bounds(run)] if seen > value else [])
    most = fmean(maxima) if row["isRate"] else median(maxima)
    before, after = (most, row["new"] or 0) if is_exceeded else (row["base"] or 0, most)
    if gate.is_exceeded({**row, "base": before, "diff": after - before}, noise) == is_exceeded:
        return None
    side, least = ("base", row["base"]) if is_exceeded else ("new", row["new"])
    extent = (
        f"the {side} side is between {short(least, row['unit'])} and {short(most, row['unit'])}"
    )
    return f"{gate.name} may or may not be within {gate.text}, since {extent}", doubts
