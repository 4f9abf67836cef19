"""The `bash` tool. It is no sandbox."""

import shutil
from collections.abc import Sequence

from pydantic import BaseModel, Field

from turnclock.live.agent.tools import Tool, typed_tool
from turnclock.live.conversation.messages import ToolOutput
from turnclock.live.system.processes import Capture, Place, Processes
from turnclock.live.system.secrets import Scrubber


class Bash(BaseModel):
    """Run a shell command in the workspace. Returns its stdout and stderr together."""

    command: str
    timeout: float = Field(default=120, gt=0, le=86_400, description="In seconds.")


def bash_tool(processes: Processes, place: Place, shell: Sequence[str], max_chars: int) -> Tool:
    default = (shutil.which("bash") or "sh", "-c")
    wrapper = [word.replace("{workspace}", str(place.folder)) for word in shell or default]

    async def run(call: Bash) -> ToolOutput:
        capture = Capture(max_chars, Scrubber(place.environment))
        code = await processes.run([*wrapper, call.command], place, capture.feed, call.timeout)
        output = ToolOutput(capture.text(), code != 0, details={"originalChars": capture.chars})
        if code != 0:
            ending = f"timed out after {call.timeout:g}s" if code is None else f"exit code {code}"
            output.text = f"{output.text}\n[{ending}]".lstrip("\n")
        return output

    return typed_tool("bash", Bash, run)
