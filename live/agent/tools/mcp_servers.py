"""The user's own tools, from MCP stdio servers."""

import asyncio
import errno
import os
import re
import shutil
import signal
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any, Self

import orjson
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from turnclock.analyzer.model.errors import TurnclockError, os_cause
from turnclock.analyzer.settings.userfiles import load_written
from turnclock.live.agent.tools import Tool, ToolError
from turnclock.live.conversation.messages import ToolOutput
from turnclock.live.system.processes import signal_group

_START_SECONDS = 60
_CALL_SECONDS = 600
_LARGEST_IMAGE_BYTES = 5 * 2**20
_CHOICES = ("anyOf", "oneOf", "allOf")
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


class Server(BaseModel):
    """Keys that other clients add are ignored."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    command: str = ""
    """The program that speaks MCP on stdio."""
    args: list[str] = Field(default_factory=list)
    """Its arguments."""
    env: dict[str, str] = Field(default_factory=dict)
    """Further environment variables for it."""
    cwd: str | None = None
    """The folder to start it in."""
    disabled: bool = False
    """Set to true to leave this server out."""
    url: str | None = None
    """A server that is reached by URL is left out, with a warning."""

    @model_validator(mode="after")
    def _has_command(self) -> Self:
        if not (self.command or self.url or self.disabled):
            raise ValueError("it needs a command")
        return self

    @property
    def is_used(self) -> bool:
        return bool(self.command) and not self.disabled


def left_out(servers: Mapping[str, Server]) -> list[str]:
    return [
        f"the MCP server {name!r} has a url, and only stdio servers are supported; it is left out"
        for name, server in servers.items()
        if not server.command and not server.disabled
    ]


class _ServerFile(BaseModel):
    mcpServers: dict[str, Server]


def load_servers(path: Path) -> dict[str, Server]:
    return load_written(_ServerFile, path).mcpServers


def require_mcp() -> None:
    if find_spec("mcp") is None:
        raise TurnclockError('MCP servers need the mcp extra: pip install ".[mcp]" in the checkout')


@asynccontextmanager
async def mcp_tools(
    servers: Mapping[str, Server], environment: Mapping[str, str]
) -> AsyncIterator[list[Tool]]:
    """Each server lives in a task of its own, which keeps its exception groups out of ours."""
    tools: dict[str, Tool] = {}
    done, hosts = asyncio.Event(), []
    try:
        for name, server in servers.items():
            if not server.is_used:
                continue
            require_mcp()
            ready: asyncio.Future[list[Tool]] = asyncio.get_running_loop().create_future()
            host = asyncio.create_task(_host(name, server, environment, ready, done))
            hosts.append((host, ready))
            for tool in await ready:
                # The API takes only letters, digits, _ and -, and no name twice.
                base = re.sub(r"[^a-zA-Z0-9_-]", "_", f"mcp__{name}__{tool.name}")[:120]
                unique = f"{base}_{len(tools)}" if base in tools else base
                tools[unique] = replace(tool, name=unique)
        yield list(tools.values())
    finally:
        done.set()
        for host, ready in hosts:
            if ready.cancelled():
                host.cancel()
        await _despite_interrupts([host for host, _ in hosts])


async def _despite_interrupts(hosts: list[asyncio.Task[None]]) -> None:
    """Waits out the SDK's shutdown, which takes a few seconds but hangs if it is cancelled."""
    interrupt = None
    while not all(host.done() for host in hosts):
        try:
            await asyncio.wait(hosts)
        except asyncio.CancelledError as error:
            interrupt = error
    if interrupt:
        raise interrupt


async def _host(
    name: str,
    server: Server,
    environment: Mapping[str, str],
    ready: asyncio.Future[list[Tool]],
    done: asyncio.Event,
) -> None:
    from mcp import Client, stdio_client

    with (
        tempfile.TemporaryFile("w+", errors="replace") as errors,
        tempfile.NamedTemporaryFile() as group,
    ):
        try:
            transport = stdio_client(_parameters(server, environment, group.name), errlog=errors)
            async with asyncio.timeout(_START_SECONDS) as limit, Client(transport) as client:
                tools = [_tool(client, listed) async for listed in _listed(client)]
                limit.reschedule(None)
                ready.set_result(tools)
                await done.wait()
        except Exception as error:
            if not ready.done():
                why = _why(error, errors)
                ready.set_exception(TurnclockError(f"the MCP server {name!r} did not start: {why}"))
        finally:
            if number := group.read():
                signal_group(int(number), signal.SIGKILL)


