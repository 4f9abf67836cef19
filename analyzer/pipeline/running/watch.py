"""Keeping up with one log at a cost that does not grow with its length.

Only the last few requests are held, as a window on the file. When the window moves on, the figures
of what it leaves behind are kept as sums. The cache keeps both, so the next command goes on there.
"""

import os
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct, msgpack
from msgspec.structs import replace

from turnclock.analyzer.metrics.in_hand import in_hand_of, last_failures
from turnclock.analyzer.metrics.state import with_failures
from turnclock.analyzer.metrics.sums import added, sums_of
from turnclock.analyzer.metrics.text import title_of
from turnclock.analyzer.model.errors import UnreadableLog
from turnclock.analyzer.model.running import Glance, Sums
from turnclock.analyzer.model.session import Session
from turnclock.analyzer.pipeline.copies import drop_marked_copies
from turnclock.analyzer.pipeline.daily import daily_files, index_folder
from turnclock.analyzer.pipeline.store import Store
from turnclock.analyzer.pipeline.waiting import separate_waits
from turnclock.analyzer.readers.agent import Database, Format, Head, JsonLines, Reader
from turnclock.analyzer.sources.files import refuse_endless
from turnclock.analyzer.sources.records import Intake, grows_by_lines
from turnclock.analyzer.sources.secrets import masked
from turnclock.analyzer.sources.tail import FileStates, Mark, Tail, Window, file_states

if TYPE_CHECKING:
    from turnclock.analyzer.pipeline.price_list import Prices
    from turnclock.analyzer.pipeline.running.daily_tail import DailyTail

WINDOW_BYTES = 32 * 2**10
"""The window moves on each time that the log has grown by this much."""
# A reader that starts in mid-log needs a request or two to find its place.
_REPLIES_IN_WINDOW = 4
# An OpenTelemetry exporter waits up to five seconds by default before it sends a batch.
_TELEMETRY_LAG_MS = 10_000


class _Bookmark(Struct):
    stamp: FileStates = []
    """The state of the log's files when they were last read."""
    glance: Glance | None = None
    mark: Mark = Mark()
    window: Window = Window()
    moved_at_size: int = 0
    before: Sums = Sums()
    """What must be added to the sums of the window to give those of the whole log."""
    daily: dict[str, Window] = {}
    """The window on each file of the session's daily telemetry."""
    index_state: FileStates = []
    """The state of the index of daily telemetry when those files were looked up in it."""
    daily_since: int = 0
    """Telemetry that ended before this time is about requests that have left the window."""


