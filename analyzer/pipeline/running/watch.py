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

from turnclock.analyzer.metrics.in_hand import in_hand_of
from turnclock.analyzer.metrics.sums import added, sums_of
from turnclock.analyzer.metrics.text import title_of
from turnclock.analyzer.model.errors import UnreadableLog
from turnclock.analyzer.model.running import Glance, Sums
from turnclock.analyzer.model.session import Session
from turnclock.analyzer.pipeline.copies import drop_marked_copies
from turnclock.analyzer.pipeline.store import Store
from turnclock.analyzer.pipeline.waiting import separate_waits
from turnclock.analyzer.readers.agent import Database, Format, Head, JsonLines, Reader
from turnclock.analyzer.sources.files import refuse_endless
from turnclock.analyzer.sources.records import Intake, grows_by_lines
from turnclock.analyzer.sources.secrets import masked
from turnclock.analyzer.sources.tail import FileStates, Mark, Tail, Window, file_states

if TYPE_CHECKING:
    from turnclock.analyzer.pipeline.price_list import Prices

WINDOW_BYTES = 32 * 2**10
"""The window moves on each time that the log has grown by this much."""
# A reader that starts in mid-log needs a request or two to find its place.
_REPLIES_IN_WINDOW = 4


class _Bookmark(Struct):
    stamp: FileStates = []
    """The state of the log's files when they were last read."""
    glance: Glance | None = None
    mark: Mark = Mark()
    window: Window = Window()
    moved_at_size: int = 0
    before: Sums = Sums()
    """What must be added to the sums of the window to give those of the whole log."""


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

    @property
    def glance(self) -> Glance | None:
        """None as long as the log holds no session."""
        return self._bookmark.glance

    def update(self) -> None:
        """A log that cannot be read for the moment keeps its last glance."""
        beside = self.format.side_files(self.path) if isinstance(self.format, Database) else ()
        if (stamp := file_states([self.path, *beside])) != self._bookmark.stamp:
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
            self._bookmark, self._reading = _Bookmark(), None
            Intake(reader := known.reader(self.path, self.head, False)).read(self.path)
            self._take(reader.sessions())
        else:
            if not self._bookmark.mark.holds_for(self.path):
                self._bookmark, self._reading = _Bookmark(), None
            self._take(sessions := self._in_window(known))
            grown = self._bookmark.mark.size - self._bookmark.moved_at_size
            if known.carried is not None and len(sessions) == 1 and grown > WINDOW_BYTES:
                self._move_window(known, sessions[0])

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
        if bookmark.glance is None or len(replies) <= _REPLIES_IN_WINDOW:
            return
        line = replies[-_REPLIES_IN_WINDOW].line
        bookmark.window = bookmark.window.moved_to(line, self.path, known.carried or ())
        self._reading = None
        # Lines that arrive meanwhile are not in the sums so far, so they must stay unread here.
        kept = self._sums(_own_work(self._in_window(known, bookmark.mark.size)[-1]))
        bookmark.before = added(bookmark.glance.sums, kept, factor=-1)
        bookmark.moved_at_size = bookmark.mark.size

    def _sums(self, session: Session) -> Sums:
        return sums_of(session, self._prices.costs(session) if self._prices else [])

    def _take(self, sessions: list[Session]) -> None:
        """Of several sessions that were joined into one file, only the last can be running."""
        if not sessions:
            return
        bookmark, session = self._bookmark, sessions[-1]
        earlier = bookmark.glance if bookmark.window.start and len(sessions) == 1 else None
        own, step = _own_work(session), in_hand_of(session)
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


def _own_work(session: Session) -> Session:
    own = session.copy()
    drop_marked_copies(own)
    separate_waits(own)
    return own
