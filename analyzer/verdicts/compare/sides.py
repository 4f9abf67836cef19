"""One side of a comparison: logs, a saved report, or an arm of an eval."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from turnclock.analyzer.model.errors import TurnclockError, UnreadableLog
from turnclock.analyzer.model.report import SCHEMA_VERSION, Report, SessionReport, Skipped
from turnclock.analyzer.pipeline.run import Query, collect
from turnclock.analyzer.sources.files import open_log
from turnclock.analyzer.sources.records import Intake, opening_records
from turnclock.analyzer.verdicts.compare.shapes import SideSummary


@dataclass(slots=True)
class Side:
    name: str
    sessions: list[SessionReport]
    skipped: list[Skipped] = field(default_factory=list)

    @property
    def runs(self) -> list[SessionReport]:
        """A run lost to the provider says nothing about the agent."""
        return [s for s in self.sessions if not ("evalRun" in s and s["evalRun"]["lost"])]

    def by_case(self) -> dict[str | None, list[SessionReport]]:
        cases: dict[str | None, list[SessionReport]] = {_case_of(s): [] for s in self.sessions}
        for run in self.runs:
            cases[_case_of(run)].append(run)
        return cases

    def describe(self) -> SideSummary:
        return {
            "name": self.name,
            "runs": len(self.runs),
            "lostRuns": len(self.sessions) - len(self.runs),
            "scripted": any(s["session"]["origin"] == "scripted" for s in self.sessions),
        }


def load_side(path: str, query: Query) -> Side:
    """Each side is read alone, so the two are never de-duplicated against each other."""
    side = _saved(path)
    if side is None:
        report = collect([path], query).report
        side = Side(path, report["sessions"], report["skipped"])
    arms = sorted({run["evalRun"]["arm"] for run in side.sessions if "evalRun" in run})
    if len(arms) > 1:
        raise TurnclockError(
            f"{path} holds several arms ({', '.join(arms)}); name one arm's folder"
        )
    return side


def _case_of(run: SessionReport) -> str | None:
    return run["evalRun"]["case"] if "evalRun" in run else None


class _SavedReports:
    """Takes what `--format json` and `--format jsonl` print, and the results of live runs."""

    decode = msgspec.json.Decoder(dict[str, Any]).decode

    def __init__(self, side: Side) -> None:
        self.side = side

    def knows(self, record: dict[str, Any]) -> bool:
        return True

    def feed(self, record: dict[str, Any], line: int) -> None:
        if record.get("schemaVersion") != SCHEMA_VERSION:
            raise UnreadableLog(
                f"has a schemaVersion other than {SCHEMA_VERSION}; upgrade turnclock"
            )
        if "sessions" in record:
            report = msgspec.convert(record, Report)
            self.side.sessions += report["sessions"]
            self.side.skipped += report["skipped"]
        else:
            for session in record.get("results") or [record]:
                self.side.sessions.append(msgspec.convert(session, SessionReport))


def _saved(path: str) -> Side | None:
    file = Path(os.path.expanduser(path))
    if not file.is_file():
        return None
    side = Side(path, [])
    intake = Intake(_SavedReports(side))
    try:
        with open_log(file) as data:
            if "schemaVersion" not in next(iter(opening_records(data))):
                return None
            data.seek(0)
            intake.read(data)
    except UnreadableLog as error:
        raise TurnclockError(f"{path}: {error}") from error
    if damage := intake.damage():
        raise TurnclockError(
            f"{path}: not a whole saved report: line {damage[0].line} is {damage[0].message}"
        )
    if not side.sessions:
        raise TurnclockError(f"{path}: the saved report has no sessions")
    return side
