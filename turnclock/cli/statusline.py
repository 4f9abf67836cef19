"""`turnclock statusline`. It names its agent, since importing all of them would take too long."""

import os
import sys
from contextlib import closing

from turnclock.analyzer.model.clock import now_ms
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.output.render.status_line import status_line
from turnclock.analyzer.pipeline.running.status import status_of
from turnclock.analyzer.pipeline.running.usual_times import UsualTimes
from turnclock.analyzer.pipeline.store import Store
from turnclock.analyzer.readers.claude import STATUS_LINE
from turnclock.analyzer.sources.folders import cache_folder
from turnclock.cli.streams import emit

_USUAL_WIDTH = 200


def command() -> None:
    """Print Claude Code's status line, from the JSON that it sends."""
    if sys.stdin is None or sys.stdin.isatty():
        raise TurnclockError("Claude Code runs this command itself; turnclock setup arranges that")
    session = STATUS_LINE.session_in(sys.stdin.buffer.read())
    columns = os.environ.get("COLUMNS", "")
    with closing(Store(cache_folder())) as store:
        times = UsualTimes.stored(store, [])
        status = status_of(session, times.usual, store, now := now_ms())
        width = int(columns) if columns.isdecimal() else _USUAL_WIDTH
        line = status_line(status, width, not os.environ.get("NO_COLOR")) if status else ""
        emit([f"{line}\n".encode()])
        is_due = times.is_stale(now) and UsualTimes.claim_renewal(store, now)
    if is_due:
        from turnclock.cli.renewal import start_renewal

        start_renewal([])
