"""An eval's table, while it runs and when it is done."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator

from msgspec.structs import replace
from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from turnclock.analyzer.model.links import link
from turnclock.analyzer.output.render.plain import plain
from turnclock.analyzer.output.render.text import grid
from turnclock.analyzer.output.views.check import TITLES
from turnclock.analyzer.output.views.comparison import (
    case_blocks,
    comparison_outcomes,
    gate_notes,
    legend,
    next_steps,
    what_changed,
)
from turnclock.analyzer.output.views.document import Block, Cell, Document, Note, Notes, Table
from turnclock.analyzer.output.views.outcomes import Outcome, doubt_outcomes
from turnclock.analyzer.output.views.parts import SCRIPTED, cell, dots, first
from turnclock.analyzer.verdicts.compare.sides import Side
from turnclock.analyzer.wording.failures import cause_of
from turnclock.analyzer.wording.units import counted, duration
from turnclock.live.evals import plan
from turnclock.live.evals.run_pages import linked_run, name_of, run_listing
from turnclock.live.evals.shapes import CellSummary, EvalResult
from turnclock.live.evals.suite import Suite
from turnclock.live.evals.tally import runs_of, summarize_cell
from turnclock.live.runs.redact import redacted
from turnclock.live.runs.rerun import departure_text
from turnclock.live.runs.shapes import HELD, Result

_WORTH_A_LIMIT = 0.5
"""A rise of this share is pointed out, even where the suite sets no limit on it."""


def eval_view(result: EvalResult, everything: bool) -> Document:
    runs, most = result["results"], None if everything else 10
    scripted = any(run["session"]["origin"] == "scripted" for run in runs)
    about = (
        counted(len(runs), "run"),
        result["baseline"] and f"baseline {result['baseline']} is not gated",
        scripted and SCRIPTED,
    )
    short = [outcome.note() for outcome in _cell_outcomes(result) if outcome.status == "fail"]
    short += [outcome.note() for outcome in doubt_outcomes("", result.get("doubts", ()))]
    short += _remarks(result)
    wrong = _grouped([run for run in runs if not run["lost"]])
    errors = _grouped([run for run in runs if run["lost"]])
    blocks: list[Block] = [
        replace(_table(result["cells"]), links=[_worst_run(row, runs) for row in result["cells"]]),
        Notes("", short),
        Notes("Wrong outcomes", first(wrong, most, "reason")),
        Notes("Errors (not counted above)", first(errors, most, "reason")),
        Notes("Details", first(list(_details(runs)), most, "detail"), private=True),
    ]
    blocks += [run_listing(runs)] if everything else []
    for comparison in result["comparisons"]:
        base, new = comparison["base"]["name"], comparison["new"]["name"]
        sides = [
            Side.of(arm, [r for r in runs if r["arm"] == arm]) for arm in (base, new) if everything
        ]
        blocks += [Notes("", [what_changed(comparison, base, new)]), gate_notes(comparison)]
        blocks += case_blocks(comparison, base, new, sides)
    if result["comparisons"]:
        blocks += [legend(result["comparisons"]), next_steps(result["comparisons"])]
    else:
        blocks += _dots(result)
    subtitle = " · ".join(part for part in about if part)
    return Document(
        f"Eval {TITLES[result['status']]}",
        subtitle,
        blocks,
        wraps=False,
        sessions=[*map(linked_run, runs)],
    )


def _worst_run(row: CellSummary, runs: list[Result]) -> str | None:
    own = runs_of(runs, row["case"], row["arm"])
    worst = max(
        own, key=lambda run: (not run["passed"], run["timing"]["wallMs"] or 0), default=None
    )
    return worst and link(worst, pick="turn" if worst["passed"] else "toolError")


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
        message = f"{row['case']} on {row['arm']}: {row['passed']} of {row['runs']} correct"
        if row["minPassRate"] is not None:
            message += f", and {row['minPassRate']:.0%} must be"
        lost = f"; {counted(row['lost'], 'run')} lost to an error" if row["lost"] else ""
        own = runs_of(result["results"], row["case"], row["arm"])
        why = "".join(f"; {note.text}" for note in _grouped(own)[:5])
        ms = None if row["medianMs"] is None else round(row["medianMs"])
        return Outcome(
            row["arm"], row["case"], row["status"], message + lost + why, result["suite"], None, ms
        )

    return [outcome(row) for row in result["cells"]]


def _table(cells: list[CellSummary]) -> Table:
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


def _reasons(run: Result) -> Iterator[str]:
    """A provider's own words may quote the conversation, so they are put in ours."""
    if error := run["error"]:
        failed = [row for row in run["requests"][-1:] if row["errorMessage"] == error]
        yield f"the last request {cause_of(failed[0])}" if failed else error
    if not run["lost"]:
        yield from (f"{c['name']}: {c['reason']}" for c in run["checks"] if not c["passed"])


