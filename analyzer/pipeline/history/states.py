"""The state of a session that an entry holds, and whether a new reading may replace it."""

from contextlib import suppress

from xxhash import xxh3_64

from turnclock.analyzer.model.codes import ARGUMENT
from turnclock.analyzer.model.record import Record
from turnclock.analyzer.model.report import blank_question
from turnclock.analyzer.pipeline.extent import holds_all_of, is_same_session
from turnclock.analyzer.pipeline.families import Family
from turnclock.analyzer.pipeline.history.entries import Entry, LogState
from turnclock.analyzer.pipeline.load import Loaded
from turnclock.analyzer.readers.agent import Database

_PIECE_BYTES = 2**20
_NEVER_KEPT = ("prompt", "errorMessage", "summary", ARGUMENT, "toolUseId")
"""The columns with text. Calls' ids hold no text, but are left out because they compress badly."""


def without_text(record: Record) -> Record:
    """A copy without titles, and without what `metrics.text.add_text` adds."""
    bare = record.copy()
    bare["session"] = {**record["session"], "title": None}
    for name in ("requests", "toolEvents", "turns"):
        bare[name] = {key: own for key, own in record[name].items() if key not in _NEVER_KEPT}
    bare["questions"] = [
        blank_question(len(q["options"]), q["answer"]) for q in record["questions"]
    ]
    bare["subagents"] = list(map(without_text, record["subagents"]))
    return bare


def log_states(session: Loaded) -> list[LogState]:
    return [LogState(path, size, _digest(path, size)) for path, size in _sizes(session).items()]


def is_current(entry: Entry, session: Loaded) -> bool:
    has_same_sizes = {log.path: log.size for log in entry.logs} == _sizes(session)
    return has_same_sizes and entry.record == without_text(session.record)


def replaces(session: Loaded, entry: Entry) -> bool:
    """Whether a new reading has all that the entry has.

    If the logs have only grown, the new reading counts even if it has less. Later records can show
    that a request was a compaction's, and a later release may read a log differently.
    """
    if is_current(entry, session):
        return True
    record, sizes = session.record, _sizes(session)
    has_same_logs = entry.logs and all(log.path in sizes for log in entry.logs)
    if has_same_logs and any(sizes[log.path] < log.size for log in entry.logs):
        return False
    if has_same_logs and all(_digest(log.path, log.size) == log.digest for log in entry.logs):
        # One file may hold several sessions, and a young fork's start moves with its first reply.
        return is_same_session(record, entry.record) or entry.record["timing"]["requests"] == 0
    return holds_all_of(record, entry.record)


def sizes_of(family: Family) -> dict[str, int]:
    """The size of a database says nothing about one session in it, so it is left out."""
    logs = (log for log in family.logs() if not isinstance(log.format, Database))
    return {log.file.label: log.file.size for log in logs}


def _sizes(session: Loaded) -> dict[str, int]:
    """Telemetry may have joined other sessions' logs to the same group."""
    path = session.record["session"]["path"]
    own = (family for family in session.source.group.families if family.log.file.label == path)
    return next(map(sizes_of, own), {})


def _digest(path: str, size: int) -> bytes:
    digest = xxh3_64()
    with suppress(OSError), open(path, "rb") as file:
        while size and (piece := file.read(min(size, _PIECE_BYTES))):
            digest.update(piece)
            size -= len(piece)
    return digest.digest()
