"""The table of a comparison: each figure on both sides, and what explains the differences."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from turnclock.analyzer.metrics.catalog import Figure
from turnclock.analyzer.model.links import link
from turnclock.analyzer.model.report import has_passed
from turnclock.analyzer.output.views.behind import figure_link
from turnclock.analyzer.output.views.document import Block, Cell, Note, Notes, Table
from turnclock.analyzer.output.views.listing import Names, dots
from turnclock.analyzer.verdicts.compare.shapes import (
    CaseComparison,
    Comparison,
    Mark,
    Row,
)
from turnclock.analyzer.verdicts.compare.sides import Side
from turnclock.analyzer.wording.units import UNKNOWN, counted, short, signed

_MARKS: dict[Mark, str] = {
    "better": "🟢",
    "worse": "🔴",
    "same": "⚪",
    "noise": "⚪ noise",
    "tooFewRuns": "⚪ too few runs",
    "withheld": "⚪ withheld",
    "unknown": "",
}
_LEGEND = "🟢 better · 🔴 worse · ⚪ no change. Figures are medians; rates are means per run."
_REMARKS: dict[Mark, str] = {
    "noise": "noise: the runs overlap too much for the rank test to tell the sides apart.",
    "tooFewRuns": "too few runs: this cannot be told from noise. It takes 4 runs a side.",
    "withheld": "withheld: the pass rate fell (failing early is cheap), or the new logs hide more.",
}
_CAUSES = {
    "phase": "By phase",
    "toolTime": "By tool time",
    "commandTime": "By command",
    "toolOutput": "By tool output",
}
_FACTORS = {
    "requestsMs": ("more requests", "fewer requests"),
    "replyLengthMs": ("longer replies", "shorter replies"),
    "waitMs": ("a longer wait", "a shorter wait"),
    "paceMs": ("a slower pace", "a faster pace"),
    "failedMs": ("failed attempts", "failed attempts"),
    "otherMs": ("stalls", "stalls"),
}
_SMALLEST_FACTOR_MS = 50
_PLOTTED = ("wall-time", "tokens")


def case_blocks(
    result: Comparison, base: str, new: str, page: Sequence[Side], names: Names
) -> list[Block]:
    blocks: list[Block] = []
    for case in result["cases"]:
        runs = f"{base}: {counted(case['baseRuns'], 'run')}, {new}: {case['newRuns']}"
        title = f"{case['case']} ({runs})" if case["case"] else runs
        sides = [side.by_case()[case["case"]] for side in page]
        table = Table(
            title,
            ["Metric", base, new, "Diff", "Change", ""],
            [
                metric_row(row, [link_behind(row, side, case["case"]) for side in page])
                for row in case["rows"]
            ],
        )
        notes = list(explanations(case, {"base": base, "new": new}))
        if medians := case.get("medianRuns"):
            command = f"turnclock compare {shlex.join(medians)}"
            notes.append(Note(command, label="Median runs, by step"))
        blocks += [table, Notes("", notes)]
        for row in case["rows"]:
            if row["metric"] in _PLOTTED:
                series = zip((base, new), sides, strict=False)
                blocks += dots(row["label"], row["metric"], series, names)
    if not result["gated"]:
        blocks.append(Notes("", [Note(doubt["message"], "warn") for doubt in result["doubts"]]))
    return blocks


def legend(results: list[Comparison]) -> Notes:
    rows = [row for result in results for case in result["cases"] for row in case["rows"]]
    lines = [
        _LEGEND,
        *(text for mark, text in _REMARKS.items() if any(r["mark"] == mark for r in rows)),
    ]
    if any(row["isUpperBound"] and row["diff"] is not None for row in rows):
        lines.append("≤: the time is at most this, since the logs do not time every span exactly.")
    if any(_is_minimum(row) and row["diff"] is not None for row in rows):
        lines.append("*: these logs leave some of it out, so each figure is a minimum.")
    if any(row["runsWithout"] and row["diff"] is not None for row in rows):
        lines.append("†: only some of the runs show this figure.")
    return Notes("", [Note(line, "dim") for line in lines if rows])


def _is_minimum(row: Row) -> bool:
    return row["underBlindSpot"] and not row["isUpperBound"]


def value_text(row: Row, value: float | None) -> str:
    if value is None:
        return UNKNOWN
    if row["unit"] == "share":
        return f"{value:.0%}"
    return f"{value:.2f}/run" if row["isRate"] else short(value, row["unit"])


def link_behind(row: Row, side: Side, case: str | None) -> str | None:
    """A median leads into its own run, and failures into the run that had most of them."""
    runs = side.by_case()[case]
    if row["unit"] == "share":
        return next((link(run) for run in runs if not has_passed(run)), None)
    figure = Figure.named(row["metric"])
    run = side.median_run(case, figure)
    run = max(runs, key=lambda own: figure.read(own) or 0) if row["isRate"] else run
    return figure_link(run, figure) if figure.read(run) else None


def metric_row(row: Row, behind: Sequence[str | None] = ()) -> list[str | Cell]:
    """`behind` has the links of the two sides' figures."""
    diff, change = row["diff"], row["change"]
    sides = [value_text(row, row["base"]), value_text(row, row["new"])]
    if row["unit"] == "share":
        sides = [f"{sum(v):.0f}/{len(v)}" for v in (row["baseValues"], row["newValues"])]
    difference = (
        UNKNOWN if diff is None else ("+" if diff > 0 else "-") + value_text(row, abs(diff))
    )
    links = behind or (None, None)
    if row["isUpperBound"]:
        sides = [side if side == UNKNOWN else f"≤{side}" for side in sides]
    flags = "*" * _is_minimum(row) + "†" * bool(row["runsWithout"])
    return [
        row["label"] + ("" if diff is None else flags),
        Cell(sides[0], row["base"], links[0]),
        Cell(sides[1], row["new"], links[1]),
        Cell("0" if diff == 0 else difference, diff),
        Cell(UNKNOWN if change is None else f"{change:+.1%}" if change else "0%", change),
        # A browser may lack the font for the signs.
        _MARKS[row["mark"]]
        + (f" {row['mark']}" if behind and row["mark"] in ("better", "worse") else ""),
    ]


def _factor(ms: int, more: str, less: str) -> str:
    return f"{signed(ms, 'ms')} from {more if ms > 0 else less}"


def explanations(case: CaseComparison, names: dict[str, str]) -> Iterator[Note]:
    for kind, label in _CAUSES.items():
        parts = [
            f"{c['name']} {signed(c['diff'], c['unit'])}"
            for c in case["causes"]
            if c["kind"] == kind
        ]
        if parts:
            yield Note(", ".join(parts) + (" chars" if kind == "toolOutput" else ""), label=label)
    model: Any = case.get("modelTime")
    if model and (
        parts := [
            _factor(model[key], *words)
            for key, words in _FACTORS.items()
            if abs(model[key]) >= _SMALLEST_FACTOR_MS
        ]
    ):
        yield Note(", ".join(parts), label="Model time, per run")
    for odd in case["outliers"]:
        size, with_it, without = (
            short(value, odd["unit"])
            for value in (odd["value"], odd["medianWith"], odd["medianWithout"])
        )
        what = f"{size} tokens" if odd["unit"] == "tokens" else size
        medians = f"median {with_it} with outliers, {without} without"
        yield Note(
            f"{odd['path']}, {what}: {odd['cause']}; {medians}",
            "warn",
            f"Outlier in {names[odd['side']]}",
        )
