"""Working through an eval's runs."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.pipeline.price_list import Prices
from turnclock.live.agent.anthropic_client import AnthropicClient
from turnclock.live.agent.settings import AgentSettings
from turnclock.live.agent.tools.mcp_servers import left_out
from turnclock.live.evals.one_run import OneRun
from turnclock.live.evals.plan import Run
from turnclock.live.evals.store import Store
from turnclock.live.runs.rerun import refuse_masked_calls
from turnclock.live.runs.shapes import Result


class Progress(Protocol):
    def started(self, run: Run) -> None: ...

    def ended(self, run: Run, result: Result) -> None: ...


@dataclass(slots=True, frozen=True)
class Runner:
    store: Store
    prices: Prices
    progress: Progress
    jobs: int
    keep: bool

    async def run(self, runs: list[Run]) -> None:
        """A task group would pass on only the first Ctrl-C, and the second must end teardown."""
        waiting = iter(runs)
        workers = [asyncio.create_task(self._work_through(waiting)) for _ in runs[: self.jobs]]
        while busy := [worker for worker in workers if not worker.done()]:
            with suppress(asyncio.CancelledError):
                await asyncio.wait(busy, return_when=asyncio.FIRST_EXCEPTION)
            for worker in busy:
                worker.cancel()
        for worker in sorted(workers, key=asyncio.Task.cancelled):
            worker.result()

    async def _work_through(self, waiting: Iterator[Run]) -> None:
        for run in waiting:
            self.progress.started(run)
            one = OneRun(run, self.store.begin(run), self.prices, self.keep)
            try:
                await one.perform()
            finally:
                if result := one.result():
                    self.store.save(run, result)
                    self.progress.ended(run, result)
                else:
                    self.store.discard(run)  # Half a run would count as a whole one in `compare`.


def refuse_unsafe(runs: list[Run], jobs: int, out: Path) -> None:
    cells = list({run.key[:2]: run.cell for run in runs}.values())
    uses = Counter(run.cell.path_of(own) for run in runs if (own := run.cell.case.workspace))
    for cell in cells:
        case = cell.case
        if case.workspace:
            refuse_masked_calls(cell.agent.script)
            is_reset = case.setup or case.teardown
            if uses[cell.path_of(case.workspace)] > 1 and case.reads_files and not is_reset:
                raise TurnclockError(
                    f"case {case.name} shares its workspace with other runs, so one run's work "
                    "could pass the next; reset it with setup or teardown, or make it the fixture"
                )
        for name in filter(None, (case.fixture, case.workspace, *case.bystanders)):
            if out.resolve().is_relative_to(cell.path_of(name)):
                raise TurnclockError(
                    f"{out}: lies inside {name}, which case {case.name} uses; name another --out"
                )
    shared = next((cell.case.name for cell in cells if cell.case.workspace), None)
    if shared and jobs > 1:
        raise TurnclockError(
            f"case {shared} uses an existing workspace, so it cannot run with -j {jobs}"
        )


def require_key(runs: list[Run]) -> None:
    if any(run.cell.arm.command is None and not run.cell.agent.script for run in runs):
        AnthropicClient(AgentSettings())


def warnings_about(runs: list[Run]) -> Iterator[str]:
    yield from dict.fromkeys(text for run in runs for text in left_out(run.cell.arm.mcp_servers))
