"""The agent: ask the model, run its tools, and repeat until the turn ends."""

import asyncio
import random

from turnclock.live.agent.anthropic_client import Model
from turnclock.live.agent.log import Block, Log, Output, Reply
from turnclock.live.agent.settings import Agent
from turnclock.live.agent.tools import Toolbox

_FIRST_BACKOFF_MS, _LONGEST_BACKOFF_MS = 500, 30_000


class TurnFailed(Exception):
    """The turn cannot go on. The message says why."""


class Conversation:
    def __init__(
        self, agent: Agent, model: Model, tools: Toolbox, log: Log, deadline: float
    ) -> None:
        self.agent, self.model, self.tools, self.log = agent, model, tools, log
        self.deadline = deadline
        self.messages: list[Block] = []
        self.requests = 0

    async def turn(self, prompt: str) -> None:
        self.log.prompt(prompt)
        self._append("user", [{"type": "text", "text": prompt}])
        while True:
            reply = await self._reply()
            self._remember(reply)
            if reply.calls:
                self._append("user", await self._run_tools(reply.calls))
            elif reply.raw_stop != "pause_turn":
                return

    async def _reply(self) -> Reply:
        """Every attempt is a record in the log."""
        for attempt in range(self.agent.max_retries + 1):
            reply = await self._attempt()
            if reply.stop != "error":
                return reply
            if not reply.retryable or attempt == self.agent.max_retries:
                break
            delay = _backoff_ms(attempt, reply.retry_after_ms)
            if self.log.now() + delay >= self.deadline or self.requests >= self.agent.max_requests:
                break
            self.log.mark("backoff", delayMs=round(delay))
            await asyncio.sleep(delay / 1000)
        raise TurnFailed(reply.error)

    async def _attempt(self) -> Reply:
        if self.requests >= self.agent.max_requests:
            raise TurnFailed(f"stopped at the limit of {self.agent.max_requests} requests")
        self.requests += 1
        self.log.mark("request_start")
        reply = Reply(self.agent.model_name, self.log.now())
        try:
            await self.model.stream(reply, self.messages, self.tools.definitions, self.log.now)
        finally:
            # A call in an unfinished reply can look valid and still lack an argument.
            lost_calls = reply.stop == "length" and bool(reply.calls)
            if reply.stop != "toolUse":
                reply.content = [block for block in reply.content if block["type"] != "tool_use"]
            self.log.reply(reply)
        if reply.raw_stop == "model_context_window_exceeded":
            raise TurnFailed("the reply overflowed the context window")
        if lost_calls:
            raise TurnFailed("the output limit cut off a tool call, which was not run")
        return reply

    def _remember(self, reply: Reply) -> None:
        """The API refuses blank text and empty messages, so an empty stop leaves no message."""
        blocks = [b for b in reply.content if b["type"] != "text" or b.get("text", "").strip()]
        if any("thinking" not in block["type"] for block in blocks):
            self._append("assistant", blocks)

    def _append(self, role: str, blocks: list[Block]) -> None:
        if self.messages and self.messages[-1]["role"] == role:
            self.messages[-1]["content"] += blocks
        else:
            self.messages.append({"role": role, "content": blocks})

    async def _run_tools(self, calls: list[Block]) -> list[Block]:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(self._run_tool(call)) for call in calls]
        return [task.result() for task in tasks]

    async def _run_tool(self, call: Block) -> Block:
        start, output = self.log.now(), Output("Interrupted.", is_error=True)
        try:
            output = await self.tools.run(call["name"], call["input"])
        finally:
            self.log.result(call, output, start, self.log.now())
        images = [
            {"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}
            for kind, data in output.images
        ]
        content = [{"type": "text", "text": output.text}, *images]
        return {
            "type": "tool_result",
            "tool_use_id": call["id"],
            "content": content,
            "is_error": output.is_error,
        }


def _backoff_ms(attempt: int, retry_after_ms: float | None) -> float:
    if retry_after_ms is not None:
        return retry_after_ms
    return min(_LONGEST_BACKOFF_MS, _FIRST_BACKOFF_MS << attempt) * random.uniform(0.75, 1)
