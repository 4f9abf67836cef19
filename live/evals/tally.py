"""From results to the table of an eval, and its verdict."""

from collections.abc import Iterable
from statistics import median

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.report import SCHEMA_VERSION
from turnclock.analyzer.verdicts.compare import COMPARE_REASONS, Terms, case_level, compare
from turnclock.analyzer.verdicts.compare.rows import MARK_LEVEL, Gate
from turnclock.analyzer.verdicts.compare.shapes import Comparison
from turnclock.analyzer.verdicts.compare.sides import Side
from turnclock.analyzer.verdicts.coverage import Allowed, doubt, overall
from turnclock.analyzer.verdicts.shapes import Status
from turnclock.analyzer.verdicts.stats import fewest_runs, smallest_p
from turnclock.analyzer.wording.units import counted
from turnclock.live.evals.plan import CaseOnArm
from turnclock.live.evals.shapes import CellSummary, EvalResult
from turnclock.live.evals.suite import Suite
from turnclock.live.runs.shapes import Result


def terms_of(suite: Suite, limits: Iterable[str], allow: Iterable[str]) -> Terms:
    """The command line overrules the suite's limit of the same name."""
    gates = {gate.name: gate for gate in map(Gate.typed, (*suite.fail_on, *limits))}
    if gates and len(suite.arms) < 2:
        raise TurnclockError("a limit on regressions compares arms, and this suite has only one")
    return Terms(list(gates.values()), {}, Allowed.typed([*suite.allow, *allow], COMPARE_REASONS))


def power_warning(cases: int, repeats: int, terms: Terms) -> str | None:
    """Says before any run is paid for that the repeats are too few to settle a limit."""
    if not terms.gates or smallest_p(repeats, repeats) <= case_level(cases):
        return None
    needed = fewest_runs(case_level(cases))
    together = cases > 1 and smallest_p(repeats, repeats) ** cases <= MARK_LEVEL
    what = "a regression in one case alone" if together else "a regression"
    return (
        f"with {counted(repeats, 'repeat')}, {what} cannot be told from noise, and would make "
        f"the eval inconclusive; that takes --repeat {needed}"
    )


def tally(
    suite: Suite, cells: list[CaseOnArm], results: list[Result], terms: Terms, path: str, out: str
) -> EvalResult:
    summaries = [summarize_cell(suite, cell, results) for cell in cells]
    arms = list(dict.fromkeys(cell.arm_name for cell in cells))
    base = suite.baseline if suite.baseline in arms else arms[0]
    comparisons = [_compare(base, arm, results, terms) for arm in arms if arm != base]
    gaps = []
    if arms == [suite.baseline]:
        gaps.append(
            doubt("unmatched", f"only the baseline {base} ran, and a baseline is never judged")
        )
    elif terms.gates and (len(arms) < 2 or suite.baseline not in (None, base)):
        gaps.append(
            doubt("unmatched", "the limits on regressions need the baseline and another arm")
        )
    doubts = terms.allow.applied_to(gaps)
    return {
        "schemaVersion": SCHEMA_VERSION,
        "status": overall(
            {s["status"] for s in summaries} | {c["status"] for c in comparisons}, doubts
        ),
        "suite": path,
        "out": out,
        "baseline": suite.baseline,
        "cells": summaries,
        "comparisons": comparisons,
        "doubts": doubts,
        "results": results,
    }


def runs_of(results: list[Result], case: str, arm: str) -> list[Result]:
    return [result for result in results if (result["case"], result["arm"]) == (case, arm)]


def summarize_cell(suite: Suite, cell: CaseOnArm, results: list[Result]) -> CellSummary:
    case, arm = cell.case, cell.arm_name
    own = runs_of(results, case.name, arm)
    runs = [result for result in own if not result["lost"]]
    passed = sum(run["passed"] for run in runs)
    rate = suite.min_pass_rate if case.min_pass_rate is None else case.min_pass_rate
    required = None if arm == suite.baseline else rate
    status: Status = "pass" if len(runs) == len(own) else "inconclusive"
    if required and runs and passed / len(runs) < required:
        status = "fail"
    return {
        "case": case.name,
        "arm": arm,
        "runs": len(runs),
        "passed": passed,
        "lost": len(own) - len(runs),
        "observed": {name: sum(run["observed"][name] for run in runs) for name in case.observe},
        "medianTokens": _median([run["withSubagents"]["totalTokens"] for run in runs]),
        "medianMs": _median([_wall_ms(run, case.timeout_ms) for run in runs]),
        "minPassRate": required,
        "status": status,
    }


def _wall_ms(run: Result, timeout_ms: float) -> int | None:
    """A run that hung counts with its time limit. Leaving it out would make its arm look fast."""
    known = run["timing"]["wallMs"]
    return round(timeout_ms) if known is None and run["timedOut"] else known


def _median(values: list[int | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if known else None


def _compare(base: str, new: str, results: list[Result], terms: Terms) -> Comparison:
    cases = [{r["case"] for r in results if r["arm"] == arm} for arm in (base, new)]
    shared = [result for result in results if result["case"] in cases[0] & cases[1]]
    sides = (Side.of(arm, [r for r in shared if r["arm"] == arm]) for arm in (base, new))
    return compare(next(sides), next(sides), terms)
