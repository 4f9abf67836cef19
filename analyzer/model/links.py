"""Links to a place in a session. A link is what follows the # in the address of a page."""

from typing import Literal
from urllib.parse import urlencode

from xxhash import xxh3_64_hexdigest

from turnclock.analyzer.model.report import Place, SessionReport

SpanRef = tuple[Literal["request", "call", "turn"], int]
"""A request, a tool call or a turn, by its number in the thread's list. The first is number 1."""


def key_of(session: SessionReport) -> str:
    """It stays the same while the session's log grows."""
    identity = session["session"]
    named = ascii((identity["path"], identity["id"], identity["startedAt"]))
    return xxh3_64_hexdigest(named.encode())[:12]


def span_id(thread: int, ref: SpanRef) -> str:
    """Names a request, call or turn. `thread` is an index into `report.threads`."""
    return f"{thread}-{ref[0]}-{ref[1]}"


def link(session: SessionReport, span: str = "", pick: str = "") -> str:
    """`pick` lets the page choose the span: the longest that carries this tag.

    `views.timeline` gives the tags, such as `failed` or `tool:bash`.
    """
    parts = {"s": key_of(session), "span": span, "pick": pick}
    return urlencode({name: value for name, value in parts.items() if value})


def link_to(session: SessionReport, place: Place) -> str:
    if request := place["request"]:
        return link(session, span_id(place["thread"], ("request", request)))
    if call := place["call"]:
        return link(session, span_id(place["thread"], ("call", call)))
    return link(session, pick=f"line:{place['thread']}:{place['line']}")


def linked_key(link: str) -> str:
    return link.partition("&")[0].removeprefix("s=")
