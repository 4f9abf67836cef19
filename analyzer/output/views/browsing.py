"""What `view` can show of one reading of the logs. It knows only the sessions that it lists."""

from functools import lru_cache

from turnclock.analyzer.model.links import link
from turnclock.analyzer.model.selection import Selection
from turnclock.analyzer.output.views.conversation import Conversation
from turnclock.analyzer.output.views.document import Document
from turnclock.analyzer.output.views.overview_page import OverviewPage
from turnclock.analyzer.output.views.session_notes import link_to_line

_MOST_CONVERSATIONS, _MOST_OVERVIEWS = 4, 4


class Browsing:
    def __init__(self, selection: Selection, place: tuple[int, int] | None = None) -> None:
        """A single session is opened at once. `place` has a thread of it and a line of its log."""
        self._selection, self.opens_at = selection, ""
        if len(sessions := selection.report["sessions"]) == 1:
            self.opens_at = (place and link_to_line(sessions[0], *place)) or link(sessions[0])
        page = OverviewPage(selection)
        self._linked = {own.key: (index, own) for index, own in enumerate(page.linked)}
        self.overview = lru_cache(_MOST_OVERVIEWS)(page.narrowed)
        self.conversation = lru_cache(_MOST_CONVERSATIONS)(self._read_conversation)

    def has(self, key: str) -> bool:
        return key in self._linked

    def session(self, key: str) -> Document:
        return self._linked[key][1].load()

    def _read_conversation(self, key: str) -> Conversation | None:
        session = self._selection.conversation(self._linked[key][0])
        return Conversation(session) if session else None
