"""`turnclock top`."""

import os
import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated, Literal

import typer

from turnclock.analyzer.model.clock import now_ms
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.report import SCHEMA_VERSION
from turnclock.analyzer.model.running import Frame, RunningAgent
from turnclock.analyzer.pipeline.running.monitor import Monitor
from turnclock.analyzer.pipeline.running.usual_times import UsualTimes
from turnclock.analyzer.pipeline.store import Store
from turnclock.analyzer.settings.config import Config, load_config
from turnclock.analyzer.sources.folders import cache_folder
from turnclock.analyzer.sources.processes import Processes
from turnclock.cli import options
from turnclock.cli.streams import emit
from turnclock.cli.targets import Targets


def command(
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PATH...]",
            help="Logs, folders or a session's id. [default: the agents' usual folders]",
        ),
    ] = None,
    once: Annotated[
        bool, typer.Option("--once", help="Print one frame, as it does without a terminal.")
    ] = False,
    output: Annotated[
        Literal["text", "json"],
        typer.Option("--format", metavar="FORMAT", help="For that frame: text or json."),
    ] = "text",
    bell: Annotated[
        bool, typer.Option("--bell", help="Ring when an agent needs you, or becomes slow.")
    ] = False,
    redact: options.Redact = False,
    config: options.ConfigFile = None,
) -> None:
    """What each running agent is doing now, and whether that is usual."""
    targets, settings = Targets.typed(paths or ()), load_config(config)
    named = [Path(os.path.expanduser(path)) for path in targets.paths]
    is_screen = sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()
    is_once = once or output == "json" or not is_screen
    for path in named:
        if (is_once or path.exists() or str(path) == "-") and not (path.is_file() or path.is_dir()):
            raise TurnclockError(f"{path}: no such file or folder")
    with closing(Store(cache_folder())) as store:
        monitor = Monitor(named, settings.prices, store, Processes(), tuple(targets.ids))
        with closing(monitor), settings.prices.remembered_in(store):
            if is_once:
                if not (rows := _one_look(monitor, store, settings)) and targets.ids:
                    raise TurnclockError(f"{targets.ids[0]}: no running session has that id")
                _print(rows, output, redact)
            else:
                from turnclock.cli.top_screen import Screen

                Screen(monitor, store, bell, redact).run()


def _one_look(monitor: Monitor, store: Store, settings: Config) -> list[RunningAgent]:
    times = UsualTimes.stored(store, monitor.paths)
    rows = monitor.look(times.usual, now := now_ms())
    if not times.is_stale(now, size := monitor.history_size()):
        return rows
    from turnclock.analyzer.metrics.usual import usual_of
    from turnclock.cli.query import query_for, sessions_in

    times = UsualTimes({}, now, size)
    with suppress(TurnclockError):  # There may be no session at all.
        query = query_for(options.Shared(), settings)
        report = sessions_in(monitor.paths, query).report
        times = UsualTimes(usual_of(report["sessions"]), now, size)
    times.keep(store, monitor.paths)
    return monitor.look(times.usual, now_ms())


def _print(rows: list[RunningAgent], output: str, redact: bool) -> None:
    if redact:
        from turnclock.analyzer.output.redact import Redactor

        rows = Redactor().agents(rows)
    if output == "json":
        from turnclock.analyzer.output.render.data import indented

        emit(indented(Frame(schemaVersion=SCHEMA_VERSION, agents=rows)))
        return
    from turnclock.analyzer.output.render.text import printed, screen_width
    from turnclock.analyzer.output.render.top import headline, table

    width = screen_width(is_terminal := sys.stdout.isatty())
    lines = [headline(rows), *(table(rows, width) if rows else ())]
    emit([printed(lines, width, is_terminal).encode()])
