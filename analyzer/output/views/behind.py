"""The span behind each figure of a page.

A sum or a maximum leads to its largest part, and a count of failures to the longest of them.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from turnclock.analyzer.metrics.catalog import Figure
from turnclock.analyzer.metrics.spans import Chosen, largest, rows_by_thread
from turnclock.analyzer.model.links import SpanKind, link, span_id
from turnclock.analyzer.model.report import Place, SessionReport
from turnclock.analyzer.model.table import Rows
from turnclock.analyzer.output.views.document import Lead
from turnclock.analyzer.wording.units import Unit, short


class Pick(NamedTuple):
    name: str
    kind: SpanKind
    size: str = "durationMs"
    unit: Unit | None = "ms"
    """None for a failure, whose length is not what the reader asks about."""
    only: tuple[tuple[str, object], ...] = ()

    def among(self, rows: Rows) -> Chosen | None:
        return largest(rows, self.size, **dict(self.only))

    def link_among(self, rows: Rows) -> str | None:
        chosen = self.among(rows)
        return chosen.link if chosen else None


TURN = Pick("slowest turn", "turn", "activeMs")
REQUEST = Pick("slowest request", "request")
CALL = Pick("slowest call", "call", only=(("kind", "tool"),))
WAIT = Pick("longest wait", "wait", only=(("kind", "user"),))
CONTEXT = Pick("largest request", "request", "contextTokens", "tokens")
COST = Pick("dearest request", "request", "costUsd", "usd")
RESULT = Pick("largest result", "call", "outputChars", "chars")
FAILED = Pick("a failed request", "request", unit=None, only=(("stopReason", "error"),))
EMPTY = Pick("an empty stop", "request", unit=None, only=(("emptyStop", True),))
ERROR = Pick("a failed call", "call", unit=None, only=(("isError", True), ("kind", "tool")))
_OF_PHASES = {
    "modelMs": REQUEST,
    "toolsMs": CALL,
    "retryWaitMs": Pick("longest backoff", "backoff", "backoffMs"),
    "compactionMs": Pick("longest compaction", "compaction"),
    "hooksMs": Pick("slowest hook", "wait", only=(("kind", "hook"),)),
    "backgroundMs": Pick("longest wait", "wait", only=(("kind", "background"),)),
}
_OF_ROWS = {
    "Model": [REQUEST],
    "Tools": [CALL],
    "You": [WAIT],
    "Money": [COST],
    "Context": [CONTEXT],
    "Failed": [FAILED, EMPTY, ERROR],
}


class Peaks:
    """A session's largest spans. Each is looked for once, however often a page is narrowed."""

    def __init__(self, session: SessionReport) -> None:
        self.session = session
        self._known: dict[Pick, Chosen | None] = {}

    def of(self, pick: Pick) -> Chosen | None:
        """A session's times are those of its main thread. Its other figures include subagents."""
        if pick not in self._known:
            tables = rows_by_thread(self.session, pick.kind)
            self._known[pick] = pick.among(tables[0] if pick.unit == "ms" else Rows.joined(tables))
        return self._known[pick]

    def link(self, pick: Pick) -> str | None:
        chosen = self.of(pick)
        return chosen.link if chosen else None


def _highest(peaks: Iterable[Peaks], pick: Pick) -> Chosen | None:
    if pick is FAILED:  # The answer names the session that had the most.
        peaks = [max(peaks, key=lambda own: own.session["withSubagents"]["failedRequests"] or 0)]
    found = [chosen for own in peaks if (chosen := own.of(pick))]
    return max(found, key=lambda chosen: chosen.size, default=None)


def phase_links(peaks: Sequence[Peaks], phases: Iterable[str]) -> dict[str, str]:
    found = {key: _highest(peaks, _OF_PHASES[key]) for key in phases if key in _OF_PHASES}
    return {key: chosen.link for key, chosen in found.items() if chosen}


def row_leads(peaks: Sequence[Peaks]) -> dict[str, list[Lead]]:
    """For the rows of the short answer, by their labels."""
    return {
        label: [_lead(pick, chosen) for pick in picks if (chosen := _highest(peaks, pick))]
        for label, picks in _OF_ROWS.items()
    }


def _lead(pick: Pick, chosen: Chosen) -> Lead:
    if pick.unit is None or not chosen.size:
        return Lead(pick.name, chosen.link)
    is_bound = pick.unit == "ms" and chosen.cell("precision") == "upperBound"
    return Lead(f"{pick.name} {'≤' * is_bound}{short(chosen.size, pick.unit)}", chosen.link)


def figure_link(session: SessionReport, figure: Figure) -> str:
    """A count of all requests or calls has no part that stands out, so it opens the session."""
    items = figure.metric.items(session, figure.tool)
    if figure.metric.is_rate:
        return items[0].link if items else link(session)
    sized = [item for item in items if item.size]
    return max(sized, key=lambda item: item.size or 0).link if sized else link(session)


def place_link(session: SessionReport, place: Place) -> str:
    """A finding that names neither a request nor a call is about a hook."""
    thread = place["thread"]
    if request := place["request"]:
        return link(session, span_id(thread, ("request", request)))
    if call := place["call"]:
        return link(session, span_id(thread, ("call", call)))
    hook = largest(rows_by_thread(session, "wait")[thread], "durationMs", line=place["line"])
    return hook.link if hook else link(session)
