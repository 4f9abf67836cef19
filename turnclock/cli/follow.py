"""`replay --follow`: rows as the log grows, above the totals and the ticking state."""

import sys
import time
from contextlib import closing, suppress
from pathlib import Path

from rich.text import Text

from turnclock.analyzer.model.clock import now_ms
from turnclock.analyzer.model.errors import TurnclockError, UnreadableLog
from turnclock.analyzer.output.redact import Redactor
from turnclock.analyzer.output.render.text import printed, screen_width
from turnclock.analyzer.output.render.top import state_line
from turnclock.analyzer.output.render.waterfall import heading
from turnclock.analyzer.pipeline.follow import Follower
from turnclock.analyzer.pipeline.run import Query
from turnclock.analyzer.pipeline.store import Store
from turnclock.analyzer.readers.agent import JsonLines
from turnclock.analyzer.readers.identify import identify
from turnclock.analyzer.sources.files import is_compressed
from turnclock.cli.steps import Steps
from turnclock.cli.streams import emit, say

_POLL_SECONDS = 0.2
NOT_FOLLOWABLE = "--follow needs a file that exists and is not compressed"


def follow_log(path: str, query: Query, redacted: bool) -> None:
    if not Path(path).is_file() or is_compressed(Path(path)):
        raise TurnclockError(f"{path}: {NOT_FOLLOWABLE}")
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


def width() -> int:
    return screen_width(sys.stdout.isatty())


def show(lines: list[Text]) -> bool:
    return emit([printed(list(lines), width(), sys.stdout.isatty()).encode()])


def _follow(path: Path, query: Query, redacted: bool) -> None:
    """On a terminal, the totals and the ticking state stay below the rows."""
    # A replay without --follow looks at no process, so it need not import these.
    from turnclock.analyzer.pipeline.running.monitor import Monitor
    from turnclock.analyzer.pipeline.running.usual_times import UsualTimes
    from turnclock.analyzer.sources.processes import Processes

    steps = Steps(Follower(path, query.forced, query.include_copied), redacted)
    is_terminal, warned = sys.stdout.isatty(), set[object]()
    shown: object = None
    erase = b""
    is_open = show([heading(width(), "1 cell = 1s")])
    with closing(Store(query.cache_folder)) as store:
        monitor = Monitor([path], None, store, Processes())
        usual = UsualTimes.stored(store, []).usual
        while is_open:
            notes = []
            if steps.restart_if_replaced():
                notes, warned = ["the log was replaced or got shorter; starting again"], set()
            rows = steps.new_rows(width())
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
                    line.truncate(width() - 1)
                is_open = emit([erase])
                for note in notes:
                    say(note)
                is_open = is_open and show([*rows, *footer])
                erase = b"\x1b[A\x1b[K" * len(footer) if is_terminal else b""
            time.sleep(_POLL_SECONDS)
