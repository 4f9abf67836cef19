"""`turnclock setup`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.output.render.plain import plain
from turnclock.cli.consent import agrees
from turnclock.cli.streams import emit


def command(
    remove: Annotated[bool, typer.Option("--remove", help="Undo what setup did.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
) -> None:
    """Install a skill in the agents, and a status line in Claude Code.

    With the skill, an agent can answer "why was this session slow?" itself.
    """
    from turnclock.analyzer.readers import agents
    from turnclock.live.setup.plan import plan

    planned = plan(Path.home(), os.environ, remove)
    if planned.changes:
        _print("This will:", *(f"  {change.said}" for change in planned.changes), *planned.kept)
        if not (yes or agrees("Go ahead?", "nothing was changed; add --yes to make these changes")):
            raise TurnclockError("nothing was changed")
        # An agent may have written its settings while we were asking.
        plan(Path.home(), os.environ, remove).apply()
        _print("Done." if remove else 'Done. Restart your agent, and ask it "why was this slow?"')
    else:
        _print("Nothing to remove." if remove else "Everything is set up already.", *planned.kept)
    if not remove:
        programs = [agent.programs[0] for agent in agents() if agent.telemetry]
        aliases = (f"  alias {name}='turnclock record --history -- {name}'" for name in programs)
        _print(
            "", "To record the retries that logs leave out, add to your shell's profile:", *aliases
        )


def _print(*lines: str) -> None:
    emit(f"{plain(line)}\n".encode() for line in lines)
