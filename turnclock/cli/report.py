"""`turnclock report`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.cli import options
from turnclock.cli.streams import say

if TYPE_CHECKING:
    from turnclock.analyzer.metrics.overview import Grouping
    from turnclock.analyzer.output.render import Presentation
    from turnclock.analyzer.pipeline.run import Collected

NAME = "report"


def command(
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PATH...]",
            help="Logs or folders of logs; - is stdin. [default: the agents' usual folders]",
        ),
    ] = None,
    output: options.Format = "text",
    files: options.Files = None,
    requests: Annotated[bool, typer.Option("--requests", help="Add a row per request.")] = False,
    turns: Annotated[bool, typer.Option("--turns", help="Add a row per turn.")] = False,
    summary: Annotated[
        bool, typer.Option("--summary", help="Leave the long lists out of the JSON.")
    ] = False,
    by: Annotated[
        Literal["day", "agent", "model", "project", "tool"] | None,
        typer.Option(help="Regroup the overview."),
    ] = None,
    last: options.Last = False,
    since: options.Since = None,
    until: options.Until = None,
    agent: options.Agents = None,
    project: options.Projects = None,
    model: options.Models = None,
    sample: Annotated[
        bool, typer.Option("--sample", help="Read the bundled synthetic session.")
    ] = False,
    forced: options.From = None,
    include_copied: options.IncludeCopied = False,
    redact: options.Redact = False,
    config: options.ConfigFile = None,
    jobs: options.Jobs = None,
) -> None:
    """One session in detail, or an overview of many."""
    from turnclock.analyzer.pipeline.filters import Filters
    from turnclock.analyzer.pipeline.reduce import Depth
    from turnclock.analyzer.settings.config import load_config
    from turnclock.cli.outputs import Outputs
    from turnclock.cli.reading import query_for, read, warn

    outputs = Outputs(output, files, verdicts=False)
    if summary and (requests or turns):
        raise TurnclockError("--summary leaves out the lists that --requests and --turns show")
    filters = Filters.typed(since, until, agent, project, model, last)
    lists = bool(outputs.formats & {"json", "jsonl"}) and not summary and not last
    depth = Depth(lists, outputs.draws or by == "model", include_copied)
    query = query_for(load_config(config), depth, forced, jobs, filters)
    query = replace(
        query,
        rows_if_alone=not summary,
        expects_logs_in_each_path=bool(paths),
        request_costs=outputs.formats != {"text"},
    )
    paths = [*(paths or ()), *([str(options.sample(options.SAMPLE))] if sample else ())]
    collected = read(paths or _usual_folders(), query, redact)
    sessions = collected.report["sessions"]
    alone = len(sessions) == 1 and not by
    if last:
        say(f"newest session: {sessions[0]['session']['path']}")
    if (requests or turns) and not alone:
        say("--requests and --turns need a single session: name one file, or add --last")
    if output != "text":
        warn(collected.report)
    outputs.write(_presentation(collected, by, requests, turns))


def _usual_folders() -> list[str]:
    from turnclock.analyzer.readers import usual_folders

    folders = usual_folders(Path.home(), os.environ)
    found = [str(folder) for folder in folders if folder.is_dir()]
    if not found:
        looked = ", ".join(map(str, folders))
        raise TurnclockError(
            f"no agent's logs found; name a PATH or try --sample. Looked in {looked}"
        )
    say(f"looking in {', '.join(found)}")
    return found


def _presentation(
    collected: "Collected", by: "Grouping | None", requests: bool, turns: bool
) -> "Presentation":
    from turnclock.analyzer.output.render import Presentation
    from turnclock.analyzer.output.views.report import report_view
    from turnclock.analyzer.output.views.session import Show

    report = collected.report
    if by:
        from turnclock.analyzer.pipeline.regroup import regroup

        report["groups"] = regroup(by, collected)
    return Presentation(
        report,
        report["sessions"],
        lambda page: report_view(collected, by, Show(requests, turns, page)),
    )