def _parameters(server: Server, environment: Mapping[str, str], group_file: str) -> Any:
    """Starts the server through a shell that notes its process group.

    The SDK hides that group and leaves the server's children running, so we end them ourselves.
    """
    from mcp import StdioServerParameters

    def filled(text: str) -> str:
        known = {**os.environ, **environment}
        return _VARIABLE.sub(
            lambda m: known.get(m[1], m[0]) if m[2] is None else known.get(m[1]) or m[2], text
        )

    argv = [filled(word) for word in (server.command, *server.args)]
    variables = {**environment, **{key: filled(value) for key, value in server.env.items()}}
    if os.sep not in argv[0] and not shutil.which(argv[0], path=variables.get("PATH")):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), argv[0])
    return StdioServerParameters(
        command="/bin/sh",
        args=["-c", 'echo $$ >"$1"; shift; exec "$@"', "sh", group_file, *argv],
        env=variables,
        cwd=server.cwd and filled(server.cwd),
    )


async def _listed(client: Any) -> AsyncIterator[Any]:
    cursor = None
    while client.server_capabilities.tools is not None:
        page = await client.list_tools(cursor=cursor)
        for tool in page.tools:
            yield tool
        if not (cursor := page.next_cursor):
            return


def _why(error: BaseException, errors: IO[str]) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return f"no answer in {_START_SECONDS}s"
    if isinstance(error, OSError):
        return f"{error.filename or 'its command'}: {os_cause(error)}"
    errors.seek(0)
    last_words = errors.read().strip().rpartition("\n")[2]
    return last_words[:300] or str(error)


def _tool(client: Any, listed: Any) -> Tool:
    async def run(arguments: Any) -> ToolOutput:
        try:
            result = await client.call_tool(
                listed.name, arguments, read_timeout_seconds=_CALL_SECONDS
            )
        except Exception as error:  # Whatever a server does wrong, the turn goes on.
            # The SDK refuses a result without `content`, but its error holds that result.
            sent = error.errors()[0]["input"] if isinstance(error, ValidationError) else None
            if isinstance(sent, dict) and "structuredContent" in sent:
                return ToolOutput(
                    orjson.dumps(sent["structuredContent"]).decode(), bool(sent.get("isError"))
                )
            raise ToolError(f"The tool's server failed: {error}") from error
        # The API refuses an image in an error, and one that is too large.
        images = [
            b
            for b in result.content
            if b.type == "image"
            and b.mime_type in _IMAGE_TYPES
            and len(b.data) <= _LARGEST_IMAGE_BYTES
            and not result.is_error
        ]
        text = "\n".join(_text(block) for block in result.content if block not in images)
        if not text and result.structured_content is not None:
            text = orjson.dumps(result.structured_content).decode()
        return ToolOutput(text, bool(result.is_error), [(b.mime_type, b.data) for b in images])

    return Tool(listed.name, listed.description or "", _plain_schema(listed.input_schema), run)


def _plain_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """The API takes no choice at a schema's top, so it is offered every choice's properties."""
    choices = [
        choice for key in _CHOICES for choice in schema.get(key, ()) if isinstance(choice, dict)
    ]
    if not choices:
        return schema
    properties = {
        name: p for part in (*choices, schema) for name, p in part.get("properties", {}).items()
    }
    rest = {key: value for key, value in schema.items() if key not in _CHOICES}
    return rest | {"type": "object", "properties": properties}


def _text(block: Any) -> str:
    inner = getattr(block, "resource", block)
    return getattr(inner, "text", None) or f"[{block.type} {getattr(inner, 'uri', '')}]"
