"""The request or call of a run that lies behind a failed check."""

import re
from collections.abc import Iterable
from pathlib import PurePath

from turnclock.analyzer.model.links import span_id
from turnclock.analyzer.model.session import ToolCall
from turnclock.live.runs.result import Replayed
from turnclock.live.runs.shapes import Evidence, Relation

_SHORTEST_NAME = 2


def last_request(run: Replayed) -> Evidence | None:
    count = len(run.session.requests)
    span = span_id(0, ("request", count))
    return Evidence(span=span, relation="last-request") if count else None


def last_change(run: Replayed) -> Evidence | None:
    """For a check that judges the whole workspace, and so cannot name a file."""
    calls = run.calls()
    edits = {span: call for span, call in calls.items() if call.edits}
    return _last(edits or _writing(calls), "last-change") or last_request(run)


def naming(run: Replayed, paths: Iterable[str]) -> Evidence | None:
    """The last call that names one of the files. One that only reads counts if no other does."""
    # Of a pattern such as `*.html`, only the longest fixed part can stand in a call.
    names = {max(re.split(r"[*?]", PurePath(path).name), key=len) for path in paths}
    found = (run.calls(text=name) for name in names if len(name) >= _SHORTEST_NAME)
    calls = {span: call for own in found for span, call in own.items()}
    return _last(_writing(calls) or calls, "names-path") or last_request(run)


def _writing(calls: dict[str, ToolCall]) -> dict[str, ToolCall]:
    return {
        span: call for span, call in calls.items() if call.kind == "tool" and not call.reads_only
    }


def _last(calls: dict[str, ToolCall], relation: Relation) -> Evidence | None:
    span = max(reversed(calls), key=lambda span: calls[span].start or 0, default=None)
    return Evidence(span=span, relation=relation) if span else None
