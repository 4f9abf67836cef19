"""A real MCP server for the tests."""

import os

import anyio
from mcp.server.mcpserver import MCPServer

server = MCPServer("test")


@server.tool(name="slow.add")
async def add(a: int, b: int) -> int:
    await anyio.sleep(0.2)
    return a + b


@server.tool()
def environment() -> str:
    return f"{os.getpid()} {os.environ.get('GREETING')} {os.environ.get('ANTHROPIC_API_KEY')}"


@server.tool()
def die() -> str:
    os._exit(1)


server.run()
