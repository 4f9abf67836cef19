"""The tools that a live agent can call."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from turnclock.analyzer.model.errors import os_cause
from turnclock.analyzer.settings.userfiles import problems
from turnclock.live.conversation.messages import ToolOffer, ToolOutput
from turnclock.live.system.processes import Capture
from turnclock.live.system.secrets import Scrubber

_Arguments = TypeVar("_Arguments", bound=BaseModel)


class ToolError(Exception):
    """A failure to report to the model."""


@dataclass(slots=True, frozen=True)
class Tool(ToolOffer):
    run: Callable[[Any], Awaitable[ToolOutput]]


def typed_tool(
    name: str, arguments: type[_Arguments], run: Callable[[_Arguments], Awaitable[ToolOutput]]
) -> Tool:
    """The argument model's docstring describes the tool."""

    async def validated(given: Any) -> ToolOutput:
        try:
            parsed = arguments.model_validate(given)
        except ValidationError as error:
            raise ToolError(f"Invalid arguments: {'; '.join(problems(arguments, error))}") from None
        return await run(parsed)

    schema = arguments.model_json_schema()
    del schema["title"]
    return Tool(name, schema.pop("description"), schema, validated)


class Toolbox:
    def __init__(self, tools: Iterable[Tool], max_output_chars: int, scrub: Scrubber) -> None:
        self.tools = {tool.name: tool for tool in tools}
        self.max_output_chars, self.scrub = max_output_chars, scrub
        self.offers = list(self.tools.values())

    async def run(self, name: str, arguments: object) -> ToolOutput:
        try:
            if name not in self.tools:
                raise ToolError(f"There is no tool named {name}.")
            output = await self.tools[name].run(arguments)
        except OSError as error:
            output = ToolOutput(f"Failed: {os_cause(error)}.", is_error=True)
        except (ToolError, ValueError) as error:
            output = ToolOutput(str(error), is_error=True)
        output.text = self.scrub(output.text)
        if "originalChars" not in output.details:
            capture = Capture(self.max_output_chars)
            capture.add(output.text)
            output.text, output.details["originalChars"] = capture.text(), capture.chars
        if not output.text.strip():
            output.text = "(no output)"  # The API refuses blank text.
        return output
