"""`turnclock replay`."""

import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from turnclock.analyzer.model.errors import TurnclockError, UnreadableLog
from turnclock.cli import options
from turnclock.cli.streams import emit, say

if TYPE_CHECKING:
    from rich.text import Text

    from turnclock.analyzer.model.report import SessionReport
    from turnclock.analyzer.pipeline.follow import Follower

NAME = "replay"
_POLL_SECONDS = 0.2


def command(
    path: Annotated[str, typer.Argument(metavar="PATH", help="One session's log; - is stdin.")],
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Keep reading as the log grows, until Ctrl-C.")
    ] = False,
    forced: options.From = None,
    include_copied: options.IncludeCopied = False,
    redact: options.Redact = False,
) -> None:
    """The session as a waterfall: a row per request and call."""
    from rich.text import Text

    from turnclock.analyzer.output.render.plain import plain
    from turnclock.analyzer.output.render.waterfall import totals, waterfall
    from turnclock.analyzer.output.views.session import about
    from turnclock.analyzer.pipeline.follow import Follower
    from turnclock.analyzer.pipeline.reduce import Depth
    from turnclock.analyzer.settings.config import Config
    from turnclock.analyzer.sources.files import is_compressed
    from turnclock.cli.reading import query_for, read, warn

    query = query_for(Config(), Depth(include_copied=include_copied), forced, None)
    if follow:
        if not Path(path).is_file() or is_compressed(Path(path)):
            raise TurnclockError(f"{path}: --follow needs a file that exists and is not compressed")
        try:
            _follow(Follower(Path(path), query.forced), redact)
        except UnreadableLog as error:
            raise TurnclockError(f"{path}: {error}") from error
        return
    is_folder = Path(path).is_dir()
    query = replace(query, depth=replace(query.depth, rows=not is_folder), rows_if_alone=True)
    report = read([path], query, redact).report
    if is_folder and len(report["sessions"]) > 1:
        raise TurnclockError(f"{path} holds {len(report['sessions'])} sessions; name one log")
    warn(report)
    for session in report["sessions"]:
        _show([Text(plain(about(session)), "dim"), *waterfall(session, _width()), totals(session)])


def _width() -> int:
    from turnclock.analyzer.output.render.text import screen_width

    return screen_width(sys.stdout.isatty())


def _show(lines: list["Text"]) -> bool:
    from turnclock.analyzer.output.render.text import printed

    return emit([printed(list(lines), _width(), sys.stdout.isatty()).encode()])


def _follow(follower: "Follower", redacted: bool) -> None:
    from turnclock.analyzer.output.redact import redact
    from turnclock.analyzer.output.render.waterfall import heading, totals

    shown: dict[object, str] = {}
    warned: set[int | None] = {None}
    is_open = _show([heading(_width(), "1 cell = 1s")])
    # On a terminal the totals stay on the last line.
    erase = b""
    while is_open:
        if follower.has_shrunk():
            say("the log got shorter; starting again")
            follower.restart()
            shown.clear()
        if report := follower.poll():
            if redacted:
                redact([report], [])
            if rows := _news(report, shown):
                line = totals(report)
                line.truncate(_width() - 1)
                is_open = emit([erase]) and _show([*rows, line])
                erase = b"\x1b[A\x1b[K" if sys.stdout.isatty() else b""
            for warning in (w for w in report["warnings"] if w["line"] not in warned):
                say(f"warning: line {warning['line']} was skipped: {warning['message']}")
                warned.add(warning["line"])
                erase = b""
        time.sleep(_POLL_SECONDS)


def _news(report: "SessionReport", shown: dict[object, str]) -> list["Text"]:
    """Rows that have ended. One that later records change is shown again, marked."""
    from turnclock.analyzer.output.render.waterfall import FOLLOW_CELL_MS, in_order, row
    from turnclock.analyzer.output.views.spans import STILL_OPEN, spans_of

    news = []
    seen: Counter[tuple[int, str]] = Counter()
    for span in in_order(spans_of(report)):
        seen[span.thread, span.name] += 1
        key, state = (
            (span.thread, span.name, seen[span.thread, span.name]),
            span.time + span.outcome,
        )
        if span.outcome not in STILL_OPEN and shown.get(key) != state:
            span.name = f"↻ {span.name}" if key in shown else span.name
            news.append(row(span, 0, (span.length or 0) // FOLLOW_CELL_MS, _width()))
            shown[key] = state
    return news
