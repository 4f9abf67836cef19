"""One package for each agent, with all that is known of it. `AGENTS` lists their descriptions."""

import re
from collections.abc import Mapping
from pathlib import Path

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.report import SessionReport
from turnclock.analyzer.model.session import Session, Settings
from turnclock.analyzer.readers import (
    atif,
    claude,
    codex,
    copilot,
    gemini,
    openclaw,
    opencode,
    otel,
    pi,
    qwen,
)
from turnclock.analyzer.readers.agent import Agent, Format
from turnclock.analyzer.wording.suggest import unknown_name

AGENTS: list[Agent] = [
    pi.AGENT,
    qwen.AGENT,  # Its records look like Claude Code's, so it must be asked first.
    claude.AGENT,
    codex.AGENT,
    gemini.AGENT,
    opencode.AGENT,
    copilot.AGENT,
    openclaw.AGENT,
    atif.AGENT,
    otel.AGENT,
]


def formats() -> list[Format]:
    return [known for agent in AGENTS for known in agent.formats]


def agent_of(format_name: str) -> Agent:
    """The agent that a format's name, an agent's name or an alias stands for."""
    for agent in AGENTS:
        if format_name in (agent.name, *agent.aliases, *(known.name for known in agent.formats)):
            return agent
    raise TurnclockError(unknown_name("log format", format_name, (f.name for f in formats())))


def format_named(name: str) -> Format:
    own = (otel.AGENT if name.endswith("-telemetry") else agent_of(name)).formats
    return next((known for known in own if known.name == name), own[0])


def agent_name(report: SessionReport) -> str:
    return agent_of(report["session"]["format"]).name


def project_of(report: SessionReport) -> str | None:
    """The working folder, or else the project under which the agent filed the log."""
    identity = report["session"]
    patterns = (a.project_in_path for a in AGENTS if a.project_in_path and not identity["cwd"])
    filed = next(filter(None, (re.search(pattern, identity["path"]) for pattern in patterns)), None)
    return filed[1] if filed else identity["cwd"] or None


def settings_of(session: Session) -> Settings:
    """turnclock's own agent and synthetic logs use pi's format, but have none of its settings."""
    is_ours = session.origin or (session.agent_version or "").startswith("turnclock")
    return Settings() if is_ours else agent_of(session.format).settings


def server_of(tool: str) -> str | None:
    """The MCP server in a tool's name: `mcp__SERVER__tool`, or Gemini CLI's `mcp_SERVER_tool`."""
    named = re.match(r"mcp__(.+?)__|mcp_([^_]+)_", tool)
    return named[1] or named[2] if named else None


def record_command(format_name: str) -> str | None:
    """The command that records what this format's logs leave out, if the agent can tell more."""
    agent = agent_of(format_name)
    return f"turnclock record -- {agent.programs[0]}" if agent.telemetry else None


def usual_folders(home: Path, environment: Mapping[str, str]) -> list[Path]:
    """Every folder in which an agent may keep logs, whether or not it exists."""
    places = (place for agent in AGENTS for place in agent.homes)
    return [folder for place in places for folder in place.folders(home, environment)]


def home_variables() -> set[str]:
    """The environment variables that move an agent's logs."""
    places = [place for agent in AGENTS for place in agent.homes]
    return {name for p in places for name in (p.root_variable, p.logs_variable) if name}
