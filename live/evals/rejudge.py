"""Applying a suite's present checks to runs that were made earlier."""

import asyncio
from dataclasses import replace
from pathlib import Path

import msgspec

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.report import EvalRun
from turnclock.analyzer.pipeline.price_list import Prices
from turnclock.live.agent.settings import RunEnd
from turnclock.live.evals import kept
from turnclock.live.evals.isolation import Sandbox, free_port
from turnclock.live.evals.judging import Before, conclude, note_before
from turnclock.live.evals.plan import Run
from turnclock.live.evals.runner import Progress
from turnclock.live.evals.store import Store
from turnclock.live.runs.result import replay
from turnclock.live.runs.shapes import Result

_NEED_ONLY_THE_LOG = ("reply", "asked", "called", "budget")


def to_rejudge(runs: list[Run], store: Store) -> list[tuple[Run, Result]]:
    """Refuses before anything is changed, if one of the runs cannot be judged again."""
    found = []
    for run in runs:
        name, result = run.name, store.saved(run)
        if result is None:
            raise TurnclockError(f"{name}: has no result to judge again; run it with --resume")
        if result.get("agentDigest") != run.cell.agent_digest:
            raise TurnclockError(
                f"{name}: more than its checks has changed; run it again with --resume"
            )
        if not result["lost"] and _needs_workspace(run) and kept.values_of(_root(result)) is None:
            raise TurnclockError(
                f"{name}: its checks need its workspace, which is kept only by --keep"
            )
        if run.cell.arm.upstream and run.cell.case.reads_text and _omits_text(store.log_of(run)):
            raise TurnclockError(
                f"{name}: its log has no text for these checks; run it with --resume"
            )
        found.append((run, result))
    return found


async def rejudge(
    saved: list[tuple[Run, Result]], store: Store, prices: Prices, progress: Progress
) -> None:
    for run, result in saved:
        progress.started(run)
        if not result["lost"]:
            await _judge(run, result, store.log_of(run), prices)
            store.save(run, result)
        progress.ended(run, result)


async def _judge(run: Run, result: Result, log: Path, prices: Prices) -> None:
    port, workspace = free_port(), Path(result["workspace"])
    values = (kept.values_of(_root(result)) or {}) | {"TURNCLOCK_PORT": str(port)}
    box, before = Sandbox(run.cell, _root(result), workspace, port, values), Before({}, {})
    if _needs_workspace(run):
        await asyncio.to_thread(kept.put_back, box, kept.BEFORE)
        before = await asyncio.to_thread(note_before, box)
        await asyncio.to_thread(kept.put_back, box, kept.AFTER)
    replayed = replace(replay(log, str(log), workspace, RunEnd(), prices), result=result)
    await conclude(box, before, replayed)
    result["evalRun"], result["inputsDigest"] = msgspec.convert(result, EvalRun), run.cell.digest


def _omits_text(log: Path) -> bool:
    return replay(log, "", Path(), RunEnd(), Prices()).session.omits_text


def _needs_workspace(run: Run) -> bool:
    """The values that setup handed back are kept with the workspace too."""
    case = run.cell.case
    return bool(case.bystanders or case.serve or case.setup) or any(
        check.kind not in _NEED_ONLY_THE_LOG for check in case.checks
    )


def _root(result: Result) -> Path:
    return Path(result["workspace"]).parent.parent