class Watch:
    def __init__(
        self, path: Path, known: Format, head: Head, prices: "Prices | None", store: Store
    ) -> None:
        """Without prices, the cost is left out."""
        self.path, self.format, self.head = path, known, head
        self._prices, self._store = prices, store
        facts = os.path.abspath(path), known.name, head.id, prices and prices.own
        self._key = store.key(("bookmark", facts))
        stored = store.get(self._key)
        self._bookmark = msgpack.decode(stored, type=_Bookmark) if stored else _Bookmark()
        self._reading: tuple[Tail, Reader] | None = None
        self._daily: DailyTail | None = None
        self._index = [index_folder()] if head.id and head.parent_id is None else []
        """The index of daily telemetry. A subagent has no entry there."""

    @property
    def glance(self) -> Glance | None:
        """None as long as the log holds no session."""
        return self._bookmark.glance

    def update(self) -> None:
        """A log that cannot be read for the moment keeps its last glance."""
        beside = self.format.side_files(self.path) if isinstance(self.format, Database) else ()
        stamp = file_states([self.path, *beside, *self._index, *self._bookmark.daily])
        if stamp != self._bookmark.stamp:
            with suppress(UnreadableLog):
                self._read_more()
                self._bookmark.stamp = stamp
                self._store.put(self._key, msgpack.encode(self._bookmark))

    def _read_more(self) -> None:
        known = self.format
        if isinstance(known, Database):
            self._take([known.read(self.path, self.head, False)])
        elif not grows_by_lines(self.path):
            refuse_endless(self.path)
            self._start_over()
            Intake(reader := known.reader(self.path, self.head, False)).read(self.path)
            self._take(reader.sessions())
        else:
            if not self._bookmark.mark.holds_for(self.path):
                self._start_over()
            self._take(sessions := self._in_window(known))
            grown = self._bookmark.mark.size - self._bookmark.moved_at_size
            if known.carried is not None and len(sessions) == 1 and grown > WINDOW_BYTES:
                self._move_window(known, sessions[0])

    def _start_over(self) -> None:
        self._bookmark, self._reading, self._daily = _Bookmark(), None, None

    def _read_daily_telemetry(self, session: Session) -> None:
        bookmark = self._bookmark
        if (state := file_states(self._index)) != bookmark.index_state:
            bookmark.index_state = state
            for path in daily_files([self.head.id or ""]):
                bookmark.daily.setdefault(str(path), Window())
        if bookmark.daily:
            # It is imported late, because it loads every agent's reader and slows the status line.
            from turnclock.analyzer.pipeline.running.daily_tail import DailyTail

            self._daily = self._daily or DailyTail(bookmark.daily)
            self._daily.read_more()
            # After /clear, the file begins with the telemetry of the session before.
            began = (session.first_at or 0) - _TELEMETRY_LAG_MS
            self._daily.forget_before(bookmark.daily_since or began)

    def _in_window(self, known: JsonLines, until: float = inf) -> list[Session]:
        if self._reading is None:
            reader = known.reader(self.path, self.head, False)
            self._reading = Tail(self.path, Intake(reader), self._bookmark.window), reader
        tail, reader = self._reading
        tail.read_more(until)
        self._bookmark.mark = tail.mark
        return reader.sessions()

    def _move_window(self, known: JsonLines, session: Session) -> None:
        bookmark = self._bookmark
        replies = [request for request in session.requests if request.usage and not request.copied]
        settled_at = (session.last_at or 0) - _TELEMETRY_LAG_MS if self._daily else inf
        unsettled = sum((reply.end or 0) > settled_at for reply in replies)
        count = max(_REPLIES_IN_WINDOW, unsettled + 1)
        if bookmark.glance is None or len(replies) <= count:
            return
        first = replies[-count]
        bookmark.window = bookmark.window.moved_to(first.line, self.path, known.carried or ())
        bookmark.daily_since = first.end or bookmark.daily_since
        self._reading = None
        if self._daily:
            self._daily.forget_before(bookmark.daily_since)
        # Lines that arrive meanwhile are not in the sums so far, so they must stay unread here.
        kept = self._sums(self._own_work(self._in_window(known, bookmark.mark.size)[-1]))
        bookmark.before = added(bookmark.glance.sums, kept, factor=-1)
        bookmark.moved_at_size = bookmark.mark.size

    def _own_work(self, session: Session) -> Session:
        own = session.copy()
        drop_marked_copies(own)
        if self._daily:
            self._daily.join_to(own)
        separate_waits(own)
        return own

    def _sums(self, session: Session) -> Sums:
        return sums_of(session, self._prices.costs(session) if self._prices else [])

    def _take(self, sessions: list[Session]) -> None:
        """Of several sessions that were joined into one file, only the last can be running."""
        if not sessions:
            return
        bookmark, session = self._bookmark, sessions[-1]
        earlier = bookmark.glance if bookmark.window.start and len(sessions) == 1 else None
        self._read_daily_telemetry(session)
        own, step = self._own_work(session), in_hand_of(session)
        if own.has_telemetry:
            step = with_failures(step, last_failures(own, step.since or 0))
        sums = self._sums(own)
        times = (span.end for span in (*own.requests[-1:], *own.calls[-1:], *own.compactions[-1:]))
        bookmark.glance = Glance(
            session.id or self.head.id,
            session.format,
            session.agent_version,
            earlier.cwd if earlier else session.cwd,
            _title(own, earlier.title if earlier else None),
            earlier.first_at if earlier else own.first_at,
            max(filter(None, (session.last_at, *times)), default=None),
            replace(step, doing=step.doing and masked(step.doing)),
            next((r.context for r in reversed(session.requests) if r.context), None),
            added(bookmark.before, sums) if earlier else sums,
        )


def _title(session: Session, earlier: str | None) -> str | None:
    """The first prompt may have left the window. One such as /clear gives way to a later one."""
    is_settled = earlier and not earlier.startswith("/") and not session.title
    return earlier if is_settled else title_of(session) or earlier
