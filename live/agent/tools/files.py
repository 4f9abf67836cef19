"""The `read`, `write` and `edit` tools.

None of them awaits anything. Calls start in the order of the reply, so edits to one file are
applied in that order.
"""

import os
from pathlib import Path

from pydantic import AliasChoices, BaseModel, Field

from turnclock.live.agent.tools import Tool, ToolError, typed_tool
from turnclock.live.conversation.messages import ToolOutput

_LARGEST_FILE_BYTES = 64 * 2**20


class Read(BaseModel):
    """Read a text file in the workspace."""

    path: str
    offset: int = Field(default=1, ge=1, description="The first line to return.")
    limit: int | None = Field(default=None, ge=1, description="The most lines to return.")


class Write(BaseModel):
    """Create or replace a file in the workspace. Missing folders are created."""

    path: str
    content: str


class Edit(BaseModel):
    """Replace text that occurs exactly once in a file in the workspace."""

    path: str
    old: str = Field(
        min_length=1, validation_alias=AliasChoices("oldText", "old_text", "old_string")
    )
    new: str = Field(validation_alias=AliasChoices("newText", "new_text", "new_string"))


def file_tools(workspace: Path) -> list[Tool]:
    root = workspace.resolve()

    def inside(name: str) -> Path:
        path = Path(os.path.realpath(root / name))
        if not path.is_relative_to(root):
            raise ToolError(f"{name} is outside the workspace.")
        if path.exists() and not path.is_file():
            raise ToolError(f"{name} is not a regular file.")
        return path

    def content(path: Path) -> bytes:
        if path.stat().st_size > _LARGEST_FILE_BYTES:
            raise ToolError(f"The file is over {_LARGEST_FILE_BYTES // 2**20} MiB; use bash.")
        return path.read_bytes()

    async def read(call: Read) -> ToolOutput:
        lines = content(inside(call.path)).splitlines(keepends=True)[call.offset - 1 :]
        return ToolOutput(b"".join(lines[: call.limit]).decode("utf-8", "replace"))

    async def write(call: Write) -> ToolOutput:
        path = inside(call.path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(call.content.encode())
        return ToolOutput(f"Wrote {len(call.content)} characters to {call.path}.")

    async def edit(call: Edit) -> ToolOutput:
        path, old = inside(call.path), call.old.encode()
        before = content(path)
        if (count := before.count(old)) != 1:
            raise ToolError(f"oldText occurs {count} times in {call.path}; it must occur once.")
        path.write_bytes(before.replace(old, call.new.encode()))
        return ToolOutput(f"Edited {call.path}.")

    return [
        typed_tool("read", Read, read),
        typed_tool("write", Write, write),
        typed_tool("edit", Edit, edit),
    ]
