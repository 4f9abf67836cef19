"""From a group of logs to its records. This is the work that the workers do."""

from msgspec import Struct, msgpack

from turnclock.analyzer.metrics.summary import record_of
from turnclock.analyzer.metrics.text import add_text
from turnclock.analyzer.model.record import Record
from turnclock.analyzer.model.report import Skipped, threads
from turnclock.analyzer.model.session import Session
from turnclock.analyzer.pipeline.copies import Copies, fingerprints
from turnclock.analyzer.pipeline.discover import FoundLog
from turnclock.analyzer.pipeline.eval_runs import add_eval_run
from turnclock.analyzer.pipeline.group import Group
from turnclock.analyzer.pipeline.merge import merge
from turnclock.analyzer.pipeline.read import read
from turnclock.analyzer.readers import add_agent_facts


class Source(Struct, frozen=True, eq=False):
    """A group of logs, and the copied history to leave out of them."""

    group: Group
    copies: Copies = Copies()

    def sessions(self) -> list[Session]:
        """The sessions with the whole text of their prompts, replies and results."""
        return merge(self.group, read(self.group.logs(), whole_text=True), self.copies)


class Encoded(Struct):
    """The records of a source as MessagePack, which is the same in every process."""

    records: bytes
    records_with_text: bytes | None
    """The same records with their pieces of conversation, if those were asked for."""
    skipped: list[Skipped]
    is_whole: bool
    """Every file gave a session."""


def encoded(source: Source, with_text: bool) -> Encoded:
    logs = {log.file.absolute: log for log in source.group.logs()}
    contents = read(source.group.logs())
    sessions = merge(source.group, contents, source.copies)
    records = [_record(session, logs[session.path]) for session in sessions]
    result = Encoded(msgpack.encode(records), None, contents.skipped, contents.is_whole)
    if with_text:
        for record, session in zip(records, sessions, strict=True):
            add_text(record, session)
        result.records_with_text = msgpack.encode(records)
    return result


def _record(session: Session, log: FoundLog) -> Record:
    record = record_of(session, session.is_subagent)
    add_eval_run(record, log.file.path)
    for thread in threads(record):
        add_agent_facts(thread["session"], thread["session"]["path"])
    record["provenance"] = {
        "fingerprints": fingerprints(session),
        "isFork": session.forked,
        "isStream": session.is_stream,
        "isExport": log.head.is_export,
        "hadCopies": session.had_copies,
    }
    return record
