"""`turnclock run`."""

import os
import shlex
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.cli import options
from turnclock.cli.streams import emit, say
from turnclock.live.agent import settings

if TYPE_CHECKING:
    from turnclock.cli.outputs import Outputs
    from turnclock.live.runs.result import Replayed
    from turnclock.live.runs.single import SingleRun


def command(
    prompt: Annotated[
        str | None,
        typer.Argument(metavar="PROMPT", help="A saved session as --script brings its own."),
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"[default: {settings.DEFAULT_MODEL}]")
    ] = None,
    system: Annotated[
        str | None, typer.Option(metavar="TEXT|FILE", help="The system prompt.")
    ] = None,
    base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="A server that speaks the Messages API.")
    ] = None,
    script: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A script or a saved session; needs no key.")
    ] = None,
    pace: options.Pace = 1,
    yes: options.Yes = False,
    sample: Annotated[bool, typer.Option("--sample", help="Use the bundled script.")] = False,
    workspace: Annotated[
        Path | None, typer.Option(metavar="DIR", help="[default: a fresh temporary folder]")
    ] = None,
    log: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="- streams it to stdout. [default: .turnclock/runs/]"),
    ] = None,
    follow_up: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="A further prompt. Repeatable.")
    ] = None,
    answer: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL", help="The answer to the agent's next question. Repeatable."),
    ] = None,
    interactive: Annotated[
        bool, typer.Option("--interactive", help="Let the agent ask at the terminal.")
    ] = False,
    param: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=JSON", help="A further request parameter. Repeatable."),
    ] = None,
    mcp_config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A file with mcpServers.")
    ] = None,
    shell: Annotated[
        str | None,
        typer.Option(metavar="COMMAND", help="Wraps the bash tool; the command is appended."),
    ] = None,
    timeout: Annotated[str, typer.Option(metavar="TIME", help="For the whole run.")] = (
        f"{settings.TIMEOUT_MS // 60_000}m"
    ),
    request_timeout: Annotated[
        str, typer.Option(metavar="TIME", help="How long a request may stay silent.")
    ] = f"{settings.REQUEST_TIMEOUT_MS // 60_000}m",
    max_requests: Annotated[int, typer.Option(min=1, metavar="N")] = settings.MAX_REQUESTS,
    max_retries: Annotated[
        int, typer.Option(min=0, metavar="N", help="Per request.")
    ] = settings.MAX_RETRIES,
    max_output: Annotated[
        str, typer.Option(metavar="CHARS", help="A longer tool result is cut.")
    ] = f"{settings.MAX_OUTPUT_CHARS // 1000}k",
    output: options.Format = "text",
    files: options.Files = None,
    redact: options.Redact = False,
    config: options.ConfigFile = None,
) -> None:
    """Run an agent turn, log it, and report on it.

    The bash tool is no sandbox: the model's commands run as you.
    Use --shell to wrap them, for instance in bwrap or docker.
    """
    from turnclock.analyzer.settings.config import load_config
    from turnclock.cli.consent import require_consent
    from turnclock.cli.outputs import Outputs, text_formats
    from turnclock.live.agent.tools.mcp_servers import left_out, load_servers
    from turnclock.live.runs.rerun import for_own_tools, refuse_masked_calls, wrapper_for
    from turnclock.live.servers.scripted.loading import load_script

    outputs = Outputs(output, files, verdicts=False, with_text=text_formats(redact))
    prices = load_config(config).prices
    if interactive and not sys.stdin.isatty():
        raise TurnclockError("--interactive needs a terminal; use --answer instead")
    if log and Path(log).resolve() in (file.resolve() for file in outputs.files):
        raise TurnclockError(f"{log}: is named both as the log and with -o")
    script = script or (options.SAMPLE_SCRIPT if sample else None)
    played = load_script(script, pace) if script else None
    recorded = played.recording.prompts if played and played.recording else []
    if prompt is None and not recorded:
        raise TurnclockError("give a PROMPT, or a saved session as --script")
    if workspace:
        refuse_masked_calls(played)
    wrapper = wrapper_for(played, _words(shell or ""))
    require_consent([(played, wrapper)], yes)
    prompt, follow_up = recorded[0] if prompt is None else prompt, follow_up or recorded[1:]
    agent = settings.AgentSettings(
        model=model,
        system=settings.system_prompt(system, Path()),
        base_url=base_url,
        script=played and for_own_tools(played),
        params=dict(map(_parameter, param or ())),
        mcp_servers=load_servers(mcp_config) if mcp_config else {},
        shell=wrapper,
        max_requests=max_requests,
        max_retries=max_retries,
        max_output_chars=int(_positive(max_output, "--max-output")),
        request_timeout_ms=_positive(request_timeout, "--request-timeout"),
    )
    for warning in left_out(agent.mcp_servers):
        say(f"warning: {warning}")
    prompts = [
        os.fsencode(text).decode("utf-8", "replace") for text in (prompt, *(follow_up or ()))
    ]
    timeout_ms = _positive(timeout, "--timeout")

    # The SDK takes seconds to import, so wrong usage is reported before this point.
    from turnclock.live.runs.progress import RunView
    from turnclock.live.runs.single import SingleRun

    view = RunView(say)
    run = SingleRun(agent, prompts, answer or None, timeout_ms, workspace, listeners=[view])
    run.person = view.ask if interactive else None
    with ExitStack() as stack:
        stack.callback(view.close)
        if log == "-":
            run.log = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "log"
            run.log_label, run.listeners = "-", [view, lambda line: emit([line])]
        elif log:
            run.log = Path(log)
        replayed = run.run(prices)
    raise typer.Exit(_conclude(run, replayed, outputs, redact))


