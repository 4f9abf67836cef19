"""Asking before the commands in another agent's log are run."""

import sys
from collections.abc import Sequence

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.cli.streams import say


def list_calls(calls: Sequence[str]) -> None:
    say("This session's calls come from a real project. Its paths may lie outside the workspace:")
    for call in calls:
        say(f"  {call}")


def require_consent(calls: Sequence[str], yes: bool) -> None:
    if not calls or yes:
        return
    list_calls(calls)
    if not (sys.stdin and sys.stdin.isatty()):
        raise TurnclockError("these calls would run as you; add --yes to allow that")
    say("Run them as you? [y/N]")
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise TurnclockError("nothing was run")
