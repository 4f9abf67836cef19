"""`turnclock mock`."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

import typer

from turnclock.cli import options
from turnclock.cli.streams import emit, say, wait_for_stop


def command(
    path: Annotated[Path, typer.Argument(metavar="SCRIPT", help="A script or a saved session.")],
    port: options.Port = 0,
    log: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the requests as a session log.")
    ] = None,
    pace: options.Pace = 1,
    yes: options.Yes = False,
) -> None:
    """Serve a scripted model to an agent.

    It speaks the protocols of Anthropic, OpenAI and Gemini.
    The first line on stdout is its URL.
    """
    from turnclock.cli.consent import require_consent
    from turnclock.live.runs.rerun import refuse_masked_calls, refuse_to_unwrap
    from turnclock.live.servers.loopback import base_urls
    from turnclock.live.servers.scripted.loading import load_script
    from turnclock.live.servers.scripted.script import header_facts
    from turnclock.live.servers.scripted.server import serving
    from turnclock.live.servers.server_log import ServerLog

    script = load_script(path, pace)
    refuse_to_unwrap(script)
    refuse_masked_calls(script)
    require_consent([(script, ())], yes)
    facts = header_facts(script.recording)
    with ExitStack() as stack:
        written = log and stack.enter_context(closing(ServerLog(log, True, True, facts)))
        url = stack.enter_context(serving(script, log=written or None, port=port)).url

        def announce() -> None:
            emit([f"{url}\n".encode()])
            variables = " ".join(f"{name}={value}" for name, value in base_urls(url).items())
            say(f"Start your agent with {variables} and any key. Press Ctrl-C to stop.")

        wait_for_stop(announce)
    if written and (problem := written.problem()):
        say(f"warning: {problem}")
