"""`turnclock replay`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.output.render.plain import plain
from turnclock.analyzer.output.render.waterfall import totals, waterfall
from turnclock.analyzer.output.views.session import about
from turnclock.analyzer.settings.config import Config
from turnclock.cli import options
from turnclock.cli.follow import NOT_FOLLOWABLE, follow_log, show, width
from turnclock.cli.query import query_for, read, refuse_summaries, warn
from turnclock.cli.targets import Targets


def command(
    path: Annotated[
        str | None,
        typer.Argument(metavar="[PATH]", help="One session's log or id, or LOG:LINE; - is stdin."),
    ] = None,
    session_id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="The id of a session in PATH.")
    ] = None,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Keep reading as the log grows, until Ctrl-C.")
    ] = False,
    last: Annotated[bool, typer.Option("--last", help="The newest session.")] = False,
    no_cache: options.NoCache = False,
    forced: options.From = None,
    include_copied: options.IncludeCopied = False,
    redact: options.Redact = False,
) -> None:
    """The session as a waterfall: a row per request and call."""

    if path is None and not last:
        raise TurnclockError("name a log or a session's id, or add --last")
    targets = Targets.typed([] if path is None else [path])
    ids = (*targets.ids, *filter(None, [session_id]))
    shared = options.Shared(last=last, forced=forced, no_cache=no_cache)
    query = query_for(shared, Config(), ids, include_copied=include_copied)
    is_one_file = any(Path(own).is_file() for own in targets.paths)
    if follow and not (is_one_file or last or ids):
        raise TurnclockError(f"{path}: {NOT_FOLLOWABLE}")
    if follow and is_one_file:
        follow_log(targets.paths[0], query, redact)
        return
    selection = read(targets, query, redact and not follow)
    report = selection.report
    if (ids or Path(path or "").is_dir()) and len(report["sessions"]) > 1:
        raise TurnclockError(
            f"{path} holds {len(report['sessions'])} sessions; name one log, or add an id"
        )
    if follow:
        follow_log(report["sessions"][0]["session"]["path"], query, redact)
        return
    refuse_summaries(report, "replay")
    warn(report)
    for session in map(selection.session_with_text, range(len(report["sessions"]))):
        show(
            [
                Text(plain(about(session)), "dim"),
                *waterfall(session, width(), targets.line_in([session])),
                totals(session["timing"], session["bounds"]),
            ]
        )
