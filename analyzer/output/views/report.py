"""A report: one session in detail, or an overview of several."""

from typing import TYPE_CHECKING

from turnclock.analyzer.output.views.document import Document
from turnclock.analyzer.output.views.session import Show, session_view
from turnclock.analyzer.pipeline.run import Collected

if TYPE_CHECKING:
    from turnclock.analyzer.metrics.overview import Grouping


def report_view(collected: Collected, by: "Grouping | None", show: Show) -> Document:
    report = collected.report
    if len(report["sessions"]) == 1 and not by:
        return session_view(report["sessions"][0], collected.extras[0], show, report["skipped"])
    from turnclock.analyzer.output.views.overview import overview_view

    return overview_view(collected, by, show.everything)
