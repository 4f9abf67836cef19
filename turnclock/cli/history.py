"""`turnclock history`."""

from typing import Annotated

import typer

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.pipeline import store
from turnclock.analyzer.pipeline.filters import is_one_of
from turnclock.analyzer.pipeline.history.entries import HistoryFolder
from turnclock.analyzer.pipeline.history.keeper import kept_sessions
from turnclock.analyzer.sources.ci import in_ci
from turnclock.analyzer.sources.folders import cache_folder
from turnclock.analyzer.wording.units import counted
from turnclock.cli.streams import print_line, say

_FEWEST_ID_CHARS = 6


def command(
    forget: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Delete what is kept of this session, or of `all`."),
    ] = None,
    is_on: Annotated[
        bool | None,
        typer.Option("--on/--off", help="Keep and use the history, or stop. [default: on]"),
    ] = None,
) -> None:
    """The figures that are kept for when agents delete their logs."""
    history = HistoryFolder()
    if forget is not None:
        print_line(_forget(history, forget))
        store.clear(cache_folder())  # It has the titles of sessions whose logs are gone.
    if is_on is not None:
        history.switch(off=not is_on)
    entries, skipped = history.read()
    for item in skipped:
        say(f"warning: {item['path']}: {item['reason']}")
    kept = counted(len(kept_sessions(entries)), "session")
    print_line(f"{history.path} holds the figures of {kept}, without titles or conversation text.")
    if history.is_off:
        print_line("The history is off, so nothing is kept or used. --on starts it again.")
    elif in_ci():
        print_line("Nothing is kept or used here, since the variable CI or TF_BUILD is set.")
    elif forget == "all":
        print_line("The next report starts keeping sessions again, unless you run this with --off.")


def _forget(history: HistoryFolder, typed: str) -> str:
    """A session without an id goes by the path of its log."""
    if typed == "all":
        history.forget_all()
        return "Forgot every session."
    named = [
        (r["session"]["id"] or r["session"]["path"], r) for r in kept_sessions(history.read()[0])
    ]
    found = [(name, record) for name, record in named if is_one_of(name, (typed,))]
    ids = {name for name, _ in found}
    if not found:
        raise TurnclockError(f"{typed}: no kept session has that id")
    if typed not in ids and (len(ids) > 1 or len(typed) < _FEWEST_ID_CHARS):
        raise TurnclockError(f"{typed!r} may mean more than one session; give more of the id")
    whole = typed if typed in ids else ids.pop()
    for record in (own for name, own in found if name == whole):
        history.forget(record)
    return f"Forgot {whole}. It is not kept again, and reports count it only while its log exists."
