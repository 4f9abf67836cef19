"""The parser of the command line."""

from collections.abc import Iterable
from importlib import import_module
from typing import Annotated

import typer

COMMANDS = """report top replay view record history check compare track export run eval mock
    setup statusline schema promptfoo""".split()


def make_app(names: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        callback=_root,
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in names:
        module = import_module(f"{__package__}.{name}")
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
