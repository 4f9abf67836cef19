"""A report on one session or on many: the short answer, the details, or one line of a log."""

from typing import TYPE_CHECKING

from turnclock.analyzer.model.selection import Selection
from turnclock.analyzer.output.views.document import Document
from turnclock.analyzer.output.views.session import Show, session_view

if TYPE_CHECKING:
    from turnclock.analyzer.metrics.overview import Grouping


def report_view(selection: Selection, by: "Grouping | None", show: Show) -> Document:
    report = selection.report
    if len(report["sessions"]) == 1 and not by:
        return session_view(selection.session_with_text(0), show, report["skipped"])
    if show.everything:
        from turnclock.analyzer.output.views.overview_page import OverviewPage

        return OverviewPage(selection).saved(by)
    from turnclock.analyzer.output.views.overview import overview_view

    return overview_view(report, by, show.details)
