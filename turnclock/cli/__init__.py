"""The commands, one module each. They only wire, and import slow libraries late."""

import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated

import typer

from turnclock.analyzer.model.errors import TurnclockError, os_cause
from turnclock.cli.streams import replace_closed_streams, say

_COMMANDS = "report replay view record check compare export run eval mock schema promptfoo".split()


def make_app(names: Iterable[str] = _COMMANDS) -> typer.Typer:
    app = typer.Typer(
        callback=_root,
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in names:
        module = import_module(f"{__name__}.{name}")
        app.command(name, context_settings=getattr(module, "SETTINGS", None))(module.command)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"turnclock {version('turnclock')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Where an agent run's time and context went, and what failed unseen.

    No logs at hand? Try: turnclock report --sample

    \b
    Exit codes: 0 fine, 1 a budget, case, comparison or run failed,
    2 wrong usage or nothing to read, 3 inconclusive, 130 interrupted.
    """


def run_app() -> None:
    replace_closed_streams()
    try:
        # Setting up only the command that was named saves a tenth of a small report's time.
        named = [name for name in sys.argv[1:2] if name in _COMMANDS]
        make_app(named or _COMMANDS)(prog_name="turnclock")
    except TurnclockError as error:
        for problem in error.args:
            say(f"turnclock: {problem}")
        raise SystemExit(2) from None
    except OSError as error:
        say(f"turnclock: {error.filename or 'error'}: {os_cause(error)}")
        raise SystemExit(2) from None
