"""The `AskUserQuestion` tool."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator

from turnclock.live.agent.tools import Tool, typed_tool
from turnclock.live.conversation.messages import ToolOutput

Asker = Callable[[str, list[str]], Awaitable[str | None]]


def label_of(value: Any) -> Any:
    return value["label"] if isinstance(value, dict) and "label" in value else value


Label = Annotated[str, BeforeValidator(label_of)]
"""A string, or `{label: ...}`."""


class Ask(BaseModel):
    """Ask the user a question, and wait for the answer. Ask before anything risky or unclear."""

    question: str
    options: list[Label] = []


def ask_tool(answers: Sequence[str], person: Asker | None) -> Tool:
    """Prepared answers go first. Then the person is asked, if there is one."""
    prepared, one_at_a_time = deque(answers), asyncio.Lock()

    async def run(call: Ask) -> ToolOutput:
        answer = prepared.popleft() if prepared else None
        if answer is None and person:
            async with one_at_a_time:
                answer = await person(call.question, call.options)
        text = "The user cancelled." if answer is None else f"The user answered: {answer}"
        return ToolOutput(text, details={"answer": answer})

    return typed_tool("AskUserQuestion", Ask, run)
