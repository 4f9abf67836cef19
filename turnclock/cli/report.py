"""`turnclock report`."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer
from msgspec.structs import replace

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.cli import options
from turnclock.cli.streams import say

if TYPE_CHECKING:
    from turnclock.analyzer.metrics.overview import Grouping
    from turnclock.analyzer.output.render import Presentation
    from turnclock.analyzer.output.views.session import Show
    from turnclock.analyzer.pipeline.run import Collected

NAME = "report"


def command(
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PATH...]",
            help="Logs, folders, a session's id, or LOG:LINE; - is stdin. "
            "[default: the agents' usual folders]",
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
        Literal[
            "day",
            "week",
            "agent",
            "version",
            "model",
            "project",
            "session",
            "tool",
            "command",
            "server",
        ]
        | None,
        typer.Option(
            metavar="KEY",
            help="Regroup by day, week, agent, version, model, project, session, tool, "
            "command or server (MCP).",
        ),
    ] = None,
    sort: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="Order the groups, largest first: active, cost, wait, ..."
        ),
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
    no_cache: options.NoCache = False,
) -> None:
    """One session in detail, or an overview of many."""
    from turnclock.analyzer.output.views.session import Show
    from turnclock.analyzer.pipeline.filters import Filters
    from turnclock.analyzer.pipeline.reduce import Depth
    from turnclock.analyzer.settings.config import load_config
    from turnclock.cli.outputs import Outputs
    from turnclock.cli.reading import described, query_for, read, warn
    from turnclock.cli.targets import Targets

    outputs = Outputs(output, files, verdicts=False)
    if summary and (requests or turns):
        raise TurnclockError("--summary leaves out the lists that --requests and --turns show")
    if sort and not by:
        raise TurnclockError("--sort orders the rows of --by; try --by session")
    targets = Targets.typed(
        [*(paths or ()), *([str(options.sample(options.SAMPLE))] if sample else ())]
    )
    filters = replace(
        Filters.typed(since, until, agent, project, model, last), ids=tuple(targets.ids)
    )
    lists = bool(outputs.formats & {"json", "jsonl"}) and not (summary or last or targets.ids)
    depth = Depth(lists, outputs.draws or by is not None, include_copied)
    query = query_for(load_config(config), depth, forced, jobs, filters, no_cache)
    query = replace(
        query,
        rows_if_alone=not summary,
        expects_logs_in_each_path=bool(targets.paths),
        request_costs=outputs.formats != {"text"},
    )
    collected = read(targets.paths_or_usual_folders(), query, redact)
    sessions = collected.report["sessions"]
    alone = len(sessions) == 1 and not by
    if last:
        say(f"newest session: {sessions[0]['session']['path']}")
    if (requests or turns) and not alone:
        say("--requests and --turns need a single session: name one file, or add --last")
    if output != "text":
        warn(collected.report)
    if by:
        from turnclock.analyzer.pipeline.regroup import regroup

        collected.report["groups"] = regroup(by, collected, sort)
    outputs.write(
        _presentation(
            collected,
            by,
            Show(requests, turns, place=targets.place),
            summary,
            described(filters, redact),
        )
    )


def _presentation(
    collected: "Collected", by: "Grouping | None", show: "Show", summary: bool, filters: str
) -> "Presentation":
    from turnclock.analyzer.output.redact import without_titles
    from turnclock.analyzer.output.render import Presentation
    from turnclock.analyzer.output.views.report import report_view

    report = collected.report
    if summary:
        report = {**report, "sessions": [*map(without_titles, report["sessions"])]}
    return Presentation(
        report,
        report["sessions"],
        lambda page: report_view(collected, by, replace(show, everything=page)),
        filters=filters,
    )
