"""Reading one family of logs, and reducing it to what a worker sends back."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

import msgspec

from turnclock.analyzer.metrics.cost import Bill, bill_of
from turnclock.analyzer.metrics.summary import summarize
from turnclock.analyzer.model.errors import NotASession, UnreadableLog
from turnclock.analyzer.model.report import EvalRun, SessionReport, Skipped
from turnclock.analyzer.model.session import Damage, Origin, Session
from turnclock.analyzer.pipeline.copies import drop_copies_of, drop_marked_copies, fingerprints
from turnclock.analyzer.pipeline.group import Log
from turnclock.analyzer.readers import foreign_types
from turnclock.analyzer.readers.base import Keep
from turnclock.analyzer.sources.files import BrokenArchive, open_log, refuse_endless
from turnclock.analyzer.sources.records import Intake

EVAL_LOG, EVAL_RESULT = "session.jsonl", "result.json"

Sample = tuple[str | None, int | None, int | None, bool, bool]
"""A request's model, duration, output tokens, and whether it failed or was an empty stop."""


@dataclass(slots=True, frozen=True)
class Depth:
    """How much to read."""

    rows: bool = True
    samples: bool = False
    include_copied: bool = False


@dataclass(slots=True)
class Profile:
    report: SessionReport
    bill: Bill
    fingerprints: list[int]
    forked: bool
    samples: list[Sample]


@dataclass(slots=True)
class Loaded:
    profiles: list[Profile] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)


def load(root: Log, depth: Depth, taken: Mapping[int, Collection[int]] | None = None) -> Loaded:
    """`taken` has, by a session's place in the file, the requests that other logs own."""
    loaded = Loaded()
    keep = Keep.SUMMARIES if depth.rows else Keep.FIGURES
    for index, session in enumerate(read_family(root, keep, loaded.skipped)):
        if not depth.include_copied:
            drop_marked_copies(session)
        if taken and index in taken:
            drop_copies_of(session, taken[index])
        report = summarize(session, depth.rows, is_subagent=root.head.parent_id is not None)
        _add_eval_run(report, root.file.path)
        samples = _samples(session) if depth.samples else []
        loaded.profiles.append(
            Profile(report, bill_of(session), fingerprints(session), session.forked, samples)
        )
    return loaded


def read_family(log: Log, keep: Keep, skipped: list[Skipped]) -> list[Session]:
    subagents = [session for child in log.children for session in read_family(child, keep, skipped)]
    try:
        sessions = read_log(log, keep)
    except UnreadableLog as error:
        if log.file.named or not isinstance(error, NotASession):
            skipped.append({"path": log.file.label, "reason": str(error)})
        return subagents
    sessions[0].subagents += sorted(subagents, key=lambda subagent: subagent.first_at or 0)
    return sessions


def read_log(log: Log, keep: Keep) -> list[Session]:
    refuse_endless(log.file.path)
    reader = log.format.reader(log.file.path, log.head, keep)
    intake = Intake(reader, foreign_types(log.format))
    try:
        with open_log(log.file.path) as file:
            intake.read(file)
    except BrokenArchive as error:
        intake.lose(Damage("broken-archive", intake.line + 1, str(error)))
    return label(reader.finish(), log.file.label, intake.damage())


def label(sessions: list[Session], path: str, damage: list[Damage]) -> list[Session]:
    """A lost line may have belonged to any session in the file."""
    if not sessions:
        cause = f"line {damage[0].line} is {damage[0].message}" if damage else None
        raise UnreadableLog(cause or "holds no record of that format")
    for session in sessions:
        session.damage += damage
        for thread in session.family():
            thread.path = path
    return sessions


def _samples(session: Session) -> list[Sample]:
    samples: list[Sample] = []
    for thread in session.family():
        # A failure often names no model. Left unnamed, it would be missing from the model's rate.
        model = next((request.model for request in thread.requests if request.model), None)
        for r in thread.requests if thread.lists_every_request else ():
            model, output = r.model or model, r.usage.output if r.usage else None
            samples.append((model, r.duration, output, r.stop == "error", r.is_empty_stop))
    return samples


class _Origin(TypedDict):
    origin: Origin | None


class _Length(TypedDict):
    wallMs: int | None


class _SavedResult(TypedDict):
    timing: _Length
    evalRun: EvalRun
    session: _Origin


def _add_eval_run(report: SessionReport, log: Path) -> None:
    """An outside agent's own log cannot say that its model was scripted; the result does."""
    if log.name == EVAL_LOG:
        with suppress(OSError, msgspec.DecodeError):
            saved = msgspec.json.decode(log.with_name(EVAL_RESULT).read_bytes(), type=_SavedResult)
            report["evalRun"], report["session"]["origin"] = (
                saved["evalRun"],
                saved["session"]["origin"],
            )
            if saved["timing"]["wallMs"] is None and report["timing"]["wallMs"] is not None:
                forget_length(report)


def forget_length(report: SessionReport) -> None:
    """For a run that went on past its log's last record, such as one that hung."""
    report["timing"]["wallMs"] = report["timing"]["activeMs"] = None
    figures = ["wallMs", "activeMs", "modelMs", "toolWallMs"]
    message = "the run went on for longer than its log shows"
    report["blindSpots"].append({"code": "cut-short", "figures": figures, "message": message})
