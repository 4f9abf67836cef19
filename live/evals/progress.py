"""An eval's progress, while it runs."""

import sys
from collections.abc import Callable

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from turnclock.analyzer.output.render.plain import plain
from turnclock.analyzer.output.render.text import grid
from turnclock.analyzer.wording.units import duration
from turnclock.live.evals import plan
from turnclock.live.evals.suite import Suite
from turnclock.live.evals.tally import summarize_cell
from turnclock.live.evals.view import results_table
from turnclock.live.runs.redact import redacted
from turnclock.live.runs.shapes import Result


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
                Group(
                    *grid(results_table(rows), self.live.console.width), Text(plain(status), "dim")
                ),
                refresh=True,
            )
