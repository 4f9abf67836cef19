"""What the pipeline gives to a view."""

from collections.abc import Callable

from msgspec import Struct

from turnclock.analyzer.model.report import Report, SessionReport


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

    @classmethod
    def of(cls, report: Report) -> "Selection":
        """For sessions that already have all the text that they will get."""
        return cls(report, report["sessions"].__getitem__)
