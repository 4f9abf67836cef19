"""The order of a case's checks, and the server that its `http` checks need."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from live.evals.checks import Failed, Scene, judge, outcome_of
from live.evals.suite import Case, Serve
from live.processes import Capture
from live.result import CheckOutcome

_POLL_SECONDS = 0.05
_OUTPUT_CHARS = 600


async def judge_all(case: Case, scene: Scene) -> list[CheckOutcome]:
    """In the order written, but `unchanged` goes first: a build must not count against it."""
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
