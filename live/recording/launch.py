"""A command as it must be started for its telemetry to reach us."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from turnclock.analyzer.readers import agents
from turnclock.analyzer.readers.agent import Agent, Launch
from turnclock.analyzer.readers.switching import standard_switches
from turnclock.analyzer.sources.programs import programs_in

_SHIM = '#!/bin/sh\nPATH={path}\nexec {program} "$@"\n'


@dataclass(slots=True)
class Switched:
    argv: list[str]
    environment: dict[str, str]
    notes: list[str]
    overrules_user: bool = False


def agent_started_by(command: str | Sequence[str]) -> Agent | None:
    """The agent that a list of arguments or a shell string runs, directly or through a launcher."""
    programs = programs_in(command if isinstance(command, str) else shlex.join(command))
    return next(
        (
            agent
            for program in programs
            for agent in agents()
            if agent.is_named_by(program, common=True)
        ),
        None,
    )


def switch_on(agent: Agent | None, url: str, launch: Launch, scratch: Path) -> Switched:
    """`scratch` is a folder for wrapper scripts. It must last as long as the command runs."""
    argv = list(launch.arguments)
    if agent is None:
        ours = standard_switches(url, launch)
    elif agent.telemetry:
        ours = agent.telemetry.switches(url, launch)
    else:
        return Switched(argv, dict(launch.environment), [])
    # Headers are meant for the user's own collector, and often hold its key.
    inherited = {
        k: v for k, v in launch.environment.items() if not re.fullmatch(r"OTEL_\w+_HEADERS", k)
    }
    environment = {
        name: value for name, value in (inherited | ours.variables).items() if value is not None
    }
    # A proxy cannot reach our loopback address, so the command must bypass it.
    if any(re.fullmatch("(https?|all)_proxy", name.lower()) for name in environment):
        for name in ("NO_PROXY", "no_proxy"):
            own = environment.get(name) or environment.get(name.swapcase())
            environment[name] = ",".join(filter(None, (own, "127.0.0.1")))
    if agent and ours.arguments:
        named = (i for i, word in enumerate(argv) if agent.is_named_by(word))
        at = next((i for i in named if not i or argv[i - 1] not in ("-p", "--package")), None)
        if at is not None:
            argv[at + 1 : at + 1] = ours.arguments
        else:
            _put_shim_on_path(agent.programs[0], ours.arguments, environment, scratch)
    changes_a_variable = any(
        re.fullmatch(r"OTEL_\w+_(EXPORTER|HEADERS)", name) or ours.variables.get(name, own) != own
        for name, own in launch.environment.items()
        if own
    )
    return Switched(argv, environment, ours.notes, ours.overrules_user or changes_a_variable)


def _put_shim_on_path(
    program: str, arguments: list[str], environment: dict[str, str], scratch: Path
) -> None:
    """A script starts the agent itself, so a stand-in of the agent's name adds the arguments."""
    path, shim = environment.get("PATH", os.defpath), scratch / program
    shim.write_text(_SHIM.format(path=shlex.quote(path), program=shlex.join([program, *arguments])))
    shim.chmod(0o700)
    environment["PATH"] = f"{scratch}{os.pathsep}{path}"
