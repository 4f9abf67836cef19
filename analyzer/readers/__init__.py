"""One package for each agent, with all that is known of it. `agents` lists their descriptions."""

import re
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.settings import OWN_AGENT, Settings
from turnclock.analyzer.readers.agent import Agent, Format
from turnclock.analyzer.wording.suggest import unknown_name

if TYPE_CHECKING:
    from turnclock.analyzer.model.report import Identity

# Qwen Code's records look like Claude Code's, so it must be asked first.
_PACKAGES = (
    "pi qwen claude.description codex gemini opencode copilot openclaw atif mini otel".split()
)

OWN_FORMAT = "pi"
"""turnclock's own agent and its servers write their logs in this format."""


@cache
def agents() -> list[Agent]:
    """They are imported on first use, because the status line has time for only one of them."""
    return [import_module(f"{__name__}.{name}").AGENT for name in _PACKAGES]


def formats() -> list[Format]:
    return [known for agent in agents() for known in agent.formats]


@cache
def agent_of(format_name: str) -> Agent:
    """The agent that a format's name, an agent's name or an alias stands for."""
    for agent in agents():
        if format_name in (agent.name, *agent.aliases, *(known.name for known in agent.formats)):
            return agent
    raise TurnclockError(unknown_name("log format", format_name, (f.name for f in formats())))


def format_named(name: str) -> Format:
    own = agent_of("otel" if name.endswith("-telemetry") else name).formats
    return next((known for known in own if known.name == name), own[0])


def add_agent_facts(identity: "Identity", absolute_path: str) -> None:
    """Adds what follows from the session's format, so that later steps need not know the agents."""
    patterns = (a.project_in_path for a in agents() if a.project_in_path and not identity["cwd"])
    filed = next(filter(None, (re.search(pattern, absolute_path) for pattern in patterns)), None)
    identity["agent"] = agent_of(identity["format"]).name
    identity["project"] = filed[1] if filed else identity["cwd"] or None
    identity["recordWith"] = None if identity["telemetry"] else record_command(identity["format"])


def settings_of(identity: "Identity") -> Settings:
    """turnclock's own agent and its servers use pi's format, but have none of pi's settings."""
    agent = agent_of(identity["format"])
    is_ours = identity["origin"] or _is_ours(identity["agentVersion"])
    return OWN_AGENT if is_ours and agent is agent_of(OWN_FORMAT) else agent.settings


def program_of(format_name: str, version: str | None) -> str:
    """The command that people know the writer of a log by."""
    agent = agent_of(format_name)
    return "turnclock" if _is_ours(version) else next(iter(agent.programs), agent.name)


def _is_ours(version: str | None) -> bool:
    return (version or "").startswith("turnclock")


def record_command(format_name: str) -> str | None:
    """The command that records what this format's logs leave out, if the agent can tell more."""
    agent = agent_of(format_name)
    tells_more = agent.telemetry and format_name not in agent.telemetry.silent_formats
    return f"turnclock record -- {agent.programs[0]}" if tells_more else None


def usual_folders(home: Path, environment: Mapping[str, str]) -> list[Path]:
    """Every folder in which an agent may keep logs, whether or not it exists."""
    return [folder for agent in agents() for folder in agent.folders(home, environment)]


def home_variables() -> set[str]:
    """The environment variables that move an agent's logs."""
    places = [place for agent in agents() for place in agent.homes]
    return {name for p in places for name in (p.root_variable, p.logs_variable) if name}
