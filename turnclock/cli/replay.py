"""`turnclock replay`."""

import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from turnclock.analyzer.metrics.changes import ChangeTracker
from turnclock.analyzer.model.errors import TurnclockError, UnreadableLog
from turnclock.analyzer.output.redact import Redactor
from turnclock.analyzer.output.render.plain import plain
from turnclock.analyzer.output.render.text import printed, screen_width
from turnclock.analyzer.output.render.waterfall import GrowingWaterfall, heading, totals, waterfall
from turnclock.analyzer.output.views.session import about
from turnclock.analyzer.pipeline.follow import Follower
from turnclock.analyzer.readers.agent import JsonLines
from turnclock.analyzer.readers.identify import identify
from turnclock.analyzer.settings.config import Config
from turnclock.analyzer.sources.files import is_compressed
from turnclock.cli import options
from turnclock.cli.query import query_for, read, warn
from turnclock.cli.streams import emit, say
from turnclock.cli.targets import Targets

_POLL_SECONDS = 0.2


def command(
    path: Annotated[
        str,
        typer.Argument(metavar="PATH", help="One session's log or id, or LOG:LINE; - is stdin."),
    ],
    session_id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="The id of a session in PATH.")
    ] = None,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Keep reading as the log grows, until Ctrl-C.")
    ] = False,
    no_cache: options.NoCache = False,
    forced: options.From = None,
    include_copied: options.IncludeCopied = False,
    redact: options.Redact = False,
) -> None:
    """The session as a waterfall: a row per request and call."""

    targets = Targets.typed([path])
    ids = (*targets.ids, *filter(None, [session_id]))
    shared = options.Shared(forced=forced, no_cache=no_cache)
    query = query_for(shared, Config(), ids, include_copied=include_copied)
    if follow:
        if not Path(path).is_file() or is_compressed(Path(path)):
            raise TurnclockError(f"{path}: --follow needs a file that exists and is not compressed")
        _refuse_unless_it_grows(path)
        try:
            _follow(Follower(Path(path), query.forced, include_copied), redact)
        except UnreadableLog as error:
            raise TurnclockError(f"{path}: {error}") from error
        return
    selection = read(targets.paths_or_usual_folders(), query, redact)
    report = selection.report
    if (ids or Path(path).is_dir()) and len(report["sessions"]) > 1:
        raise TurnclockError(
            f"{path} holds {len(report['sessions'])} sessions; name one log, or add an id"
        )
    warn(report)
    for session in map(selection.session_with_text, range(len(report["sessions"]))):
        _show(
            [
                Text(plain(about(session)), "dim"),
                *waterfall(session, _width(), targets.line_in([session])),
                totals(session["timing"], session["bounds"]),
            ]
        )


def _refuse_unless_it_grows(path: str) -> None:
    with suppress(UnreadableLog):  # A young log may not show its format yet.
        known, _ = identify(Path(path))
        if not isinstance(known, JsonLines) or known.is_document:
            raise TurnclockError(
                f"{path}: does not grow line by line; follow it with turnclock view"
            )


def _width() -> int:
    return screen_width(sys.stdout.isatty())


def _show(lines: list[Text]) -> bool:
    return emit([printed(list(lines), _width(), sys.stdout.isatty()).encode()])


def _follow(follower: Follower, redacted: bool) -> None:
    followed: dict[int, tuple[ChangeTracker, GrowingWaterfall]] = {}
    warned: set[object] = set()
    redactor = Redactor()
    is_open = _show([heading(_width(), "1 cell = 1s")])
    erase = b""  # On a terminal, new rows replace the totals, which then follow them.
    while is_open:
        if follower.was_replaced():
            say("the log was replaced or got shorter; starting again")
            follower.restart()
            followed, warned, erase = {}, set(), b""
        for index, session in enumerate(follower.poll()):
            tracker, rows = followed.setdefault(index, (ChangeTracker(), GrowingWaterfall()))
            changes = tracker.changes(session)
            for thread in changes.threads if redacted else ():
                requests, calls = thread.requests, thread.calls
                requests.update(zip(requests, redactor.requests([*requests.values()]), strict=True))
                calls.update(zip(calls, redactor.rows([*calls.values()]), strict=True))
            if lines := rows.rows(changes, _width()):
                lines.append(totals(changes.timing, changes.bounds))
                lines[-1].truncate(_width() - 1)
                is_open = emit([erase]) and _show(lines)
                erase = b"\x1b[A\x1b[K" if sys.stdout.isatty() else b""
            for damage in (d for thread in session.family() for d in thread.damage):
                if damage.line and damage not in warned:
                    problem = damage.code if redacted else damage.message
                    say(f"warning: line {damage.line}: {problem}")
                    warned.add(damage)
                    erase = b""
        time.sleep(_POLL_SECONDS)
