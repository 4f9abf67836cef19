"""How much of a session a record holds, to tell a whole log from one that was cut short."""

from collections import Counter

from turnclock.analyzer.model.record import Record
from turnclock.analyzer.model.report import Figures, ended_at, started_at, threads
from turnclock.analyzer.model.session import Interval
from turnclock.analyzer.pipeline.copies import unpack_fingerprints

Name = tuple[str, str | None]


def name_of(record: Figures) -> Name:
    return record["session"]["agent"], record["session"]["id"]


def span_of(record: Record) -> Interval | None:
    """From the session's first event to the last one of any of its threads."""
    start = started_at(record)
    return None if start is None else (start, max(map(ended_at, threads(record))))


def lies_within(one: Record, other: Record) -> bool:
    """Whether the first has no work from before or after the other, as far as their times show."""
    inner, outer = span_of(one), span_of(other)
    return not (inner and outer) or (outer[0] <= inner[0] and inner[1] <= outer[1])


def is_same_session(one: Record, other: Record) -> bool:
    """A shared id alone proves nothing, since scripted runs reuse their ids."""
    spans = span_of(one), span_of(other)
    are_apart = spans[0] and spans[1] and (spans[0][1] < spans[1][0] or spans[1][1] < spans[0][0])
    if name_of(one) != name_of(other) or are_apart:
        return False
    if one["session"]["path"] == other["session"]["path"]:
        return True
    prints = [set(unpack_fingerprints(r["provenance"]["fingerprints"])) for r in (one, other)]
    if all(prints):
        return not prints[0].isdisjoint(prints[1])
    if spans[0] and spans[1]:
        return spans[0][0] == spans[1][0]
    return (one["timing"], one["usage"]) == (other["timing"], other["usage"])


def holds_all_of(one: Record, other: Record) -> bool:
    """Whether two records are of one session, and the first lacks nothing that the other has."""
    return lies_within(other, one) and _work(one) >= _work(other) and is_same_session(one, other)


def _work(record: Record) -> Counter[str | None]:
    """The requests and calls of each thread, since a subagent's log can be deleted by itself."""
    work = Counter[str | None]()
    for thread in threads(record):
        calls = sum(tool["calls"] for tool in thread["timing"]["tools"].values())
        work[thread["session"]["id"]] += (thread["timing"]["requests"] or 0) + calls
    return work
