"""One line for an agent's status bar. It does without rich, which is slow to import."""

from turnclock.analyzer.model.running import NEEDS_A_PERSON, OwnStatus
from turnclock.analyzer.output.render.plain import plain
from turnclock.analyzer.wording.states import in_words, ticking
from turnclock.analyzer.wording.units import amount, cents, counted

_RED, _YELLOW, _RESET = "\x1b[31m", "\x1b[33m", "\x1b[0m"
_GAP = " · "
_MARGIN = 4  # Claude Code indents the line, and cuts one that reaches the edge.
_SHORTEST_SPLIT_MS = 1000
# Show a slow step after 2 s, and any other step after 10 s.
_SLOW_MS, _LONG_MS = 2000, 10_000


def status_line(status: OwnStatus, width: int, has_colour: bool) -> str:
    """Parts that do not fit are left out from the end, so the news comes first."""
    parts = [
        (_step(status), _RED if status.activity["slow"] else _YELLOW),
        (_failures(status), _RED),
        (_times(status), ""),
        (f"context {amount(status.context)}" if status.context else "", ""),
        (cents(status.cost_usd) if status.cost_usd else "", ""),
    ]
    parts = [(plain(text), colour) for text, colour in parts if text]
    while parts[1:] and len(_GAP.join(text for text, _ in parts)) > width - _MARGIN:
        parts.pop()
    return _GAP.join(f"{c}{text}{_RESET}" if c and has_colour else text for text, c in parts)


def _step(status: OwnStatus) -> str:
    activity = status.activity
    is_notable = (activity["stateForMs"] or 0) >= (_SLOW_MS if activity["slow"] else _LONG_MS)
    is_work = activity["state"] not in (*NEEDS_A_PERSON, "unknown")
    return in_words(activity) if activity["attempt"] or (is_notable and is_work) else ""


def _failures(status: OwnStatus) -> str:
    counts = ((status.failed_requests, "failed request"), (status.empty_stops, "empty stop"))
    return ", ".join(counted(number, noun) for number, noun in counts if number)


def _times(status: OwnStatus) -> str:
    times = status.times
    if times.active_ms < _SHORTEST_SPLIT_MS or not times.model_ms:
        return ""
    model, tools = (max(0, min(1, ms / times.active_ms)) for ms in (times.model_ms, times.tools_ms))
    return f"{ticking(times.active_ms)} active: model {model:.0%}, tools {tools:.0%}"
