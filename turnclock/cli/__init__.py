"""The commands, one module each. They only wire, and import slow libraries late."""

import sys

from turnclock.analyzer.model.errors import TurnclockError, os_cause
from turnclock.cli.streams import replace_closed_streams, say


def run_app() -> None:
    replace_closed_streams()
    try:
        if sys.argv[1:] == ["statusline"]:  # It runs every few seconds, and needs no parser.
            from turnclock.cli.statusline import command

            command()
            raise SystemExit(0)
        from turnclock.cli.app import COMMANDS, make_app

        # Setting up only the command that was named saves a tenth of a small report's time.
        named = [name for name in sys.argv[1:2] if name in COMMANDS]
        make_app(named or COMMANDS)(prog_name="turnclock")
    except TurnclockError as error:
        for problem in error.args:
            say(f"turnclock: {problem}")
        raise SystemExit(2) from None
    except OSError as error:
        say(f"turnclock: {error.filename or 'error'}: {os_cause(error)}")
        raise SystemExit(2) from None
