"""What changed in a growing session, measured without building a whole report each time."""

from collections.abc import Sequence

from msgspec import Struct

from turnclock.analyzer.metrics.bounds import bounds_of
from turnclock.analyzer.metrics.breakdown import Work
from turnclock.analyzer.metrics.rows import call_row, request_row, timed
from turnclock.analyzer.metrics.summary import timing_of
from turnclock.analyzer.metrics.turns import retries_of
from turnclock.analyzer.model.report import Bounds, RequestRow, Timed, Timing, ToolEvent
from turnclock.analyzer.model.session import Request, Session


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
        found = [self._thread(session, 0, origin, work.retries)]
        for thread in session.family()[1:]:
            number = numbers.setdefault((thread.path, thread.id), len(numbers) + 1)
            found.append(self._thread(thread, number, origin, retries_of(thread)))
        timing = timing_of(session, work)
        return Changes(timing, bounds_of(session, timing, work.wall), found)

    def _thread(
        self, thread: Session, number: int, origin: int, retries: dict[Request, Request]
    ) -> ThreadChanges:
        def changed(kind: str, states: Sequence[object]) -> list[int]:
            before, self._states[number, kind] = self._states.get((number, kind), []), states
            return [i for i, state in enumerate(states) if i >= len(before) or before[i] != state]

        requests, calls, compactions = thread.requests, thread.calls, thread.compactions
        outcomes = [
            (r.start, r.end, r.stop, r.failure, r.has_text, len(r.calls), retries.get(r, r).start)
            for r in requests
        ]
        results = [(call.start, call.end, call.kind, call.is_error) for call in calls]
        return ThreadChanges(
            number,
            {
                i + 1: request_row(requests[i], origin, 0, retries.get(requests[i]))
                for i in changed("requests", outcomes)
            },
            {i + 1: call_row(calls[i], origin, None) for i in changed("calls", results)},
            {
                i + 1: timed(compactions[i], origin)
                for i in changed("compactions", [(c.start, c.end) for c in compactions])
            },
        )
