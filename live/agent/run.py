"""One live run, from setting up its model and tools to closing its log."""

import asyncio
import gc
import shutil
from collections.abc import Callable
from contextlib import AsyncExitStack, aclosing, suppress
from pathlib import Path

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.live.agent.anthropic_client import AnthropicClient
from turnclock.live.agent.loop import AgentLoop, TurnFailed
from turnclock.live.agent.settings import AgentSettings, RunEnd, Task
from turnclock.live.agent.tools import Tool, Toolbox
from turnclock.live.agent.tools.ask import Asker, ask_tool
from turnclock.live.agent.tools.bash import bash_tool
from turnclock.live.agent.tools.files import file_tools
from turnclock.live.agent.tools.mcp_servers import mcp_tools
from turnclock.live.conversation.log import LogWriter
from turnclock.live.conversation.messages import Message, Reply, Text
from turnclock.live.servers.scripted.script import Script, header_facts
from turnclock.live.servers.scripted.server import serving
from turnclock.live.system.processes import Place, Processes
from turnclock.live.system.secrets import Scrubber

_WARM_UP = {
    "replies": [{"status": 529}, {"thinking": "-", "text": "-", "toolCalls": [{"name": "-"}]}]
}
_GREETING = [Message("user", [Text("-")])]
_warm_up_is_due = [True]


async def run_agent(
    agent: AgentSettings,
    task: Task,
    open_log: Callable[[], LogWriter],
    person: Asker | None = None,
    cwd: Path | None = None,
) -> RunEnd:
    """The log is opened only once everything is ready, so set-up is in no span.

    Cancelling closes the log as aborted and ends the tools' processes.
    """
    async with AsyncExitStack() as stack:
        url = stack.enter_context(serving(agent.script, task.repeat)).url if agent.script else None
        model = await stack.enter_async_context(aclosing(AnthropicClient(agent, url)))
        tools = await _tools(agent, task, person, stack)
        await _warm_up()
        log = open_log()
        stack.callback(log.close)
        log.scrub = Scrubber(task.environment)
        facts = header_facts(agent.recording)
        is_scripted, shell = agent.script is not None, list(agent.shell)
        log.header(cwd, is_scripted, None, shell=shell, model=agent.model_name, **facts)
        toolbox = Toolbox(tools, agent.max_output_chars, log.scrub)
        loop = AgentLoop(agent.for_whole_script(), model, toolbox, log, log.now() + task.timeout_ms)
        return await _turns(loop, task, log)


async def _turns(loop: AgentLoop, task: Task, log: LogWriter) -> RunEnd:
    ending, status = RunEnd(), "aborted"
    try:
        async with asyncio.timeout(task.timeout_ms / 1000):
            for prompt in task.prompts:
                await loop.turn(prompt)
        status = "completed"
    except TimeoutError:
        ending = RunEnd.out_of_time(task.timeout_ms)
    except TurnFailed as error:
        ending, status = RunEnd(log.scrub(str(error))), "error"
    finally:
        log.mark("turn_end", status=status, error=ending.error)
    return ending


async def _tools(
    agent: AgentSettings, task: Task, person: Asker | None, stack: AsyncExitStack
) -> list[Tool]:
    if agent.shell and not shutil.which(agent.shell[0]):
        raise TurnclockError(f"the shell wrapper {agent.shell[0]!r} was not found")
    own = await stack.enter_async_context(mcp_tools(agent.mcp_servers, task.environment))
    processes, place = stack.enter_context(Processes()), Place(task.workspace, task.environment)
    built_in = [
        bash_tool(processes, place, agent.shell, agent.max_output_chars),
        *file_tools(task.workspace),
    ]
    can_ask = task.answers is not None or person is not None
    asking = [ask_tool(task.answers or (), person)] if can_ask else []
    return [tool for tool in built_in if tool.name in agent.tools] + asking + own


async def _warm_up() -> None:
    """The SDK builds its models and imports its transport on first use. Use it once, unmeasured."""
    if _warm_up_is_due and _warm_up_is_due.pop():
        with suppress(OSError), serving(Script.model_validate(_WARM_UP)) as server:
            agent = AgentSettings(request_timeout_ms=2000)
            async with aclosing(AnthropicClient(agent, server.url)) as model:
                for _ in _WARM_UP["replies"]:
                    await model.stream(Reply("", 0), _GREETING, [], lambda: 1)
        gc.freeze()  # A collection that walks all of the SDK's objects stalls a span by 100 ms.
