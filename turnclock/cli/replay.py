"""`turnclock replay`."""

import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from turnclock.analyzer.model.clock import now_ms
from turnclock.analyzer.model.errors import TurnclockError, UnreadableLog
from turnclock.analyzer.output.redact import Redactor
from turnclock.analyzer.output.render.plain import plain
from turnclock.analyzer.output.render.text import printed, screen_width
from turnclock.analyzer.output.render.top import state_line
from turnclock.analyzer.output.render.waterfall import heading, totals, waterfall
from turnclock.analyzer.output.views.session import about
from turnclock.analyzer.pipeline.follow import Follower
from turnclock.analyzer.pipeline.run import Query
from turnclock.analyzer.pipeline.running.history import History
from turnclock.analyzer.pipeline.running.monitor import Monitor
from turnclock.analyzer.pipeline.store import Store
from turnclock.analyzer.readers.agent import JsonLines
from turnclock.analyzer.readers.identify import identify
from turnclock.analyzer.settings.config import Config
from turnclock.analyzer.sources.files import is_compressed
from turnclock.analyzer.sources.processes import Processes
from turnclock.cli import options
from turnclock.cli.query import query_for, read, warn
from turnclock.cli.steps import Steps
from turnclock.cli.streams import emit, say
from turnclock.cli.targets import Targets

_POLL_SECONDS = 0.2
_NOT_FOLLOWABLE = "--follow needs a file that exists and is not compressed"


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
        raise TurnclockError(f"{path}: {_NOT_FOLLOWABLE}")
    if follow and is_one_file:
        _follow_if_it_grows(targets.paths[0], query, redact)
        return
    selection = read(targets.paths_or_usual_folders(), query, redact and not follow)
    report = selection.report
    if (ids or Path(path or "").is_dir()) and len(report["sessions"]) > 1:
        raise TurnclockError(
            f"{path} holds {len(report['sessions'])} sessions; name one log, or add an id"
        )
    if follow:
        _follow_if_it_grows(report["sessions"][0]["session"]["path"], query, redact)
        return
    warn(report)
    for session in map(selection.session_with_text, range(len(report["sessions"]))):
        _show(
            [
                Text(plain(about(session)), "dim"),
                *waterfall(session, _width(), targets.line_in([session])),
                totals(session["timing"], session["bounds"]),
            ]
        )


def _follow_if_it_grows(path: str, query: Query, redacted: bool) -> None:
    if not Path(path).is_file() or is_compressed(Path(path)):
        raise TurnclockError(f"{path}: {_NOT_FOLLOWABLE}")
    with suppress(UnreadableLog):  # A young log may not show its format yet.
        known, _ = identify(Path(path))
        if not isinstance(known, JsonLines) or known.is_document:
            raise TurnclockError(
                f"{path}: does not grow line by line; follow it with turnclock top"
            )
    try:
        _follow(Path(path), query, redacted)
    except UnreadableLog as error:
        raise TurnclockError(f"{path}: {error}") from error


def _width() -> int:
    return screen_width(sys.stdout.isatty())


def _show(lines: list[Text]) -> bool:
    return emit([printed(list(lines), _width(), sys.stdout.isatty()).encode()])


def _follow(path: Path, query: Query, redacted: bool) -> None:
    """On a terminal, the totals and the ticking state stay below the rows."""
    steps = Steps(Follower(path, query.forced, query.include_copied), redacted)
    is_terminal, warned = sys.stdout.isatty(), set[object]()
    shown: object = None
    erase = b""
    is_open = _show([heading(_width(), "1 cell = 1s")])
    with closing(Store(query.cache_folder)) as store:
        monitor = Monitor([path], None, store, Processes())
        usual = History.stored(store, []).usual
        while is_open:
            notes = []
            if steps.restart_if_replaced():
                notes, warned = ["the log was replaced or got shorter; starting again"], set()
            rows = steps.new_rows(_width())
            for damage in (d for d in steps.damage if d.line and d not in warned):
                notes.append(
                    f"warning: line {damage.line}: {damage.code if redacted else damage.message}"
                )
                warned.add(damage)
            agents = monitor.look(usual, now_ms())[:1]
            agents = Redactor().agents(agents) if redacted else agents
            footer = [steps.totals.copy(), *(state_line(agent) for agent in agents)]
            # In a pipe, a line for each second would bury the rows.
            states = [(agent["state"], agent["doing"], agent["attempt"]) for agent in agents]
            if rows or notes or shown != (footer if is_terminal else states):
                shown = [line.copy() for line in footer] if is_terminal else states
                for line in footer:
                    line.truncate(_width() - 1)
                is_open = emit([erase])
                for note in notes:
                    say(note)
                is_open = is_open and _show([*rows, *footer])
                erase = b"\x1b[A\x1b[K" * len(footer) if is_terminal else b""
            time.sleep(_POLL_SECONDS)