def _conclude(run: "SingleRun", replayed: "Replayed", outputs: "Outputs", redact: bool) -> int:
    from turnclock.analyzer.output.render import Presentation
    from turnclock.analyzer.output.views.session import Show, session_view
    from turnclock.live.runs.redact import redacted
    from turnclock.live.runs.rerun import departure_text
    from turnclock.live.runs.result import with_arguments

    result = replayed.result
    if redact:
        (result,) = redacted([result])
    elif result["success"]:
        for line in result["textSegments"][-1].splitlines():
            say(f"> {line}")
    if run.log_label is None:
        say(f"log: {run.log}")
    shown = Presentation(
        result, [result], lambda page: session_view(with_arguments(result), Show(everything=page))
    )
    outputs.write(shown, sys.stderr if run.log_label else sys.stdout)
    if left := result.get("leftRecording"):
        say(f"warning: {departure_text(left)}")
    if not result["success"]:
        hint = "; check the key and the model name" if replayed.access_was_denied else ""
        say(f"turnclock: {result['error'] or 'the turn ended with nothing shown'}{hint}")
    if run.interrupted:
        return 130
    return 0 if result["success"] else 3 if replayed.provider_was_down else 1


def _positive(text: str, option: str) -> float:
    """A time without a unit is in seconds."""
    from turnclock.analyzer.wording.units import parse

    is_time, is_bare = option.endswith("timeout"), text.replace(".", "", 1).isdigit()
    try:
        value = parse(text + "s" * (is_time and is_bare), "ms" if is_time else "chars")
    except TurnclockError as error:
        raise TurnclockError(f"{option}: {error}") from None
    if not value:
        raise TurnclockError(f"{option} must be more than zero")
    return value


def _parameter(text: str) -> tuple[str, Any]:
    from turnclock.analyzer.sources.untyped import loose_json

    key, equals, value = text.partition("=")
    parsed = loose_json(value)
    if not key or not equals or (parsed is value and value.startswith(("{", "["))):
        raise TurnclockError(f"--param {text!r} is not KEY=JSON, such as max_tokens=4000")
    return key, parsed


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise TurnclockError(f"--shell: {str(error).lower()}") from error
