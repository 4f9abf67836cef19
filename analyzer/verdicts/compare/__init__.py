"""Two sets of runs side by side: medians, what can be told from noise, and the gate."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from turnclock.analyzer.metrics.catalog import Figure, tool_names
from turnclock.analyzer.model.report import SCHEMA_VERSION, SessionReport
from turnclock.analyzer.verdicts.budgets import doubts_of, overall, skipped_files, unreadable_lines
from turnclock.analyzer.verdicts.compare.explain import causes, find_outliers
from turnclock.analyzer.verdicts.compare.rows import (
    MARK_LEVEL,
    Gate,
    Noise,
    compare_figure,
    compare_passes,
)
from turnclock.analyzer.verdicts.compare.shapes import CaseComparison, Comparison, GateVerdict, Row
from turnclock.analyzer.verdicts.compare.sides import Side
from turnclock.analyzer.verdicts.shapes import Status
from turnclock.analyzer.verdicts.stats import smallest_p_with

_SHOWN = (
    "wall-time",
    "model-time",
    "tool-time",
    "requests",
    "tool-calls",
    "tokens",
    "peak-context",
    "cost",
    "failed-requests",
    "empty-stops",
)
_FALSE_ALARMS = 0.05
_MOST_SPOTS = 3
COMPARE_REASONS = (
    "unknown",
    "blind-spot",
    "no-requests",
    "too-few-runs",
    "unmatched",
    "pass-rate",
    "unreadable-lines",
    "skipped",
)


@dataclass(slots=True, frozen=True)
class Terms:
    gates: Sequence[Gate] = ()
    noise: Noise = field(default_factory=dict)
    allow: Collection[str] = ()


def compare(base: Side, new: Side, terms: Terms) -> Comparison:
    gated = [gate.figure for gate in terms.gates if gate.figure]
    for figure in gated:
        figure.refuse_wrong_case(base.runs + new.runs, gated)
    figures = list(dict.fromkeys([*map(Figure.named, _SHOWN), *gated]))
    old_cases, new_cases = base.by_case(), new.by_case()
    shared = [name for name in old_cases if old_cases[name] and new_cases.get(name)]
    cases = [_case(name, old_cases[name], new_cases[name], figures, terms) for name in shared]
    # With one case, use the table's significance level, so that the gate never fails a row that the
    # table calls noise.
    level = min(MARK_LEVEL, _FALSE_ALARMS / max(1, len(cases)))
    verdicts = [
        _judge(case, new_cases[case["case"]], gate, level, terms)
        for case in cases
        for gate in terms.gates
    ]
    unmatched = [name for name in {**old_cases, **new_cases} if name not in shared]
    found = [*_doubts(base, new, unmatched), *_failing_early(cases, terms)]
    doubts = doubts_of(found, terms.allow)
    return {
        "schemaVersion": SCHEMA_VERSION,
        "status": overall({v["status"] for v in verdicts}, doubts) if terms.gates else "pass",
        "base": base.describe(),
        "new": new.describe(),
        "cases": cases,
        "unmatchedCases": unmatched,
        "gated": bool(terms.gates),
        "verdicts": verdicts,
        "doubts": doubts,
    }


def _case(
    name: str | None,
    base: list[SessionReport],
    new: list[SessionReport],
    figures: list[Figure],
    terms: Terms,
) -> CaseComparison:
    passes = compare_passes(base, new)
    fails_more = (passes["diff"] or 0) < 0
    rows = [compare_figure(figure, base, new, terms.noise, fails_more) for figure in figures]
    return {
        "case": name,
        "baseRuns": len(base),
        "newRuns": len(new),
        "rows": [passes, *rows],
        "causes": causes(base, new, terms.noise),
        "outliers": [*find_outliers("base", base), *find_outliers("new", new)],
    }


def _judge(
    case: CaseComparison, new: list[SessionReport], gate: Gate, level: float, terms: Terms
) -> GateVerdict:
    row = next(row for row in case["rows"] if row["metric"] == gate.name)
    found: list[tuple[str, str]] = []
    status: Status = "pass"
    message = f"{gate.name} is within {gate.text}"
    if row["runsWithout"]:
        found.append(("unknown", f"{row['runsWithout']} of the runs do not show {gate.name}"))
    if row["diff"] is None:
        message = f"{gate.name} is unknown"
    elif gate.is_exceeded(row, terms.noise):
        message = f"{gate.name} {_movement(row)}, past the limit of {gate.text}"
        sides = (row["baseValues"], row["newValues"])
        if (row["pWorse"] or 0) <= level:
            status = "fail"
        elif smallest_p_with(*(sides if gate.figure else sides[::-1])) > level:
            found.append(("too-few-runs", "there are too few runs to tell this from noise"))
        else:
            message += (
                f", but the runs overlap too much to tell it from noise (p={row['pWorse']:.2g})"
            )
            if not gate.figure:
                found.append(("pass-rate", "the fall is past the limit, but may be chance"))
    if gate.figure and row["diff"] is not None and status != "fail":
        spots = {spot: None for run in new for spot in gate.figure.metric.blind_spots(run)}
        found += [("blind-spot", spot) for spot in list(spots)[:_MOST_SPOTS]]
        if (tool := gate.figure.tool) and not any(tool in tool_names(run) for run in new):
            message += f" ({tool} was never called)"
    doubts = doubts_of(found, terms.allow)
    return {
        "case": case["case"],
        "metric": gate.name,
        "status": overall({status}, doubts),
        "message": message,
        "doubts": doubts,
    }


def _movement(row: Row) -> str:
    if row["unit"] == "share":
        return f"fell from {row['base']:.0%} to {row['new']:.0%}"
    return "rose from zero" if row["change"] is None else f"rose by {row['change']:.1%}"


def _doubts(base: Side, new: Side, unmatched: list[str | None]) -> Iterator[tuple[str, str]]:
    for name in unmatched:
        which = "the runs without a case" if name is None else f"case {name}"
        yield "unmatched", f"only one side has runs to compare for {which}"
    for side in (base, new):
        yield from skipped_files(side.skipped)
        for run in side.runs:
            if run["timing"]["requests"] == 0 and "evalRun" not in run:
                yield "no-requests", f"{run['session']['path']}: the log has no requests"
            for reason, message in unreadable_lines(run):
                yield reason, f"{run['session']['path']}: {message}"


def _failing_early(cases: list[CaseComparison], terms: Terms) -> Iterator[tuple[str, str]]:
    """Runs that fail early look fast and cheap, so a fall in an ungated pass rate is a doubt."""
    if terms.gates and all(gate.figure for gate in terms.gates):
        for case in cases:
            if (case["rows"][0]["diff"] or 0) < 0:
                where = f" in {case['case']}" if case["case"] else ""
                yield "pass-rate", f"the pass rate {_movement(case['rows'][0])}{where}"
