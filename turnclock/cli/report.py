"""`turnclock report`."""

from typing import Annotated

import typer

from turnclock.analyzer.metrics.overview import Grouping
from turnclock.analyzer.metrics.regroup import regroup
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.output.redact import summary_of
from turnclock.analyzer.output.render import Presentation
from turnclock.analyzer.output.views.report import report_view
from turnclock.analyzer.output.views.session import Show
from turnclock.analyzer.settings.config import load_config
from turnclock.analyzer.sources.git import current_commit
from turnclock.cli import options
from turnclock.cli.outputs import Outputs, text_formats
from turnclock.cli.query import described, query_for, read, warn
from turnclock.cli.streams import say
from turnclock.cli.targets import Targets


@options.with_shared_options
def command(
    shared: options.Shared,
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PATH...]",
            help="Logs, saved reports, folders, a session's id, or ID:LINE or LOG:LINE; "
            "- is stdin. [default: the agents' usual folders]",
        ),
    ] = None,
    output: options.Format = "text",
    files: options.Files = None,
    details: Annotated[
        bool, typer.Option("--details", help="Add every finding, table and caveat.")
    ] = False,
    requests: Annotated[bool, typer.Option("--requests", help="Add a row per request.")] = False,
    turns: Annotated[bool, typer.Option("--turns", help="Add a row per turn.")] = False,
    summary: Annotated[
        bool, typer.Option("--summary", help="Leave the long lists and all text out of the JSON.")
    ] = False,
    by: Annotated[
        Grouping | None,
        typer.Option(
            metavar="KEY",
            help="Regroup by day, week, month, agent, version, model, project, session, "
            "tool, command, server (MCP) or commit (of saved reports).",
        ),
    ] = None,
    sort: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="Order the groups, largest first: active, cost, wait, ..."
        ),
    ] = None,
    sample: Annotated[
        bool, typer.Option("--sample", help="Read the bundled synthetic session.")
    ] = False,
    current: Annotated[
        bool, typer.Option("--current", help="The session of the agent that runs this command.")
    ] = False,
    include_copied: options.IncludeCopied = False,
) -> None:
    """Where the time and money went, and what to change, for one session or many."""
    outputs = Outputs(
        output, files, verdicts=False, with_text=text_formats(shared.redact, summary=summary)
    )
    if sort and not by:
        raise TurnclockError("--sort orders the rows of --by; try --by session")
    targets = Targets.typed([*(paths or ()), *([str(options.SAMPLE_LOG)] if sample else ())])
    if current and targets != Targets():
        raise TurnclockError("--current finds its session by itself, so it takes no PATH")
    targets = Targets.current() if current else targets
    is_saved = bool(outputs.formats & {"json", "jsonl"})
    # The logs of a whole history were not made at the commit that happens to be checked out.
    has_commit = is_saved and targets.paths and not (current or sample or by == "commit")
    query = query_for(
        shared,
        load_config(shared.config),
        targets.ids,
        with_text=is_saved and not summary,
        in_each_commit=by == "commit",
        commit=current_commit() if has_commit else None,
        with_changes=True,
        with_running=not current,
        include_copied=include_copied,
    )
    selection = read(targets, query, shared.redact)
    report, sessions = selection.report, selection.report["sessions"]
    if shared.last:
        say(f"newest session: {sessions[0]['session']['path']}")
    if (requests or turns) and (len(sessions) > 1 or by):
        say("--requests and --turns need a single session: name one file, or add --last")
    if by in ("day", "week", "month") and (shared.since or shared.until):
        say(f"--since and --until go by a session's start, so the outer {by}s may be incomplete")
    if output != "text":
        warn(report)
    if by:
        report["groups"] = regroup(by, sessions, sort)
    place = targets.line_in(sessions)
    written = list(map(summary_of, sessions)) if summary else sessions
    outputs.write(
        Presentation(
            {**report, "sessions": written},
            written,
            lambda page: report_view(selection, by, Show(requests, turns, page, details, place)),
            filters=described(query.filters, shared.redact),
        )
    )
