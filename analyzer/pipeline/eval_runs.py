"""What an eval's `result.json` adds to the log beside it."""

from contextlib import suppress
from pathlib import Path
from typing import TypedDict

import msgspec

from turnclock.analyzer.model.report import EvalRun, SessionReport
from turnclock.analyzer.model.session import Origin
from turnclock.analyzer.readers.otel import TELEMETRY_FILE

EVAL_LOG, EVAL_RESULT = "session.jsonl", "result.json"


class _Origin(TypedDict):
    origin: Origin | None


class _Length(TypedDict):
    wallMs: int | None


class _SavedResult(TypedDict):
    timing: _Length
    evalRun: EvalRun
    session: _Origin


def is_eval_telemetry(path: Path) -> bool:
    """An eval's run is one session, so its telemetry only adds to its log."""
    return path.name == TELEMETRY_FILE and path.with_name(EVAL_RESULT).exists()


def side_files(log: Path) -> list[Path]:
    return [log.with_name(EVAL_RESULT)] if log.name == EVAL_LOG else []


def add_eval_run(report: SessionReport, log: Path) -> None:
    """Only the result knows the run's place in the eval, and whether its model was scripted."""
    for path in side_files(log):
        with suppress(OSError, msgspec.DecodeError):
            saved = msgspec.json.decode(path.read_bytes(), type=_SavedResult)
            report["evalRun"] = saved["evalRun"]
            report["session"]["origin"] = saved["session"]["origin"]
            if saved["timing"]["wallMs"] is None and report["timing"]["wallMs"] is not None:
                forget_length(report)


def forget_length(report: SessionReport) -> None:
    """Marks a run that went on past its log's last record, such as one that hung."""
    report["timing"]["wallMs"] = report["timing"]["activeMs"] = None
    figures = ["wallMs", "activeMs", "modelMs", "toolWallMs"]
    message = "the run went on for longer than its log shows"
    report["blindSpots"].append({"code": "cut-short", "figures": figures, "message": message})
