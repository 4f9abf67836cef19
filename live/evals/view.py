"""An eval's outcome, as text and as a page."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

from msgspec.structs import replace

from turnclock.analyzer.model.links import key_of, link
from turnclock.analyzer.output.views.check import TITLES
from turnclock.analyzer.output.views.comparison import (
    comparison_outcomes,
    first_lines,
    next_steps,
)
from turnclock.analyzer.output.views.comparison_table import case_blocks, legend
from turnclock.analyzer.output.views.document import Block, Cell, Document, Lead, Note, Notes, Table
from turnclock.analyzer.output.views.listing import Names, dots, runs_table
from turnclock.analyzer.output.views.outcomes import Outcome, doubt_outcomes
from turnclock.analyzer.output.views.parts import SCRIPTED, cell, first
from turnclock.analyzer.output.views.step_diff import linked_step_diffs
from turnclock.analyzer.verdicts.compare import Terms
from turnclock.analyzer.verdicts.compare.shapes import Comparison
from turnclock.analyzer.verdicts.compare.sides import Side
from turnclock.analyzer.wording.failures import cause_of
from turnclock.analyzer.wording.units import counted
from turnclock.live.evals.run_pages import leads_of, linked_run, name_of
from turnclock.live.evals.shapes import CellSummary, EvalResult
from turnclock.live.evals.tally import runs_of
from turnclock.live.runs.rerun import departure_text
from turnclock.live.runs.result import with_arguments
from turnclock.live.runs.shapes import HELD, CheckOutcome, Result

_DETAIL_CHARS = 300
_WORTH_A_LIMIT = 0.5
"""A rise of this share is pointed out, even where the suite sets no limit on it."""


def eval_view(result: EvalResult, terms: Terms, is_page: bool) -> Document:
    runs, most = result["results"], None if is_page else 10
    scripted = any(run["session"]["origin"] == "scripted" for run in runs)
    about = (
        counted(len(runs), "run"),
        result["baseline"] and f"baseline {result['baseline']} is not gated",
        scripted and SCRIPTED,
    )
    subtitle = " · ".join(part for part in about if part)
    document = Document(f"Eval {TITLES[result['status']]}", subtitle, wraps=False)
    if is_page:
        short = list(_cell_verdicts(result))
    else:
        short = [outcome.note() for outcome in _cell_outcomes(result) if outcome.status == "fail"]
    short += [outcome.note() for outcome in doubt_outcomes("", result.get("doubts", ()))]
    wrong = _grouped([run for run in runs if not run["lost"]])
    errors = _grouped([run for run in runs if run["lost"]])
    verdicts = Notes("", short + _remarks(result))
    reasons: list[Block] = [
        Notes("Wrong outcomes", first(wrong, most, "reason")),
        Notes(
            f"Errors (not counted {'below' if is_page else 'above'})", first(errors, most, "reason")
        ),
    ]
    details = Notes("Details", first(list(_details(runs)), most, "detail"), private=True)
    table, names = results_table(result["cells"]), {key_of(run): name_of(run) for run in runs}
    if not is_page:
        blocks = (own for pair in _comparisons(result, names, False) for own in chain(*pair))
        ending = legend(result["comparisons"]), next_steps(result["comparisons"])
        document.blocks = [table, verdicts, *reasons, details, *blocks, *ending]
        return document
    table.links = [_worst_run(row, runs) for row in result["cells"]]
    compared = list(_comparisons(result, names, True))
    document.blocks = [
        verdicts,
        *(block for verdict, _ in compared for block in verdict),
        next_steps(result["comparisons"]),
        *reasons,
        table,
        runs_table([*runs], names),
        details,
        *(block for _, cases in compared for block in cases),
        *([legend(result["comparisons"])] if compared else _dots(result, names)),
    ]
    document.status, document.linked = result["status"], list(map(linked_run, runs))
    for comparison in result["comparisons"]:
        document.linked += linked_step_diffs(comparison, _sides(comparison, runs), terms)
    return document


def _sides(comparison: Comparison, runs: list[Result]) -> list[Side]:
    arms = comparison["base"]["name"], comparison["new"]["name"]
    return [Side.of(arm, [with_arguments(r) for r in runs if r["arm"] == arm]) for arm in arms]


def _comparisons(
    result: EvalResult, names: Names, is_page: bool
) -> Iterator[tuple[list[Block], list[Block]]]:
    """For each arm against the baseline, its verdict and then its tables."""
    for comparison in result["comparisons"]:
        base, new = comparison["base"]["name"], comparison["new"]["name"]
        sides = _sides(comparison, result["results"]) if is_page else []
        yield (
            first_lines(comparison, base, new, sides),
            case_blocks(comparison, base, new, sides, names),
        )


def _cell_verdicts(result: EvalResult) -> Iterator[Note]:
    """Each case that did not pass, or one line if the whole eval did."""
    cells, runs = result["cells"], result["results"]
    for row in sorted(cells, key=lambda row: row["status"] != "fail"):
        if row["status"] != "pass":
            note = Outcome("", "", row["status"], _tally(row)).note()
            worst = _worst_run(row, runs)
            yield replace(note, leads=[Lead("open a run that failed", worst)] if worst else [])
    gated = [row for row in cells if row["minPassRate"] is not None]
    if gated and result["status"] == "pass":
        passed, judged = (sum(row[key] for row in gated) for key in ("passed", "runs"))
        message = (
            f"Every case met its pass rate, with {passed:,} of {counted(judged, 'run')} correct"
        )
        yield Outcome("", "", "pass", message).note()


def _worst_run(row: CellSummary, runs: list[Result]) -> str | None:
    """A wrong run comes before a lost one, and a slow one before a fast one."""

    def badness(run: Result) -> tuple[bool, bool, int]:
        return not run["passed"], not run["lost"], run["timing"]["wallMs"] or 0

    worst = max(runs_of(runs, row["case"], row["arm"]), key=badness, default=None)
    return worst and link(worst)


def _remarks(result: EvalResult) -> list[Note]:
    """What passed, but may not be what the suite's author meant."""
    runs = result["results"]
    held = [(r["case"], c["name"], c["reason"]) for r in runs for c in r["checks"] if c["passed"]]
    texts = [f"{case}: {name} {why}" for case, name, why in dict.fromkeys(held) if why != HELD]
    left = {(r["case"], r["arm"]): gone for r in runs if (gone := r.get("leftRecording"))}
    texts += [f"{case} on {arm}: {departure_text(gone)}" for (case, arm), gone in left.items()]
    notes = [Note(text, "warn") for text in texts]
    ungated = (case for c in result["comparisons"] if not c["gated"] for case in c["cases"])
    rows = (row for case in ungated for row in case["rows"] if row["unit"] != "share")
    worse = (row for row in rows if row["mark"] in ("worse", "tooFewRuns"))
    worst = max(worse, key=lambda row: row["change"] or 0, default=None)
    if worst and (worst["change"] or 0) >= _WORTH_A_LIMIT:
        rose = f"{worst['metric']} rose by up to {worst['change']:,.0%}, which no limit judges"
        notes.append(Note(rose, "warn", advice=f"To gate it, add --fail-on {worst['metric']}=+10%"))
    return notes


