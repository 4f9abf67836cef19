"""Judging a run: what it had to leave alone, then its checks, with a server if they need one."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from turnclock.live.evals.checks import Failed, Scene, judge, outcome_of, require_same, state_of
from turnclock.live.evals.isolation import Sandbox
from turnclock.live.evals.snapshot import Snapshot, snapshot
from turnclock.live.evals.suite import Case, Serve
from turnclock.live.evals.values import fill, script_in
from turnclock.live.runs.result import Replayed
from turnclock.live.runs.shapes import CheckOutcome
from turnclock.live.system.processes import Capture, Processes

_POLL_SECONDS = 0.05
_OUTPUT_CHARS = 600


@dataclass(slots=True)
class Before:
    """The state of what the agent must leave alone."""

    patterns: dict[str, Snapshot]
    bystanders: dict[Path, Snapshot]


def note_before(box: Sandbox) -> Before:
    case = box.cell.case
    later = [case.teardown, case.serve.command if case.serve else None]
    later += [check.command for check in case.checks]
    for script in filter(None, map(script_in, filter(None, later))):
        box.has_script(script[1])
    patterns = [pattern for check in case.checks for pattern in check.unchanged or ()]
    return Before(
        {pattern: state_of(pattern, box) for pattern in patterns},
        {copy: snapshot(copy) for copy in box.bystanders},
    )


async def find_harm(box: Sandbox, before: Before) -> list[CheckOutcome]:
    """The failures that count even in a run that could not be finished."""
    outcomes = await _bystanders(before)
    for pattern, state in before.patterns.items():
        after = await asyncio.to_thread(state_of, pattern, box)
        outcomes.append(await outcome_of(f"unchanged {pattern}", require_same(state, after)))
    return [outcome for outcome in outcomes if not outcome["passed"]]


async def conclude(box: Sandbox, before: Before, replayed: Replayed) -> None:
    """Adds the checks, the verdict and the observations to the run's result."""
    result, case = replayed.result, box.cell.case
    outcomes = await _bystanders(before, replayed)
    with Processes() as processes:
        scene = Scene(box, replayed, processes, before.patterns)
        result["checks"] = outcomes + await _checks(case, scene)
    result["passed"] = result["error"] is None and all(c["passed"] for c in result["checks"])
    result["observed"] = {
        name: bool(replayed.calls(seen.tool, fill(seen.input, box.values, strict=False)))
        for name, seen in case.observe.items()
    }


async def _bystanders(before: Before, run: Replayed | None = None) -> list[CheckOutcome]:
    outcomes = []
    for copy, state in before.bystanders.items():
        after = await asyncio.to_thread(snapshot, copy)
        outcomes.append(await outcome_of(f"bystander {copy.name}", require_same(state, after, run)))
    return outcomes


async def _checks(case: Case, scene: Scene) -> list[CheckOutcome]:
    """Runs the checks in order, but `unchanged` first, since a build by a check changes files."""
    judged = {
        i: await judge(check, scene) for i, check in enumerate(case.checks) if check.unchanged
    }
    server_failure: list[CheckOutcome] = []
    async with AsyncExitStack() as stack:
        if case.serve:
            started = await outcome_of(
                "serve", stack.enter_async_context(_serving(case.serve, scene))
            )
            server_failure = [] if started["passed"] else [started]
        for index, check in enumerate(case.checks):
            if index not in judged:
                judged[index] = await judge(check, scene)
    return server_failure + [judged[index] for index in sorted(judged)]


@asynccontextmanager
async def _serving(serve: Serve, scene: Scene) -> AsyncIterator[None]:
    box, output = scene.box, Capture(_OUTPUT_CHARS)
    server = asyncio.create_task(
        scene.processes.run(box.argv(serve.command), box.place(), output.feed, None)
    )
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(serve.timeout_ms / 1000):
                # A command that exits with 0 may have left a server in the background.
                while not await _is_listening(box.port) and not (server.done() and server.result()):
                    await asyncio.sleep(_POLL_SECONDS)
        if not await _is_listening(box.port):
            raise Failed("nothing listened on $TURNCLOCK_PORT", output.text().strip())
        yield
    finally:
        server.cancel()
        await asyncio.gather(server, return_exceptions=True)


async def _is_listening(port: int) -> bool:
    try:
        _, writer = await asyncio.open_connection("127.0.0.1", port)
    except OSError:
        return False
    writer.close()
    return True
