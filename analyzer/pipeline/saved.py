"""Opening what turnclock printed earlier: reports, session lines and the results of live runs."""

import re
from collections.abc import Iterable
from itertools import chain
from typing import Any

import msgspec
from msgspec import Struct

from turnclock.analyzer.metrics.intervals import length, within
from turnclock.analyzer.metrics.model_time import requests_of, split
from turnclock.analyzer.model.codes import NO_COMMANDS, NO_LISTS, ROW_LISTS
from turnclock.analyzer.model.errors import UnreadableLog
from turnclock.analyzer.model.report import (
    SCHEMA_VERSION,
    Change,
    Finding,
    Report,
    RequestRow,
    SessionReport,
    Skipped,
    Spend,
    ToolEvent,
    ToolTotals,
    Wait,
    has_blind_spot,
    is_redacted,
    threads,
    user_waits,
)
from turnclock.analyzer.readers import add_agent_facts
from turnclock.analyzer.sources.records import Intake
from turnclock.analyzer.sources.secrets import masked
from turnclock.analyzer.sources.walk import FoundFile

_BLIND_SPOTS = {
    "requests": (NO_LISTS, "the saved summary does not list its requests and calls"),
    "commands": (NO_COMMANDS, "the saved report is from a release that did not name commands"),
}
_ALIAS = re.compile(rb"\(unnamed (\d+)\)")
_TEXTS = ("title", "prompt", "summary", "errorMessage", "question", "answer")


class Saved(Struct, eq=False):
    """A session of a saved report. It has its prices and its findings already."""

    record: SessionReport


class SavedFile:
    """Takes what `--format json` and `--format jsonl` print, and the results of live runs."""

    def __init__(self, number: int | None = None) -> None:
        self._alias = b"(unnamed %d.\\1)" % number if number else None
        self.sessions: list[Saved] = []
        self.skipped: list[Skipped] = []
        self.changes: list[Change] | None = None
        """The findings of all its sessions together, if it is one report that has them."""

    def decode(self, data: bytes) -> dict[str, Any]:
        data = _ALIAS.sub(self._alias, data) if self._alias else data
        return msgspec.json.decode(data, type=dict[str, Any])

    def knows(self, record: dict[str, Any]) -> bool:
        return True

    def feed(self, record: dict[str, Any], line: int) -> None:
        if record.get("schemaVersion") != SCHEMA_VERSION:
            raise UnreadableLog(
                f"has a schemaVersion other than {SCHEMA_VERSION}; upgrade turnclock"
            )
        if "sessions" in record:
            report = msgspec.convert(record, Report)
            self.changes = None if self.sessions else report.get("findings")
            self.sessions += map(Saved, report["sessions"])
            self.skipped += report["skipped"]
        else:
            self.changes = None
            for session in record.get("results") or [record]:
                self.sessions.append(Saved(msgspec.convert(session, SessionReport)))


def open_saved(file: FoundFile, number: int | None) -> SavedFile:
    """A file that is not whole gives no session, and lists itself as skipped.

    Each redacted report numbers its sessions, projects and commands from 1. So one of several files
    gets a `number`, and its aliases are made to differ from the others'.
    """
    saved = SavedFile(number)
    intake = Intake(saved)
    try:
        intake.read(file.path)
        if damage := intake.damage():
            raise UnreadableLog(
                f"not a whole saved report: line {damage[0].line} is {damage[0].message}"
            )
        if not saved.sessions:
            raise UnreadableLog("the saved report has no sessions")
    except UnreadableLog as error:
        saved = SavedFile()
        saved.skipped.append({"path": file.label, "reason": str(error)})
    for session in (own.record for own in saved.sessions):
        bring_up_to_date(session)
        session.pop("running", None)
        if number and is_redacted(session):
            for identity in (thread["session"] for thread in threads(session)):
                identity["path"] = f"{file.label}/{identity['path']}"
                project = identity["project"] and f"{file.label}/{identity['project']}"
                identity["project"] = identity["cwd"] = project
    return saved


def bring_up_to_date(session: SessionReport) -> None:
    """Fills in what an earlier release or `--summary` left out, so that no other code must ask."""
    thread: Any
    for thread in threads(session):
        identity, timing = thread["session"], thread["timing"]
        for lacking, spot in _BLIND_SPOTS.items():
            if lacking not in thread and not has_blind_spot(thread, spot[0]):
                thread["blindSpots"].append({"code": spot[0], "figures": [], "message": spot[1]})
        _fill(identity, telemetry=False, title=None, replayed=False, terminalReason=None)
        _fill(identity, archived=False)
        if "agent" not in identity:
            add_agent_facts(identity, identity["path"])
        _fill(thread, commands={}, hooks={}, toolKinds={}, turnDurationsMs=[])
        _fill(thread, **{name: [] for name in ROW_LISTS})
        _fill(thread, spend=dict.fromkeys(Spend.__annotations__))
        _fill(thread["breakdown"], hooksMs=None)
        _fill(thread["bounds"], inferredTools=[], activeAtLeastMs=timing["activeMs"])
        _fill(thread["bounds"], activeAtMostMs=None, toolWallAtMostMs=None)
        for name, row in chain(timing["tools"].items(), thread["commands"].items()):
            is_bound = (
                name in thread["bounds"]["upperBoundTools"] or row.get("precision") == "upperBound"
            )
            _fill(row, atLeastMs=0 if is_bound else row["totalMs"], atMostMs=row["totalMs"])
        _fill_rows(timing["tools"].values(), ToolTotals)
        _fill_rows(thread["findings"], Finding)
        _fill_rows(thread["requests"], RequestRow)
        _fill_rows(thread["toolEvents"], ToolEvent)
        _fill_rows(thread["waits"], Wait)
        _mask_text(thread)
        away = user_waits(thread)
        for turn in thread["turns"]:
            start, ms = turn["startedAtMs"] or 0, turn["durationMs"]
            active = ms and ms - length(within(away, start, start + ms))
            precision = {"modelMs": "measured", "toolWallMs": "measured"}
            _fill(turn, prompt=None, activeMs=active, precision=precision)
        if "modelTime" not in thread:
            model = split(requests_of([thread]))
            _fill(thread, modelTime=model.time, modelTimeBasis=model.basis)


def _mask_text(thread: Any) -> None:
    """The first release did not mask secrets in what it saved."""
    lists = (thread[name] for name in ("requests", "toolEvents", "turns", "questions"))
    for row in chain([thread["session"]], *lists):
        row |= {name: masked(row[name]) for name in _TEXTS if row.get(name)}
        if "options" in row:
            row["options"] = list(map(masked, row["options"]))


def _fill(saved: Any, **defaults: object) -> None:
    saved |= {name: value for name, value in defaults.items() if name not in saved}


def _fill_rows(rows: Iterable[Any], shape: type) -> None:
    for row in rows:
        _fill(row, **dict.fromkeys(shape.__annotations__))
