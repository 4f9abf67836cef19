"""What an eval's `result.json` adds to the log beside it."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

import msgspec

from turnclock.analyzer.model.codes import TIME_FIGURES
from turnclock.analyzer.model.report import EvalRun, Figures, Skipped
from turnclock.analyzer.model.session import Origin
from turnclock.analyzer.readers.otel import TELEMETRY_FILE
from turnclock.analyzer.sources.walk import label_of

EVAL_LOG, EVAL_RESULT = "session.jsonl", "result.json"
EVAL_PLAN = ".turnclock-eval"
"""This file marks an eval's folder. It holds the number of repeats of each arm and case."""
Plan = dict[str, dict[str, int]]
_MOST_REPEATS = 10_000


class _Origin(TypedDict):
    origin: Origin | None


class _Length(TypedDict):
    wallMs: int | None


class _SavedResult(TypedDict):
    timing: _Length
    evalRun: EvalRun
    session: _Origin


def plan_of(folder: Path) -> Plan:
    """It is empty for a folder of the first format, which did not note its plan."""
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((folder / EVAL_PLAN).read_bytes(), type=Plan)
    return {}


def missing_runs(folder: Path, files: Iterable[Path]) -> list[Skipped]:
    """The runs that an eval planned within this folder, and that have no result."""
    top, missing = folder.resolve(), []
    below = (file.parent.resolve() for file in files if file.name == EVAL_PLAN)
    for root in (*top.parents[:2], *below):
        places = [
            root / arm / case / str(number)
            for arm, cases in plan_of(root).items()
            for case, repeats in cases.items()
            for number in range(1, min(repeats, _MOST_REPEATS) + 1)
        ]
        planned = [place for place in places if place.is_relative_to(top)]
        if count := sum(not (place / EVAL_RESULT).exists() for place in planned):
            reason = (
                f"{count} of the eval's {len(planned)} runs have no result; finish it with --resume"
            )
            where = folder / root.relative_to(top) if root.is_relative_to(top) else folder
            missing.append(Skipped(path=label_of(where), reason=reason))
    return missing


def is_eval_telemetry(path: Path) -> bool:
    """An eval's run is one session, so its telemetry only adds to its log."""
    return path.name == TELEMETRY_FILE and path.with_name(EVAL_RESULT).exists()


def side_files(log: Path) -> list[Path]:
    return [log.with_name(EVAL_RESULT)] if log.name == EVAL_LOG else []


def add_eval_run(report: Figures, log: Path) -> None:
    """Only the result knows the run's place in the eval, and whether its model was scripted."""
    for path in side_files(log):
        with suppress(OSError, msgspec.DecodeError):
            saved = msgspec.json.decode(path.read_bytes(), type=_SavedResult)
            report["evalRun"] = saved["evalRun"]
            report["session"]["origin"] = saved["session"]["origin"]
            if saved["timing"]["wallMs"] is None and report["timing"]["wallMs"] is not None:
                forget_length(report)


def forget_length(report: Figures) -> None:
    """Marks a run that went on past its log's last record, such as one that hung."""
    report["timing"]["wallMs"] = report["timing"]["activeMs"] = None
    figures = list(TIME_FIGURES)
    message = "the run went on for longer than its log shows"
    report["blindSpots"].append({"code": "cut-short", "figures": figures, "message": message})
