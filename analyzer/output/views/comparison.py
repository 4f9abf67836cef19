"""Two sets of runs, side by side."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Any

from turnclock.analyzer.metrics.catalog import Figure
from turnclock.analyzer.model.links import key_of, link, linked_key
from turnclock.analyzer.model.report import has_passed
from turnclock.analyzer.output.views.behind import figure_link
from turnclock.analyzer.output.views.check import TITLES
from turnclock.analyzer.output.views.document import Block, Cell, Document, Lead, Note, Notes, Table
from turnclock.analyzer.output.views.listing import Names, dots, linked, run_names, runs_table
from turnclock.analyzer.output.views.outcomes import Outcome, doubt_outcomes, ways_out, with_doubts
from turnclock.analyzer.output.views.parts import SCRIPTED
from turnclock.analyzer.verdicts.compare.shapes import (
    CaseComparison,
    Comparison,
    Mark,
    Row,
    SideSummary,
)
from turnclock.analyzer.verdicts.compare.sides import Side
from turnclock.analyzer.verdicts.shapes import Doubt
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
_WORST_FIRST = ("fail", "inconclusive", "pass")
_SMALLEST_FACTOR_MS = 50
_MOST_CHANGES = 3
_NAME_CHARS = 24
_PLOTTED = ("wall-time", "tokens")


def comparison_outcomes(result: Comparison) -> list[Outcome]:
    outcomes = [
        Outcome(
            v["case"] or "runs",
            v["metric"],
            v["status"],
            with_doubts(f"{v['case']}: {v['message']}" if v["case"] else v["message"], v["doubts"]),
        )
        for v in result["verdicts"]
    ]
    return outcomes + doubt_outcomes("runs", result["doubts"] if result["gated"] else ())


def comparison_view(result: Comparison, sides: Sequence[Side], is_page: bool) -> Document:
    page = sides if is_page else ()
    base, new = side_names(result)
    names = run_names(run for side in page for run in side.sessions)
    verdict, ways = first_lines(result, base, new, page), next_steps([result])
    cases = [*case_blocks(result, base, new, page, names), legend([result])]
    blocks = [*verdict, ways, *cases] if page else [*verdict, *cases, ways]
    return comparison_document(result, blocks, page)


def comparison_document(result: Comparison, blocks: list[Block], page: Sequence[Side]) -> Document:
    title = f"Comparison {TITLES[result['status']]}" if result["gated"] else "Comparison"
    subtitle = f"base: {_side(result['base'])} · new: {_side(result['new'])}"
    runs = [run for side in page for run in side.sessions]
    names, named_sides = run_names(runs), zip(page, side_names(result), strict=False)
    table = runs_table(runs, names, [name for side, name in named_sides for _ in side.sessions])
    return Document(
        title,
        subtitle,
        [*blocks, table],
        wraps=False,
        linked=[session for side in page for session in linked(side.selection, names)],
        status=result["status"] if result["gated"] else None,
    )


def first_lines(result: Comparison, base: str, new: str, page: Sequence[Side]) -> list[Block]:
    """What changed, and the verdicts. On a page they lead to the step diffs and to the breaches."""
    leads = []
    for key, (case, figure) in step_diffs_of(result, page).items():
        text = f"the median runs by {figure.label.lower()}"
        leads.append(Lead(f"{case}: {text}" if case else text, f"s={key}"))
    steps = [Note("", label="Step by step", leads=leads)] if leads else []
    return [
        Notes("", [what_changed(result, base, new)]),
        gate_notes(result, page),
        Notes("", steps),
    ]


def step_diffs_of(result: Comparison, page: Sequence[Side]) -> dict[str, tuple[str | None, Figure]]:
    """By the key of each step diff: its case, and the figure by which its runs are the medians.

    That is the figure of a gate that did not pass, so the diff shows what the verdict is about.
    """
    diffs = {}
    for case in result["cases"] if page and all(side.lists_steps for side in page) else ():
        name = case["case"]
        medians = {
            row["metric"] for row in case["rows"] if not row["isRate"] and row["unit"] != "share"
        }
        failed = (
            v for v in result["verdicts"] if v["status"] != "pass" and v["case"] in (name, None)
        )
        figure = Figure.named(
            next((v["metric"] for v in failed if v["metric"] in medians), "active-time")
        )
        diffs["-".join(key_of(side.median_run(name, figure)) for side in page)] = name, figure
    return diffs


def side_names(result: Comparison) -> tuple[str, str]:
    base, new = (
        PurePath(side["name"]).name.removesuffix(".jsonl")
        for side in (result["base"], result["new"])
    )
    are_telling = base and new and base != new and max(len(base), len(new)) <= _NAME_CHARS
    return (base, new) if are_telling else ("base", "new")


def what_changed(result: Comparison, base: str, new: str) -> Note:
    """One sentence with the largest changes. A fall in the pass rate comes first, sure or not."""
    rows = [(case["case"], row) for case in result["cases"] for row in case["rows"]]
    falls = [(case, row) for case, row in rows if row["unit"] == "share" and (row["diff"] or 0) < 0]
    if falls and all(row["mark"] != "worse" for _, row in falls):
        fall = _change(*min(falls, key=lambda pair: pair[1]["diff"] or 0))
        return Note(f"From {base} to {new}, {fall}, though these runs cannot rule out chance.")
    unsettled = {(v["case"], v["metric"]) for v in result["verdicts"] if v["status"] != "pass"}
    for marks, ending in (
        (("worse", "better"), ""),
        (("tooFewRuns", "noise"), ", but there are too few runs to be sure"),
    ):
        changed = [
            (case, row)
            for case, row in rows
            if row["mark"] in marks
            and (row["mark"] != "noise" or (case, row["metric"]) in unsettled)
        ]
        changed.sort(key=lambda pair: (pair[1]["unit"] != "share", -abs(pair[1]["change"] or 1)))
        largest = list({row["metric"]: (case, row) for case, row in reversed(changed)}.values())
        if parts := [_change(*pair) for pair in changed if pair in largest][:_MOST_CHANGES]:
            listed = " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))
            return Note(f"From {base} to {new}, {listed}{ending}.")
    return Note(
        f"From {base} to {new}, nothing changed by more than noise."
        if rows
        else f"{base} and {new} have nothing to compare."
    )


def _change(case: str | None, row: Row) -> str:
    way = "rose" if (row["diff"] or 0) > 0 else "fell"
    size = (
        f"by {abs(row['change']):,.0%}"
        if row["change"] and not row["isRate"]
        else f"to {_value(row, row['new'])}"
    )
    return f"{row['label'][0].lower()}{row['label'][1:]} {way} {size}" + (
        f" in {case}" if case else ""
    )


def gate_notes(result: Comparison, page: Sequence[Side] = ()) -> Notes:
    """The verdicts with failures first, and then each doubt once."""
    rows = {(case["case"], row["metric"]): row for case in result["cases"] for row in case["rows"]}
    notes = []
    for verdict in sorted(result["verdicts"], key=lambda own: _WORST_FIRST.index(own["status"])):
        case, message = verdict["case"], verdict["message"]
        note = Outcome("", "", verdict["status"], f"{case}: {message}" if case else message).note()
        row = rows.get((case, verdict["metric"]))
        if page and row and verdict["status"] != "pass" and (link := _behind(row, page[1], case)):
            names = run_names(run for side in page for run in side.sessions)
            note.leads = [Lead(f"see it in {names[linked_key(link)]}", link)]
        notes.append(note)
    doubts = [d for v in result["verdicts"] for d in v["doubts"]] + result["doubts"] * result[
        "gated"
    ]
    for doubt in {doubt["message"]: doubt for doubt in doubts}.values():
        accepted = " (accepted)" if doubt["allowed"] else ""
        notes.append(
            Note(doubt["message"] + accepted, "dim" if accepted else "warn", doubt["reason"])
        )
    return Notes("", notes)


def next_steps(results: list[Comparison]) -> Notes:
    unsettled = [result for result in results if result["status"] == "inconclusive"]
    verdicts = [verdict for result in unsettled for verdict in result["verdicts"]]
    doubts: list[tuple[Doubt, str | None]] = [
        (d, v["metric"]) for v in verdicts for d in v["doubts"]
    ]
    doubts += [(doubt, None) for result in unsettled for doubt in result["doubts"]]
    return ways_out(doubts, list(dict.fromkeys(verdict["metric"] for verdict in verdicts)))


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
                metric_row(row, [_behind(row, side, case["case"]) for side in page])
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


def _side(side: SideSummary) -> str:
    lost = f", {side['lostRuns']} lost to the provider" if side["lostRuns"] else ""
    scripted = f", {SCRIPTED}" if side["scripted"] else ""
    return f"{side['name']} ({counted(side['runs'], 'run')}{lost}{scripted})"


def _value(row: Row, value: float | None) -> str:
    if value is None:
        return UNKNOWN
    if row["unit"] == "share":
        return f"{value:.0%}"
    return f"{value:.2f}/run" if row["isRate"] else short(value, row["unit"])


def _behind(row: Row, side: Side, case: str | None) -> str | None:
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
    sides = [_value(row, row["base"]), _value(row, row["new"])]
    if row["unit"] == "share":
        sides = [f"{sum(v):.0f}/{len(v)}" for v in (row["baseValues"], row["newValues"])]
    difference = UNKNOWN if diff is None else ("+" if diff > 0 else "-") + _value(row, abs(diff))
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
