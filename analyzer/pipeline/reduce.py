"""Steps 3 to 5 for one group. The result is a plain value that is the same in every process."""

from msgspec import Struct

from turnclock.analyzer.metrics.cost import Bill, bill_of
from turnclock.analyzer.metrics.extras import transcript_of
from turnclock.analyzer.metrics.summary import summarize
from turnclock.analyzer.model.extras import Extras
from turnclock.analyzer.model.report import SessionReport, Skipped
from turnclock.analyzer.model.session import Session
from turnclock.analyzer.pipeline.copies import fingerprints
from turnclock.analyzer.pipeline.discover import FoundLog
from turnclock.analyzer.pipeline.eval_runs import add_eval_run
from turnclock.analyzer.pipeline.group import Group
from turnclock.analyzer.pipeline.merge import Taken, merge
from turnclock.analyzer.pipeline.read import read
from turnclock.analyzer.readers import settings_of
from turnclock.analyzer.readers.agent import Keep


class Depth(Struct, frozen=True):
    """How much to keep of each session."""

    rows: bool = True
    """The lists of requests, calls and turns."""
    samples: bool = False
    include_copied: bool = False
    transcript: bool = False

    @property
    def keep(self) -> Keep:
        return Keep.TEXT if self.transcript else Keep.SUMMARIES if self.rows else Keep.FIGURES


class Profile(Struct):
    """One session, measured."""

    report: SessionReport
    extras: Extras
    bill: Bill | None
    """It is None once the session is priced."""
    fingerprints: list[int]
    forked: bool
    is_stream: bool
    is_export: bool


class Reduced(Struct):
    profiles: list[Profile]
    skipped: list[Skipped]


def reduce(group: Group, depth: Depth, taken: Taken | None = None) -> Reduced:
    readings = read(group.logs(), depth.keep)
    sessions = merge(group, readings, depth.include_copied, taken or {})
    logs = {log.file.label: log for log in group.logs()}
    return Reduced([measure(s, logs[s.path], depth) for s in sessions], readings.skipped)


def measure(session: Session, log: FoundLog, depth: Depth) -> Profile:
    report, extras = summarize(session, depth.rows, settings_of(session), session.is_subagent)
    add_eval_run(report, log.file.path)
    for thread, its_extras in zip(session.family(), extras.family(), strict=True):
        its_extras.samples = its_extras.samples if depth.samples else []
        its_extras.transcript = transcript_of(thread) if depth.transcript else None
    bill = bill_of(session, per_request=depth.rows)
    return Profile(
        report,
        extras,
        bill,
        fingerprints(session),
        session.forked,
        session.is_stream,
        log.head.is_export,
    )
