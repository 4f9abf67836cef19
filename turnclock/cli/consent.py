"""Asking first, as before the calls in a saved session are run again."""

import shlex
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.cli.streams import say

if TYPE_CHECKING:
    from turnclock.live.servers.scripted.script import Script


def require_consent(reruns: Iterable[tuple["Script | None", Sequence[str]]], yes: bool) -> None:
    """Each script comes with the wrapper in which its commands would run."""
    from turnclock.live.servers.scripted.loading import saved_calls

    calls: dict[str, None] = {}
    for script, wrapper in reruns:
        if own := saved_calls(script):
            calls |= dict.fromkeys([f"wrapper: {shlex.join(wrapper)}", *own] if wrapper else own)
    if not calls or yes:
        return
    say("The saved session makes these calls, which can reach outside the workspace:")
    for call in calls:
        say(f"  {call}")
    if not agrees("Run them as you?", "these calls would run as you; add --yes to allow that"):
        raise TurnclockError("nothing was run")


def agrees(question: str, without_a_terminal: str) -> bool:
    """Where nobody can be asked, it raises an error with the second text."""
    if not (sys.stdin and sys.stdin.isatty()):
        raise TurnclockError(without_a_terminal)
    say(f"{question} [y/N]")
    return sys.stdin.readline().strip().lower() in ("y", "yes")
