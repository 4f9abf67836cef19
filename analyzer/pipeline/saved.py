"""Opening what turnclock printed earlier: reports, session lines and the results of live runs."""

import os
from pathlib import Path
from typing import Any

import msgspec

from turnclock.analyzer.metrics.totals import report_of
from turnclock.analyzer.model.errors import TurnclockError, UnreadableLog
from turnclock.analyzer.model.report import SCHEMA_VERSION, Report, SessionReport, Skipped
from turnclock.analyzer.sources.files import open_log
from turnclock.analyzer.sources.records import Intake, opening_records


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


def open_saved(path: str) -> Report | None:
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
    return report_of(saved.sessions, saved.skipped)
