"""Links to a place in a session. A link is what follows the # in the address of a page."""

from typing import Literal

from xxhash import xxh3_64_hexdigest

from turnclock.analyzer.model.report import SessionReport

SpanKind = Literal["request", "call", "turn", "wait", "compaction", "backoff"]
SpanRef = tuple[SpanKind, int]
"""A row, by its number in the thread's list. The first is 1, and a backoff has its request's."""


def key_of(session: SessionReport) -> str:
    """It stays the same while the session's log grows."""
    identity = session["session"]
    named = ascii((identity["path"], identity["id"], identity["startedAt"]))
    return xxh3_64_hexdigest(named.encode())[:12]


def span_id(thread: int, ref: SpanRef) -> str:
    """Names a span of the timeline. `thread` is an index into `report.threads`."""
    return f"{thread}-{ref[0]}-{ref[1]}"


def link(session: SessionReport, span: str = "") -> str:
    return f"s={key_of(session)}&span={span}" if span else f"s={key_of(session)}"


def linked_key(link: str) -> str:
    return link.partition("&")[0].removeprefix("s=")


def linked_span(link: str) -> str:
    return link.partition("&span=")[2]
