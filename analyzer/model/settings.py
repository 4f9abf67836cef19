"""What an agent lets its user change. Readers fill this in, and findings quote it in remedies."""

from msgspec import Struct


class Permissions(Struct, frozen=True):
    """How to tell an agent that it need not ask. An empty text means that there is no way."""

    allow: str = ""
    """The sentence that says where to put `{rules}`."""
    command: str = ""
    """The rule for lines that begin with a `{command}`, or with its list of `{words}`."""
    exact_command: str = ""
    """The rule for a `{command}` with no further arguments."""
    edits: str = ""
    """The rule for edits to the project's files."""
    mcp: str = ""
    """The rule for an MCP server's `{tool}`."""
    tools: tuple[tuple[str, str], ...] = ()
    """The built-in tools that are safe to allow, each with its rule."""


class Settings(Struct, frozen=True):
    """The agent's own ways to follow a finding's advice. An empty text means that there is none."""

    instructions: str = "the agent's instructions"
    """The file in which users tell the agent how to work."""
    permissions: Permissions = Permissions()
    # Each of these completes the sentence "Set ...".
    reasoning: str = ""
    cache_lifetime: str = ""
    tools_up_front: str = ""
    output_limit: str = ""
    timeout: str = ""
    fallback: str = ""
    compact_at_120k: str = ""
    # Each of these is a command that the user types.
    compact: str = ""
    clear: str = ""
    list_context: str = ""
    switch_model: str = ""
    install: str = ""
    """It installs a `{version}` of the agent."""
    mcp_servers: str = ""
    """The command or file in which an MCP server can be turned off."""
    hooks: str = ""
    """The advice for the slow hooks of an `{event}`."""
    is_users_own: bool = False
    """The user wrote the agent, and so can change how it builds its requests."""


OWN_AGENT = Settings(
    reasoning="a lower reasoning effort",
    cache_lifetime='`"ttl": "1h"` in the requests\' `cache_control`',
    is_users_own=True,
)
