"""What to blame for a breach."""

from turnclock.analyzer.metrics.catalog import Figure
from turnclock.analyzer.metrics.items import Item, worst
from turnclock.analyzer.model.report import SessionReport

_ROLES = {"count": "first over it", "ms": "slowest", "usd": "dearest"}


def blame(report: SessionReport, figure: Figure, limit: float) -> tuple[Item | None, str]:
    """The item behind the breach, and the words to append to its message."""
    wall, waited = report["timing"]["wallMs"], report["breakdown"]["userMs"]
    if figure.name == "wall-time" and wall and waited and wall - waited <= max(limit, waited):
        return (
            None,
            f"; {waited / wall:.0%} of it was waiting for the user, which active-time leaves out",
        )
    unit, items = figure.metric.unit, figure.metric.items(report, figure.tool)
    if unit == "count":
        culprit = items[min(int(limit), len(items) - 1)] if items else None
    else:
        culprit = worst(items)
    words = (
        f"; {_ROLES.get(unit, 'largest')}: {culprit.name}, line {culprit.line}" if culprit else ""
    )
    return culprit, words
