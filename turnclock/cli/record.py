"""`turnclock record`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.cli import options
from turnclock.cli.streams import say

if TYPE_CHECKING:
    from turnclock.analyzer.model.selection import Selection
    from turnclock.analyzer.readers.agent import Agent
    from turnclock.analyzer.verdicts.shapes import CheckResult
    from turnclock.cli.outputs import Outputs

SETTINGS = {"allow_interspersed_args": False}
_CANNOT_RUN = 127  # A shell exits with this if it cannot find the command.


def command(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- COMMAND...]", help="The agent and its arguments."),
    ] = None,
    history: Annotated[
        bool,
        typer.Option(
            "--history", help="Only keep the telemetry, silently, for later commands. For an alias."
        ),
    ] = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="For the recording. [default: .turnclock/recordings/]"),
    ] = None,
    agent: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The agent that a wrapper such as npx starts."),
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(
            min=0, max=65535, metavar="N", help="Without a command, only listen on this port."
        ),
    ] = None,
    upstream: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="Time a program that has no telemetry, by standing before its provider.",
        ),
    ] = None,
    keep_text: Annotated[
        bool, typer.Option("--keep-text", help="Store the conversation text too.")
    ] = False,
    limits: options.Limits = None,
    allow: options.Allow = None,
    output: options.Format = "text",
    files: options.Files = None,
    redact: options.Redact = False,
    config: options.ConfigFile = None,
) -> None:
    """Run an agent with its own telemetry on, and report on it.

    Telemetry shows the retries, dropped replies and exact times that logs leave out. The report
    goes to stderr. The recording also gets a copy of the agent's log.
    """
    from turnclock.analyzer.readers import agent_of
    from turnclock.live.recording.launch import agent_started_by

    if not words and port is None:
        raise TurnclockError("name a command after --, or a --port to listen on")
    words = words or []
    known = agent_of(agent.lower()) if agent else agent_started_by(words)
    known = known if known and known.programs else None
    if history:
        others = (out, upstream, keep_text, limits, allow, files, redact, config, output != "text")
        if any(others):
            raise TurnclockError("--history makes no report, and takes only --agent and --port")
        raise typer.Exit(_record_daily(words, known, port or 0))

    from turnclock.analyzer.settings.config import load_config
    from turnclock.analyzer.sources.folders import RECORDINGS, new_name
    from turnclock.cli.outputs import Outputs, text_formats
    from turnclock.live.recording.session import Recording

    is_default = out is None
    settings, out = load_config(config), out or RECORDINGS / new_name()
    is_gated = limits or settings.budgets
    budgets, allowed = settings.gate(limits, allow) if is_gated else ([], settings.allow)
    outputs = Outputs(
        output, files, verdicts=bool(budgets), with_text=text_formats(redact), to_be_made=out
    )
    recording = Recording(words, known, out, port or 0, keep_text, say, upstream)
    recording.run(meanwhile=_warm_up)

    from turnclock.analyzer.pipeline.run import Query
    from turnclock.analyzer.verdicts.budgets import check
    from turnclock.analyzer.verdicts.shapes import EXIT_CODES
    from turnclock.cli.query import read
    from turnclock.cli.targets import Targets

    try:
        query = Query(prices=settings.prices, with_text=True, with_changes=True)
        selection = read(Targets([str(out)]), query, redact, [budget.figure for budget in budgets])
    except TurnclockError:
        if is_default:  # Commands with no PATH would list it as skipped from now on.
            recording.remove_if_empty()
        say(f"turnclock: nothing was recorded: {recording.likely_cause()}")
        raise typer.Exit(recording.exit_code or EXIT_CODES["inconclusive"]) from None
    result = check(selection.report, budgets, allowed) if budgets else None
    _show(selection, result, outputs)
    say(f"recording: {out}")
    raise typer.Exit(recording.exit_code or EXIT_CODES[result["status"] if result else "pass"])


def _record_daily(words: list[str], agent: "Agent | None", port: int) -> int:
    from turnclock.live.recording.daily import listen_daily, run_daily

    if not words:
        listen_daily(port, say)
        return 0
    try:
        return run_daily(words, agent, port)
    except TurnclockError as error:
        say(f"turnclock: {error}")
        return _CANNOT_RUN


def _warm_up() -> None:
    """Imports what the report needs while the command runs, so that it comes without delay."""
    from importlib import import_module

    for name in (
        "turnclock.cli.query",
        "turnclock.analyzer.output.views.report",
        "turnclock.analyzer.output.render.text",
        "genai_prices",
    ):
        import_module(name)


def _show(selection: "Selection", result: "CheckResult | None", outputs: "Outputs") -> None:
    from turnclock.analyzer.output.render import Presentation
    from turnclock.analyzer.output.views.check import check_outcomes, with_check
    from turnclock.analyzer.output.views.report import report_view
    from turnclock.analyzer.output.views.session import Show

    report = selection.report
    shown = Presentation(
        report,
        report["sessions"],
        lambda page: with_check(report_view(selection, None, Show(everything=page)), result),
        lambda: check_outcomes(result) if result else [],
    )
    outputs.write_files(shown)
    if not outputs.files or outputs.output != "text":
        outputs.print(shown, sys.stderr)
    elif result:
        for outcome in check_outcomes(result):
            say(f"{outcome.status}: {outcome.message}")
