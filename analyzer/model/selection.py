"""What the pipeline gives to a view."""

from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct

from turnclock.analyzer.model.report import Change, Report, SessionReport
from turnclock.analyzer.model.session import Session


class Selection(Struct):
    report: Report
    session_with_text: Callable[[int], SessionReport]
    """Gives a session of the report, by its index, with its pieces of conversation.

    It reads the session's log again if it must.
    """
    has_saved: bool = False
    """Some of the sessions come from saved reports."""
    unread_reports: list[str] = []
    """The saved reports that were passed over, because their folder holds logs too."""
    changes_in: Callable[[Report, Sequence[int]], list[Change]] = lambda part, indexes: []
    """Gives the findings of a report on some of the sessions, which the indexes name."""
    conversation: Callable[[int], Session | None] = lambda index: None
    """Reads a session with its whole text, which is not masked yet. It is None without a log."""
    prompts: Callable[[], Mapping[int, list[str]]] = dict
    """Reads the whole title and prompts of each session that has a log, and masks them."""

    @classmethod
    def of(cls, report: Report) -> "Selection":
        """For sessions that already have all the text that they will get."""
        return cls(report, report["sessions"].__getitem__)
