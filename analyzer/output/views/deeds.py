"""What each call, request and turn did, in a few words such as `Edit app.py` or `pytest`."""

from collections import defaultdict

from turnclock.analyzer.model.codes import ARGUMENT
from turnclock.analyzer.model.links import SpanRef
from turnclock.analyzer.model.report import SessionReport
from turnclock.analyzer.model.table import Rows, column
from turnclock.analyzer.output.views.parts import span_cell
from turnclock.analyzer.sources.arguments import file_names
from turnclock.analyzer.wording.clip import clipped

_TARGET_CHARS = 40
_MOST_NAMED = 3


class Deeds:
    """The calls and requests of one thread. They go by their numbers, which start at 1."""

    def __init__(self, thread: SessionReport) -> None:
        calls, turns = Rows.of(thread["toolEvents"]), column(thread["requests"], "turn")
        rows = calls.zipped("toolName", "command", ARGUMENT, "summary")
        self._calls = [_deed(tool, command, whole or start) for tool, command, whole, start in rows]
        self._made_by: dict[int | None, list[int]] = defaultdict(list)
        self._rows, self._slowest = calls, dict[int, int]()
        longest: dict[int, int] = {}
        for number, (request, ms, kind) in enumerate(
            calls.zipped("request", "durationMs", "kind"), 1
        ):
            self._made_by[request].append(number)
            turn = request and turns[request - 1]
            if turn and ms is not None and kind != "question" and ms > longest.get(turn, -1):
                longest[turn], self._slowest[turn] = ms, number

    def of_call(self, number: int) -> str:
        return self._calls[number - 1]

    def slowest_call(self, turn: int) -> tuple[SpanRef, str] | None:
        """That call, and its deed with its time. Waiting for the user does not count."""
        if not (number := self._slowest.get(turn)):
            return None
        return ("call", number), f"{self.of_call(number)} {span_cell(self._rows[number - 1]).text}"

    def of_request(self, number: int) -> str:
        """The calls that it made. It is empty if it made none."""
        return _some(list(map(self.of_call, self._made_by.get(number, ()))))


def _deed(tool: str, command: str | None, argument: str | None) -> str:
    if command:
        return command
    target = _some(file_names(argument or "")) or " ".join((argument or "").split())
    return f"{tool} {clipped(target, _TARGET_CHARS)}".strip()


def _some(names: list[str]) -> str:
    distinct = list(dict.fromkeys(names))
    more = f" +{len(distinct) - _MOST_NAMED}" if len(distinct) > _MOST_NAMED else ""
    return ", ".join(distinct[:_MOST_NAMED]) + more
