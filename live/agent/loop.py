"""The agent: ask the model, run its tools, and repeat until the turn ends."""

import asyncio
import random

from turnclock.live.agent.settings import AgentSettings
from turnclock.live.agent.tools import Toolbox
from turnclock.live.conversation.log import LogWriter
from turnclock.live.conversation.messages import (
    Message,
    ModelClient,
    Part,
    Reply,
    Text,
    Thinking,
    ToolOutput,
    ToolResult,
    ToolUse,
)

_FIRST_BACKOFF_MS, _LONGEST_BACKOFF_MS = 500, 30_000


class TurnFailed(Exception):
    """The turn cannot go on. The message says why."""


class AgentLoop:
    def __init__(
        self,
        agent: AgentSettings,
        model: ModelClient,
        tools: Toolbox,
        log: LogWriter,
        deadline: float,
    ) -> None:
        self.agent, self.model, self.tools, self.log = agent, model, tools, log
        self.deadline = deadline
        self.messages: list[Message] = []
        self.requests = 0
        self.has_left = False

    async def turn(self, prompt: str) -> None:
        self.log.prompt(prompt)
        self._append(Message("user", [Text(prompt)]))
        while True:
            reply = await self._reply()
            self._remember(reply)
            if reply.calls:
                self._append(Message("user", await self._run_tools(reply.calls)))
            elif not reply.paused:
                return

    async def _reply(self) -> Reply:
        """Every attempt is a record in the log."""
        attempt = 0
        while error := (reply := await self._attempt()).error:
            delay = _backoff_ms(attempt, error.retry_after_ms)
            has_room = attempt < self.agent.max_retries and self.requests < self.agent.max_requests
            if not (error.retryable and has_room and self.log.now() + delay < self.deadline):
                raise TurnFailed(error.message)
            self.log.mark("backoff", delayMs=round(delay))
            await asyncio.sleep(delay / 1000)
            attempt += 1
        return reply

    async def _attempt(self) -> Reply:
        if self.requests >= self.agent.max_requests:
            raise TurnFailed(f"stopped at the limit of {self.agent.max_requests} requests")
        self.requests += 1
        self.log.mark("request_start")
        reply = Reply(self.agent.model_name, self.log.now())
        try:
            await self.model.stream(reply, self.messages, self.tools.offers, self.log.now)
        finally:
            # A call in an unfinished reply can look valid and still lack an argument.
            lost_calls = reply.stop == "length" and bool(reply.calls)
            if reply.stop != "toolUse":
                reply.parts = [part for part in reply.parts if not isinstance(part, ToolUse)]
            self.log.reply(reply)
        if reply.overflowed:
            raise TurnFailed("the reply overflowed the context window")
        if lost_calls:
            raise TurnFailed("the output limit cut off a tool call, which was not run")
        return reply

    def _remember(self, reply: Reply) -> None:
        """The API refuses blank text and empty messages, so an empty stop leaves no message."""
        parts: list[Part] = [p for p in reply.parts if not isinstance(p, Text) or p.text.strip()]
        if not all(isinstance(part, Thinking) for part in parts):
            self._append(Message("assistant", parts))

    def _append(self, message: Message) -> None:
        if self.messages and self.messages[-1].role == message.role:
            self.messages[-1].parts += message.parts
        else:
            self.messages.append(message)

    async def _run_tools(self, calls: list[ToolUse]) -> list[Part]:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(self._run_tool(call)) for call in calls]
        results = [task.result() for task in tasks]
        self._note_departure([result.output.is_error for result in results])
        return [*results]

    def _note_departure(self, failed: list[bool]) -> None:
        recording = self.agent.recording
        if recording and not self.has_left and recording.is_left_by(self.requests, failed):
            self.has_left = True
            self.log.mark("left_recording")

    async def _run_tool(self, call: ToolUse) -> ToolResult:
        start, output = self.log.now(), ToolOutput("Interrupted.", is_error=True)
        try:
            output = await self.tools.run(call.name, call.input)
        finally:
            self.log.result(call, output, start, self.log.now())
        return ToolResult(call.id, output)


def _backoff_ms(attempt: int, retry_after_ms: float | None) -> float:
    if retry_after_ms is not None:
        return retry_after_ms
    return min(_LONGEST_BACKOFF_MS, _FIRST_BACKOFF_MS << attempt) * random.uniform(0.75, 1)
