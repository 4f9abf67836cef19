"""One run of a case on an arm: set up, run, judge, tear down."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import orjson

from turnclock.analyzer.metrics.blind_spots import row_of
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.report import EvalRun, has_blind_spot
from turnclock.analyzer.output.private import created
from turnclock.analyzer.pipeline.eval_runs import forget_length
from turnclock.analyzer.pipeline.price_list import Prices
from turnclock.analyzer.readers.thread import PARTLY_REPLAYED, left_recording
from turnclock.analyzer.sources.salvage import clean_json
from turnclock.live.agent.run import run_agent
from turnclock.live.agent.settings import RunEnd, Task
from turnclock.live.conversation.log import LogWriter
from turnclock.live.evals import checks, kept
from turnclock.live.evals.checks import Failed
from turnclock.live.evals.diffs import DIFF_FILE, diff, texts_in
from turnclock.live.evals.isolation import Sandbox, sandbox
from turnclock.live.evals.judging import conclude, find_harm, note_before
from turnclock.live.evals.outside import run_outside, serve_model
from turnclock.live.evals.plan import Run
from turnclock.live.evals.values import RUN_VALUES, fill, read_values
from turnclock.live.runs.rerun import departure
from turnclock.live.runs.result import Replayed, replay
from turnclock.live.runs.shapes import CheckOutcome, Result
from turnclock.live.system.processes import Processes
from turnclock.live.system.secrets import Scrubber

_Value = TypeVar("_Value")


class OneRun:
    def __init__(self, run: Run, log: Path, prices: Prices, keep: bool) -> None:
        self.run, self.log, self.prices, self.keep = run, log, prices, keep
        self.case = run.cell.case
        self.teardown: CheckOutcome | None = None
        self.scrub = Scrubber()
        self.judged: Result | None = None

    async def perform(self) -> None:
        """What setup leaves running lasts until after teardown."""
        async with sandbox(self.run.cell, self.keep) as box:
            with Processes() as helpers:
                try:
                    result = await self._attempt(box, helpers)
                    self._store_logs(box)
                    self.judged = result
                finally:
                    await _finished(self._tear_down(box, helpers))

    def _store_logs(self, box: Sandbox) -> None:
        """The checks see what was really said, so only the copy in the output folder is masked."""
        top = box.raw_log.parent
        files = (path for path in top.rglob("*") if path.is_file())
        self.scrub.copy_logs({path: self.log.parent / path.relative_to(top) for path in files})

    def result(self) -> Result | None:
        """None if it was interrupted before it was judged."""
        if (result := self.judged) is None:
            return None
        result["arm"], result["case"], result["repeat"] = self.run.key
        result["evalRun"] = msgspec.convert(result, EvalRun)
        result["inputsDigest"] = self.run.cell.digest
        result["agentDigest"] = self.run.cell.agent_digest
        if self.teardown and not self.teardown["passed"]:
            result["teardown"] = self.teardown
        scrubbed: Result = orjson.loads(self.scrub.stored_json(clean_json(result)))
        return scrubbed

    async def _attempt(self, box: Sandbox, helpers: Processes) -> Result:
        before = None
        try:
            await _in_thread(box.populate)
            await self._set_up(box, helpers)
            before = await _in_thread(note_before, box)
            texts = await _in_thread(texts_in, box.workspace)
            if self.keep:
                await _in_thread(kept.keep_before, box)
            replayed = self._replay(box, await self._act(box))
        except Failed as failure:
            result = self._lost(box, failure.reason, failure.detail)
            if before and (harm := await find_harm(box, before)):
                result["checks"], result["lost"] = harm, False
            return result
        except (TurnclockError, OSError, ValueError) as error:
            return self._lost(box, "the run could not be set up", str(error))
        result = replayed.result
        result["runValues"] = {name: box.values[name] for name in RUN_VALUES if name in box.values}
        # Harm done is the agent's failure, even if the provider went down afterwards.
        result["lost"] = replayed.is_lost and not await find_harm(box, before)
        changed = await _in_thread(diff, texts, box.workspace)
        if self.keep:
            await _in_thread(kept.keep_after, box, helpers.are_running())
        await conclude(box, before, replayed)
        if not result["passed"] and changed:
            with created(self.log.with_name(DIFF_FILE)) as file:
                file.write(self.scrub.stored_text(changed).encode(errors="replace"))
        return result

    def _replay(self, box: Sandbox, ending: RunEnd) -> Replayed:
        logged = box.raw_log.exists()
        if not logged:  # So that the run also counts in `report` and `check`.
            log = LogWriter(box.raw_log)
            log.header(None, scripted=False)
            log.prompt(self.case.prompt)
            log.mark("turn_end", status="aborted" if ending.timed_out else "error")
            log.close()
        replayed = replay(box.raw_log, str(self.log), box.workspace, ending, self.prices)
        result, cell = replayed.result, self.run.cell
        if cell.agent.script:
            result["session"]["origin"] = "scripted"
        if recording := cell.agent.recording:
            result["session"]["replayed"] = True
            if recording.is_partial and not has_blind_spot(result, PARTLY_REPLAYED.code):
                result["blindSpots"].append(row_of(PARTLY_REPLAYED))
            left = result["leftRecording"] = departure(recording, result)
            if left and cell.arm.command:  # Our own agent notes this in its log.
                result["blindSpots"].append(row_of(left_recording(left["request"])))
        if not logged or (ending.timed_out and cell.arm.command):
            forget_length(result)
        if ending.detail:
            result["errorDetail"] = ending.detail
        return replayed

    def _lost(self, box: Sandbox, reason: str, detail: str) -> Result:
        box.raw_log.unlink(missing_ok=True)
        result = self._replay(box, RunEnd(reason)).result
        result["passed"], result["lost"], result["errorDetail"] = False, True, detail
        result["checks"], result["observed"] = [], dict.fromkeys(self.case.observe, False)
        return result

    async def _set_up(self, box: Sandbox, helpers: Processes) -> None:
        if self.case.setup is None:
            return
        file = box.root / "values"
        file.touch()
        box.values["TURNCLOCK_VALUES"] = str(file)
        try:
            await checks.run_command(box.argv(self.case.setup), box, helpers)
        except Failed as failure:
            raise Failed(f"setup {failure.reason}", failure.detail) from None
        finally:
            read_values(file, box.values)  # Teardown needs them after a failure too.

    async def _tear_down(self, box: Sandbox, helpers: Processes) -> None:
        async def command() -> None:
            if self.case.teardown:
                if not self.case.workspace:  # The agent may have removed it.
                    box.workspace.mkdir(parents=True, exist_ok=True)
                await checks.run_command(box.argv(self.case.teardown), box, helpers)

        self.teardown = await checks.outcome_of("teardown", command())

    async def _act(self, box: Sandbox) -> RunEnd:
        agent, case = self.run.cell.agent, self.case
        with ExitStack() as stack:
            is_outside = self.run.cell.arm.command is not None
            servers = stack.enter_context(ExitStack())
            url = serve_model(box, self.run.repeat, servers) if is_outside else None
            if url := url or agent.base_url:
                box.values["TURNCLOCK_BASE_URL"] = url
            prompts = [fill(text, box.values) for text in (case.prompt, *case.follow_ups)]
            answers = case.answers and [fill(label, box.values) for label in case.answers]
            environment = box.place(for_agent=True).environment
            self.scrub = Scrubber(environment)
            task = Task(
                prompts, box.workspace, environment, answers, case.timeout_ms, self.run.repeat
            )
            system = agent.system and fill(agent.system, box.values)
            if is_outside:
                return await run_outside(box, task, system, box.raw_log, servers.close)
            lasting = box.workspace if self.keep or case.workspace else None
            open_log = partial(LogWriter, box.raw_log, masks=False)
            return await run_agent(replace(agent, system=system), task, open_log, cwd=lasting)


async def _in_thread(work: Callable[..., _Value], *arguments: Any) -> _Value:
    """A thread cannot be cancelled, so an interrupt waits for it before the clean-up begins."""
    return await _finished(asyncio.to_thread(work, *arguments))


async def _finished(work: Awaitable[_Value]) -> _Value:
    """Lets the work end before a first cancellation takes effect."""
    if (current := asyncio.current_task()) and current.cancelling():
        return await work
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await task
        raise
