"""What changed in a growing session, measured without building a whole report each time."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from turnclock.analyzer.metrics.bounds import bounds_of
from turnclock.analyzer.metrics.breakdown import Work
from turnclock.analyzer.metrics.rows import call_columns, request_columns, timed_columns
from turnclock.analyzer.metrics.summary import timing_of
from turnclock.analyzer.metrics.text import call_text, request_text
from turnclock.analyzer.model.report import Bounds, RequestRow, Timed, Timing, ToolEvent
from turnclock.analyzer.model.session import Session
from turnclock.analyzer.model.table import Columns, Rows


class ThreadChanges(Struct):
    """The rows that are new or different, each by its number in the thread's list."""

    thread: int
    """0 is the main thread. Subagents are numbered in the order in which they appeared."""
    requests: dict[int, RequestRow]
    calls: dict[int, ToolEvent]
    compactions: dict[int, Timed]


class Changes(Struct):
    timing: Timing
    bounds: Bounds
    threads: list[ThreadChanges]


class ChangeTracker:
    """Remembers one session's spans. All times in its rows count from the session's start."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[str, str | None], int] = {}
        self._states: dict[tuple[int, str], Sequence[object]] = {}

    def changes(self, session: Session) -> Changes:
        work = Work.of(session)
        origin, numbers = work.wall.start or 0, self._numbers
        found = [self._thread(session, 0, origin, work)]
        for thread in session.family()[1:]:
            number = numbers.setdefault((thread.path, thread.id), len(numbers) + 1)
            found.append(self._thread(thread, number, origin, Work.of(thread)))
        timing = timing_of(session, work)
        return Changes(timing, bounds_of(session, timing, work.wall), found)

    def _thread(self, thread: Session, number: int, origin: int, work: Work) -> ThreadChanges:
        def changed(kind: str, spans: Sequence[Any], states: Sequence[object]) -> dict[int, Any]:
            before = self._states.get((number, kind), [])
            self._states[number, kind] = states
            new = (i for i, state in enumerate(states) if i >= len(before) or before[i] != state)
            return {index + 1: spans[index] for index in new}

        retries = work.retries
        outcomes = [
            (r.start, r.end, r.stop, r.failure, r.has_text, len(r.calls), retries.get(r, r).start)
            for r in thread.requests
        ]
        results = [(call.start, call.end, call.kind, call.is_error) for call in thread.calls]
        ends = [(compaction.start, compaction.end) for compaction in thread.compactions]
        requests = changed("requests", thread.requests, outcomes)
        calls = changed("calls", thread.calls, results)
        compactions = changed("compactions", thread.compactions, ends)
        asked, made = [*requests.values()], [*calls.values()]
        return ThreadChanges(
            number,
            _rows(requests, request_columns(asked, work, origin) | request_text(asked)),
            _rows(calls, call_columns(made, (), origin) | call_text(made)),
            _rows(compactions, timed_columns([*compactions.values()], origin)),
        )


def _rows(numbers: dict[int, Any], columns: Columns) -> dict[int, Any]:
    return dict(zip(numbers, Rows.from_columns(columns), strict=True))
