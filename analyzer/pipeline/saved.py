"""Opening what turnclock printed earlier: reports, session lines and the results of live runs."""

import os
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from turnclock.analyzer.metrics.intervals import length, within
from turnclock.analyzer.metrics.model_time import requests_of, split
from turnclock.analyzer.metrics.totals import report_of
from turnclock.analyzer.model.codes import NO_COMMANDS, NO_LISTS, ROW_LISTS
from turnclock.analyzer.model.errors import TurnclockError, UnreadableLog
from turnclock.analyzer.model.report import (
    SCHEMA_VERSION,
    Finding,
    Report,
    RequestRow,
    SessionReport,
    Skipped,
    Spend,
    ToolEvent,
    ToolTotals,
    Wait,
    threads,
    user_waits,
)
from turnclock.analyzer.model.selection import Selection
from turnclock.analyzer.pipeline.filters import Filters
from turnclock.analyzer.readers import add_agent_facts
from turnclock.analyzer.sources.files import open_log
from turnclock.analyzer.sources.records import Intake, opening_records
from turnclock.analyzer.sources.secrets import masked

_BLIND_SPOTS = {
    "requests": (NO_LISTS, "the saved summary does not list its requests and calls"),
    "commands": (NO_COMMANDS, "the saved report is from a release that did not name commands"),
}
_TEXTS = ("title", "prompt", "summary", "errorMessage", "question", "answer")


class _SavedReports:
    """Takes what `--format json` and `--format jsonl` print, and the results of live runs."""

    decode = msgspec.json.Decoder(dict[str, Any]).decode

    def __init__(self) -> None:
        self.sessions: list[SessionReport] = []
        self.skipped: list[Skipped] = []

    def knows(self, record: dict[str, Any]) -> bool:
        return True

    def feed(self, record: dict[str, Any], line: int) -> None:
        if record.get("schemaVersion") != SCHEMA_VERSION:
            raise UnreadableLog(
                f"has a schemaVersion other than {SCHEMA_VERSION}; upgrade turnclock"
            )
        if "sessions" in record:
            report = msgspec.convert(record, Report)
            self.sessions += report["sessions"]
            self.skipped += report["skipped"]
        else:
            for session in record.get("results") or [record]:
                self.sessions.append(msgspec.convert(session, SessionReport))


def open_saved(path: str, filters: Filters) -> Selection | None:
    """None if the path is not a saved report."""
    file = Path(os.path.expanduser(path))
    if not file.is_file():
        return None
    saved = _SavedReports()
    intake = Intake(saved)
    try:
        with open_log(file) as data:
            if "schemaVersion" not in next(iter(opening_records(data))):
                return None
        intake.read(file)
    except UnreadableLog as error:
        raise TurnclockError(f"{path}: {error}") from error
    if damage := intake.damage():
        raise TurnclockError(
            f"{path}: not a whole saved report: line {damage[0].line} is {damage[0].message}"
        )
    if not saved.sessions:
        raise TurnclockError(f"{path}: the saved report has no sessions")
    for session in saved.sessions:
        bring_up_to_date(session)
    chosen, unplaced = filters.choose(saved.sessions)
    if not chosen:
        raise TurnclockError(f"{path}: the filters leave none of its sessions")
    sessions = [saved.sessions[index] for index in chosen]
    return Selection.of(report_of(sessions, saved.skipped + unplaced))


def bring_up_to_date(session: SessionReport) -> None:
    """Fills in what an earlier release or `--summary` left out, so that no other code must ask."""
    thread: Any
    for thread in threads(session):
        identity, timing = thread["session"], thread["timing"]
        for lacking, spot in _BLIND_SPOTS.items():
            if lacking not in thread:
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
