"""The span behind each figure of a page.

A sum or a maximum leads to its largest part, and a count of failures to the longest of them.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from operator import itemgetter
from typing import Any, NamedTuple

from turnclock.analyzer.metrics.catalog import Figure
from turnclock.analyzer.metrics.intervals import known_max
from turnclock.analyzer.metrics.spans import Chosen, largest, link_of, rows_by_thread
from turnclock.analyzer.model.codes import NO_LISTS
from turnclock.analyzer.model.links import SpanKind, link, span_id
from turnclock.analyzer.model.report import Place, SessionReport, has_blind_spot
from turnclock.analyzer.model.table import Rows
from turnclock.analyzer.output.views.document import Lead
from turnclock.analyzer.wording.units import Unit, short


class Pick(NamedTuple):
    name: str
    kind: SpanKind
    most: Callable[[Any], float | None]
    """A total of a session that no span of it exceeds. It spares reading most sessions' rows."""
    size: str = "durationMs"
    unit: Unit | None = "ms"
    """None for a failure, whose length is not what the reader asks about."""
    only: tuple[tuple[str, object], ...] = ()

    def within(self, session: SessionReport) -> Chosen | None:
        """A session's times are those of its main thread. Its other figures include subagents."""
        tables = rows_by_thread(session, self.kind)
        rows = tables[0] if self.unit == "ms" else Rows.joined(tables)
        return largest(rows, self.size, **dict(self.only))

    def link_in(self, session: SessionReport) -> str | None:
        return link_of(self.within(session)) if self.most(session) else None

    def link_among(self, rows: Rows) -> str | None:
        return link_of(largest(rows, self.size, **dict(self.only)))


def _total(section: str, key: str) -> Callable[[Any], float | None]:
    return lambda session: session[section][key]


def _longest_call(session: SessionReport) -> float | None:
    return known_max([row["maxMs"] for row in session["timing"]["tools"].values()])


def _longest_hook(session: SessionReport) -> float | None:
    return known_max([row["maxMs"] for row in session["hooks"].values()])


def _failure(name: str, kind: SpanKind, key: str, /, **only: object) -> Pick:
    return Pick(name, kind, _total("withSubagents", key), unit=None, only=tuple(only.items()))


def _wait(name: str, kind: str, most: Callable[[Any], float | None]) -> Pick:
    return Pick(name, "wait", most, only=(("kind", kind),))


TURN = Pick("slowest turn", "turn", _total("timing", "activeMs"), "activeMs")
REQUEST = Pick("slowest request", "request", _total("extremes", "requestMs"))
CALL = Pick("slowest call", "call", _longest_call, only=(("isWork", True),))
WAIT = _wait("longest wait", "user", _total("breakdown", "userMs"))
CONTEXT = Pick(
    "largest request",
    "request",
    _total("withSubagents", "peakContextTokens"),
    "contextTokens",
    "tokens",
)
COST = Pick("dearest request", "request", _total("withSubagents", "costUsd"), "costUsd", "usd")
FAILED = _failure("a failed request", "request", "failedRequests", stopReason="error")
EMPTY = _failure("an empty stop", "request", "emptyStops", emptyStop=True)
ERROR = _failure("a failed call", "call", "toolErrors", isError=True, isWork=True)
_OF_PHASES = {
    "modelMs": REQUEST,
    "toolsMs": CALL,
    "retryWaitMs": Pick(
        "longest backoff", "backoff", _total("breakdown", "retryWaitMs"), "backoffMs"
    ),
    "compactionMs": Pick("longest compaction", "compaction", _total("breakdown", "compactionMs")),
    "hooksMs": _wait("slowest hook", "hook", _longest_hook),
    "backgroundMs": _wait("longest wait", "background", _total("breakdown", "backgroundMs")),
}
_OF_ROWS = {
    "Model": [REQUEST],
    "Tools": [CALL],
    "You": [WAIT],
    "Money": [COST],
    "Context": [CONTEXT],
    "Failed": [FAILED, EMPTY, ERROR],
}


def _highest(sessions: Sequence[SessionReport], pick: Pick) -> Chosen | None:
    """A failure is taken from the session that had the most."""
    best: Chosen | None = None
    totals = [(most, session) for session in sessions if (most := pick.most(session))]
    for most, session in sorted(totals, key=itemgetter(0), reverse=True):
        if best and (pick.unit is None or best.size >= most):
            break
        if pick.unit and has_blind_spot(session, NO_LISTS):
            return None  # The largest may be in this session, which was saved without its rows.
        chosen = pick.within(session)
        best = chosen if chosen and (best is None or chosen.size > best.size) else best
    return best


class Behind:
    """The links of the short answer. The bar and the rows share some, which are found once."""

    def __init__(self, sessions: Sequence[SessionReport]) -> None:
        self._highest = cache(partial(_highest, sessions))

    def phase_links(self, phases: Iterable[str]) -> dict[str, str]:
        found = {key: self._highest(_OF_PHASES[key]) for key in phases if key in _OF_PHASES}
        return {key: chosen.link for key, chosen in found.items() if chosen}

    def row_leads(self) -> dict[str, list[Lead]]:
        """They go by the labels of the rows."""
        return {
            label: [_lead(pick, chosen) for pick in picks if (chosen := self._highest(pick))]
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
    return link_of(hook) or link(session)
