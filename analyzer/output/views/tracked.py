"""A change against the tracked runs of its default branch, short enough for a comment."""

from math import inf

from turnclock.analyzer.metrics.commits import Runs, by_case, typical
from turnclock.analyzer.output.views.check import TITLES
from turnclock.analyzer.output.views.commits import short_commit
from turnclock.analyzer.output.views.comparison import (
    gate_notes,
    next_steps,
    what_changed,
)
from turnclock.analyzer.output.views.comparison_table import explanations, legend, metric_row
from turnclock.analyzer.output.views.document import Block, Document, Note, Notes, Table
from turnclock.analyzer.output.views.parts import sparkline
from turnclock.analyzer.verdicts.compare.shapes import CaseComparison, Comparison, Row
from turnclock.analyzer.wording.units import counted

_NEW = "this change"
_SMALLEST_CHANGE, _NOTABLE_CHANGE = 0.05, 0.1
_TREND_REPORTS = 20


def no_baseline_view(title: str, branch: str) -> Document:
    why = f"Nothing was compared. The next job on the default branch saves its runs on {branch}."
    return Document(f"{title}: no baseline yet", why)


def failure_view(title: str, commit: str) -> Document:
    """The cause may name paths, so it is not posted."""
    why = f"The runs of {short_commit(commit)} could not be compared. The job's log says why."
    return Document(f"{title}: no verdict", why)


def tracked_view(
    title: str, result: Comparison, earlier: list[Runs], commit: str | None
) -> Document:
    base = result["base"]["name"]
    unsettled = [verdict for verdict in result["verdicts"] if verdict["status"] != "pass"]
    judged = {(verdict["case"], verdict["metric"]) for verdict in unsettled}
    cases: list[CaseComparison] = [
        {**case, "rows": rows}
        for case in result["cases"]
        if (rows := [r for r in case["rows"] if (case["case"], r["metric"]) in judged or _moved(r)])
    ]
    changed: Comparison = {**result, "cases": cases, "verdicts": unsettled}
    doubts = [] if result["gated"] else [Note(own["message"], "warn") for own in result["doubts"]]
    blocks: list[Block] = [gate_notes(changed), Notes("", doubts)]
    for case in cases:
        cells = [[*metric_row(row), _trend(row, case["case"], earlier)] for row in case["rows"]]
        columns = ["Metric", base, _NEW, "Diff", "Change", "", "Trend"]
        causes = explanations({**case, "outliers": []}, {})
        blocks += [Table(case["case"] or "", columns, cells), Notes("", list(causes))]
    newest = short_commit(earlier[-1][0]["session"].get("commit"))
    about = (
        f"{counted(result['new']['runs'], 'run')} of {short_commit(commit)} against the latest "
        f"{result['base']['runs']:,} of {base}, up to {newest}."
    )
    if cases and (steady := len(result["cases"]) - len(cases)):
        about += f" Nothing changed in {counted(steady, 'other case')}."
    trend = " A trend has the last jobs on that branch, and then this change." if cases else ""
    blocks += [next_steps([result]), Notes("", [Note(about + trend), *legend([changed]).items])]
    if cases or not result["cases"]:
        answer = what_changed(changed, base, _NEW).text
    else:
        answer = f"Nothing changed by {_SMALLEST_CHANGE:.0%} or more, beyond noise."
    verdict = f"the comparison {TITLES[result['status']]}" if result["gated"] else "compared"
    return Document(f"{title}: {verdict}", answer, blocks, wraps=False)


def _moved(row: Row) -> bool:
    """With too few runs for a test, a row counts if it is well outside all the earlier runs."""
    size = inf if row["change"] is None else abs(row["change"])
    if row["mark"] != "tooFewRuns":
        return row["mark"] in ("better", "worse", "withheld") and size >= _SMALLEST_CHANGE
    is_outside = not min(row["baseValues"]) <= (row["new"] or 0) <= max(row["baseValues"])
    return is_outside and size >= _NOTABLE_CHANGE


def _trend(row: Row, case: str | None, earlier: list[Runs]) -> str:
    latest = [by_case(runs, with_arms=False)[case] for runs in earlier][-_TREND_REPORTS:]
    values = [value for runs in latest if (value := typical(row["metric"], runs)) is not None]
    if row["new"] is None or not values:
        return ""
    line = sparkline([*values, row["new"]], min(*values, row["new"]) * (1 - _NOTABLE_CHANGE))
    return f"{line[:-1]} {line[-1]}"
