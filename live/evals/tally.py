"""From results to the table of an eval, and its verdict."""

from statistics import median

from turnclock.analyzer.model.report import SCHEMA_VERSION
from turnclock.analyzer.verdicts.budgets import overall
from turnclock.analyzer.verdicts.compare import Terms, compare
from turnclock.analyzer.verdicts.compare.shapes import Comparison
from turnclock.analyzer.verdicts.compare.sides import Side
from turnclock.analyzer.verdicts.shapes import Status
from turnclock.live.evals.plan import CaseOnArm
from turnclock.live.evals.shapes import CellSummary, EvalResult
from turnclock.live.evals.suite import Suite
from turnclock.live.runs.shapes import Result


def tally(
    suite: Suite, cells: list[CaseOnArm], results: list[Result], path: str, out: str
) -> EvalResult:
    summaries = [summarize_cell(suite, cell, results) for cell in cells]
    arms = list(dict.fromkeys(cell.arm_name for cell in cells))
    base = suite.baseline if suite.baseline in arms else arms[0]
    return {
        "schemaVersion": SCHEMA_VERSION,
        "status": overall({summary["status"] for summary in summaries}),
        "suite": path,
        "out": out,
        "baseline": suite.baseline,
        "cells": summaries,
        "comparisons": [_compare(base, arm, results) for arm in arms if arm != base],
        "results": results,
    }


def summarize_cell(suite: Suite, cell: CaseOnArm, results: list[Result]) -> CellSummary:
    case, arm = cell.case, cell.arm_name
    own = [result for result in results if (result["case"], result["arm"]) == (case.name, arm)]
    runs = [result for result in own if not result["lost"]]
    passed = sum(run["passed"] for run in runs)
    required: float | None = (
        suite.min_pass_rate if case.min_pass_rate is None else case.min_pass_rate
    )
    required = None if arm == suite.baseline else required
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


def _compare(base: str, new: str, results: list[Result]) -> Comparison:
    cases = [{r["case"] for r in results if r["arm"] == arm} for arm in (base, new)]
    shared = [result for result in results if result["case"] in cases[0] & cases[1]]
    sides = (Side(arm, [r for r in shared if r["arm"] == arm]) for arm in (base, new))
    return compare(next(sides), next(sides), Terms())