def _grouped(runs: list[Result]) -> list[Note]:
    alike: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for run in runs:
        for reason in _reasons(run):
            alike[f"{run['case']}/{run['arm']}", reason].append(run)
    return [
        Note(
            f"{reason} ({counted(len(own), 'run')})",
            "bad",
            cell,
            link=link(own[0], pick="toolError"),
        )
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
                yield Note(f"{name}: {detail[-300:]}", "dim", name_of(run))


def _dots(result: EvalResult) -> list[Block]:
    counted_runs = [run for run in result["results"] if not run["lost"]]
    series = [
        (row["case"], [r for r in counted_runs if r["case"] == row["case"]])
        for row in result["cells"]
    ]
    return [*dots("Wall time", "wall-time", series), *dots("Tokens", "tokens", series)]


class EvalProgress:
    """Collects results. Shows a live table on a terminal, and a line per run anywhere else."""

    def __init__(
        self,
        suite: Suite,
        cells: list[plan.CaseOnArm],
        total: int,
        keep: bool,
        redact: bool,
        say: Callable[[str], None],
    ) -> None:
        self.suite, self.cells, self.total, self.keep, self.say = suite, cells, total, keep, say
        self.redact = redact
        self.results: list[Result] = []
        self.running: list[str] = []
        self.shown: set[str] = set()
        self.live = Live(console=Console(stderr=True), transient=True, auto_refresh=False)

    def close(self) -> None:
        self.live.stop()

    def started(self, run: plan.Run) -> None:
        self.running.append(run.name)
        self._draw()

    def ended(self, run: plan.Run, result: Result) -> None:
        self.running.remove(run.name)
        self.results.append(result)
        kept = f", kept in {result['workspace']}" if self.keep else ""
        (result,) = redacted([result]) if self.redact else [result]
        verdict = "error" if result["lost"] else "correct" if result["passed"] else "wrong"
        if self.keep or not sys.stderr.isatty():
            took = duration(result["timing"]["wallMs"])
            self._line(f"[{len(self.results)}/{self.total}] {run.name}: {verdict}, {took}{kept}")
        if result["lost"] and (detail := result.get("errorDetail")) and detail not in self.shown:
            self.shown.add(detail)
            for line in detail.splitlines():
                self._line(f"  {line}")
        if teardown := result.get("teardown"):
            self._line(
                f"warning: {run.name}: teardown {teardown['reason']}: " + teardown.get("detail", "")
            )
        self._draw()

    def _line(self, text: str) -> None:
        if self.live.is_started:
            self.live.console.print(Text(plain(text)), soft_wrap=True)
        else:
            self.say(text)

    def _draw(self) -> None:
        if sys.stderr.isatty():
            rows = [summarize_cell(self.suite, cell, self.results) for cell in self.cells]
            status = f"{len(self.results)} of {self.total} done · running {', '.join(self.running)}"
            self.live.start()
            self.live.update(
                Group(*grid(_table(rows), self.live.console.width), Text(plain(status), "dim")),
                refresh=True,
            )
