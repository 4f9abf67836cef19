"""The request or call of a run that lies behind a failed check."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from turnclock.analyzer.model.links import span_id
from turnclock.analyzer.model.session import ToolCall
from turnclock.live.runs.result import Replayed, strings_in
from turnclock.live.runs.shapes import Evidence, Relation

_WORD = re.compile(r"""[^\s'"`;|&<>()=,]+""")


def last_request(run: Replayed) -> Evidence | None:
    count = len(run.session.requests)
    span = span_id(0, ("request", count))
    return Evidence(span=span, relation="last-request") if count else None


def last_change(run: Replayed) -> Evidence | None:
    """For a check that judges the whole workspace, and so cannot name a file."""
    calls = run.calls()
    edits = {span: call for span, call in calls.items() if call.edits}
    return _last(edits or _writing(calls), "last-change") or last_request(run)


def naming(run: Replayed, patterns: Iterable[str]) -> Evidence | None:
    """The last call that names one of the paths. One that only reads counts if no other does."""
    wanted = [re.sub(r"\$\{\w+\}", "*", own).replace("[", "[[]").rstrip("/") for own in patterns]

    def names_one(call: ToolCall) -> bool:
        words = (word for text in strings_in(call) for word in _WORD.findall(text))
        return any(fnmatchcase(f"/{word}", f"*/{own}") for word in words for own in wanted if own)

    calls = {span: call for span, call in run.calls().items() if names_one(call)}
    return _last(_writing(calls) or calls, "names-path") or last_change(run)


def _writing(calls: dict[str, ToolCall]) -> dict[str, ToolCall]:
    return {
        span: call for span, call in calls.items() if call.kind == "tool" and not call.reads_only
    }


def _last(calls: dict[str, ToolCall], relation: Relation) -> Evidence | None:
    span = max(reversed(calls), key=lambda span: calls[span].start or 0, default=None)
    return Evidence(span=span, relation=relation) if span else None
