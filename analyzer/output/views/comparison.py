"""Two sets of runs, side by side."""

from collections.abc import Sequence
from pathlib import PurePath

from turnclock.analyzer.metrics.catalog import Figure
from turnclock.analyzer.model.links import key_of, linked_key
from turnclock.analyzer.output.views.check import TITLES
from turnclock.analyzer.output.views.comparison_table import (
    case_blocks,
    legend,
    link_behind,
    value_text,
)
from turnclock.analyzer.output.views.document import Block, Document, Lead, Note, Notes
from turnclock.analyzer.output.views.listing import linked, run_names, runs_table
from turnclock.analyzer.output.views.outcomes import Outcome, doubt_outcomes, ways_out, with_doubts
from turnclock.analyzer.output.views.parts import SCRIPTED
from turnclock.analyzer.verdicts.compare.shapes import (
    Comparison,
    Row,
    SideSummary,
)
from turnclock.analyzer.verdicts.compare.sides import Side
from turnclock.analyzer.verdicts.shapes import Doubt
from turnclock.analyzer.wording.units import counted

_WORST_FIRST = ("fail", "inconclusive", "pass")
_MOST_CHANGES = 3
_NAME_CHARS = 24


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
        else f"to {value_text(row, row['new'])}"
    )
    return f"{row['label'][0].lower()}{row['label'][1:]} {way} {size}" + (
        f" in {case}" if case else ""
    )


def gate_notes(result: Comparison, page: Sequence[Side] = ()) -> Notes:
    """The verdicts with failures first, and then each doubt once."""
    rows = {(case["case"], row["metric"]): row for case in result["cases"] for row in case["rows"]}
    names, notes = run_names(run for side in page for run in side.sessions), []
    for verdict in sorted(result["verdicts"], key=lambda own: _WORST_FIRST.index(own["status"])):
        case, message = verdict["case"], verdict["message"]
        note = Outcome("", "", verdict["status"], f"{case}: {message}" if case else message).note()
        row = rows.get((case, verdict["metric"]))
        if (
            page
            and row
            and verdict["status"] != "pass"
            and (link := link_behind(row, page[1], case))
        ):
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


def _side(side: SideSummary) -> str:
    lost = f", {side['lostRuns']} lost to the provider" if side["lostRuns"] else ""
    scripted = f", {SCRIPTED}" if side["scripted"] else ""
    return f"{side['name']} ({counted(side['runs'], 'run')}{lost}{scripted})"
