"""How much of a session a record holds, to tell a whole log from one that was cut short."""

from collections import Counter

from turnclock.analyzer.model.record import Record
from turnclock.analyzer.model.report import Figures, ended_at, started_at, threads
from turnclock.analyzer.model.session import Interval
from turnclock.analyzer.pipeline.copies import unpack_fingerprints

Name = tuple[str, str | None]


def name_of(record: Figures) -> Name:
    return record["session"]["agent"], record["session"]["id"]


def span_of(record: Figures) -> Interval | None:
    """From the session's first event to the last one of any of its threads."""
    start = started_at(record)
    return None if start is None else (start, max(map(ended_at, threads(record))))


def lies_within(one: Figures, other: Figures) -> bool:
    """Whether the first has no work from before or after the other, as far as their times show."""
    inner, outer = span_of(one), span_of(other)
    return not (inner and outer) or (outer[0] <= inner[0] and inner[1] <= outer[1])


def is_same_session(one: Record, other: Record) -> bool:
    """A shared id alone proves nothing, since scripted runs reuse their ids.

    A log that has lost its start may have lost its id with it.
    """
    spans = span_of(one), span_of(other)
    are_apart = spans[0] and spans[1] and (spans[0][1] < spans[1][0] or spans[1][1] < spans[0][0])
    ids = {one["session"]["id"], other["session"]["id"]}
    if one["session"]["agent"] != other["session"]["agent"] or len(ids - {None}) > 1 or are_apart:
        return False
    if one["session"]["path"] == other["session"]["path"]:
        return True
    if all(prints := (_prints(one), _prints(other))):
        return not prints[0].isdisjoint(prints[1])
    if spans[0] and spans[1]:
        return spans[0][0] == spans[1][0]
    return (one["timing"], one["usage"]) == (other["timing"], other["usage"])


def holds_all_of(one: Record, other: Record) -> bool:
    """Whether two records are of one session, and the first lacks nothing that the other has."""
    if not (has_as_much(one, other) and is_same_session(one, other)):
        return False
    tokens = [record["withSubagents"]["totalTokens"] or 0 for record in (one, other)]
    # A reply that was still being written gets another fingerprint once it is whole.
    return tokens[0] >= tokens[1] and len(_prints(other) - _prints(one)) <= len(threads(other))


def has_as_much(one: Figures, other: Figures) -> bool:
    """Whether the first covers the other's time, with at least as many requests and calls."""
    return lies_within(other, one) and _work(one) >= _work(other)


def _prints(record: Record) -> set[int]:
    return set(unpack_fingerprints(record["provenance"]["fingerprints"]))


def _work(record: Figures) -> Counter[str | None]:
    """The requests and calls of each thread, since a subagent's log can be deleted by itself."""
    work = Counter[str | None]()
    for thread in threads(record):
        calls = sum(tool["calls"] for tool in thread["timing"]["tools"].values())
        own = "" if thread is record else thread["session"]["id"]
        work[own] += (thread["timing"]["requests"] or 0) + calls
    return work