def eval_outcomes(result: EvalResult) -> list[Outcome]:
    gates = [
        replace(
            outcome,
            group=f"{c['new']['name']} against {c['base']['name']}",
            name=f"{outcome.group} {outcome.name}",
        )
        for c in result["comparisons"]
        for outcome in comparison_outcomes(c)
    ]
    return _cell_outcomes(result) + gates + doubt_outcomes("eval", result.get("doubts", ()))


def _cell_outcomes(result: EvalResult) -> list[Outcome]:
    def outcome(row: CellSummary) -> Outcome:
        own = runs_of(result["results"], row["case"], row["arm"])
        why = "".join(f"; {note.text}" for note in _grouped(own)[:5])
        ms = None if row["medianMs"] is None else round(row["medianMs"])
        return Outcome(
            row["arm"], row["case"], row["status"], _tally(row) + why, result["suite"], None, ms
        )

    return [outcome(row) for row in result["cells"]]


def _tally(row: CellSummary) -> str:
    message = f"{row['case']} on {row['arm']}: {row['passed']} of {row['runs']} correct"
    if row["minPassRate"] is not None:
        message += f", and {row['minPassRate']:.0%} must be"
    return message + (f"; {counted(row['lost'], 'run')} lost to an error" if row["lost"] else "")


def results_table(cells: list[CellSummary]) -> Table:
    observed = list({name: None for row in cells for name in row["observed"]})
    errors = ["Errors"] if any(row["lost"] for row in cells) else []

    def share(count: int | None, runs: int) -> Cell:
        return Cell("", None) if count is None else Cell(f"{count}/{runs}", count / (runs or 1))

    return Table(
        "Results",
        ["Case", "Arm", "Correct outcome", *errors, *observed, "Median tokens", "Median time"],
        [
            [
                row["case"],
                row["arm"],
                share(row["passed"], row["runs"]),
                *(cell(row["lost"]) for _ in errors),
                *(share(row["observed"].get(name), row["runs"]) for name in observed),
                cell(row["medianTokens"], "tokens"),
                cell(row["medianMs"], "ms"),
            ]
            for row in cells
        ],
    )


def _reasons(run: Result) -> Iterator[tuple[str, CheckOutcome | None]]:
    """A provider's own words may quote the conversation, so they are put in ours."""
    if error := run["error"]:
        failed = [row for row in run["requests"][-1:] if row["errorMessage"] == error]
        yield f"the last request {cause_of(failed[0])}" if failed else error, None
    if not run["lost"]:
        yield from ((f"{c['name']}: {c['reason']}", c) for c in run["checks"] if not c["passed"])


def _grouped(runs: list[Result]) -> list[Note]:
    alike: dict[tuple[str, str], list[list[Lead]]] = defaultdict(list)
    for run in runs:
        for reason, check in _reasons(run):
            leads = [Lead(name_of(run), link(run)), *leads_of(run, check)]
            alike[f"{run['case']}/{run['arm']}", reason].append(leads)
    return [
        Note(f"{reason} ({counted(len(own), 'run')})", "bad", cell, leads=own[0])
        for (cell, reason), own in alike.items()
    ]


def _details(runs: list[Result]) -> Iterator[Note]:
    seen = set()
    for run in runs:
        details = [] if run["lost"] else [(c["name"], c.get("detail")) for c in run["checks"]]
        details.append(
            ("error", run.get("errorDetail") or (run["error"] if run["requests"] else None))
        )
        for name, detail in details:
            if detail and (key := (run["case"], run["arm"], name)) not in seen:
                seen.add(key)
                end = "…" * (len(detail) > _DETAIL_CHARS) + detail[-_DETAIL_CHARS:]
                yield Note(f"{name}: {end}", "dim", name_of(run))


def _dots(result: EvalResult, names: Names) -> list[Block]:
    counted_runs = [run for run in result["results"] if not run["lost"]]
    series = [
        (row["case"], [r for r in counted_runs if r["case"] == row["case"]])
        for row in result["cells"]
    ]
    return [
        *dots("Wall time", "wall-time", series, names),
        *dots("Tokens", "tokens", series, names),
    ]
