"""Applying a suite's present checks to runs that were made earlier.

A check sees what it would have seen right after the run. Where that cannot be, it is refused.
"""

import re
import socket
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path, PurePath

import msgspec
import orjson

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.report import EvalRun
from turnclock.analyzer.pipeline.price_list import Prices
from turnclock.analyzer.sources.salvage import clean_json
from turnclock.analyzer.sources.secrets import MASK
from turnclock.live.agent.settings import RunEnd
from turnclock.live.evals import kept
from turnclock.live.evals.check_specs import NEED_ONLY_THE_LOG, Check
from turnclock.live.evals.isolation import Sandbox
from turnclock.live.evals.judging import Before, conclude, note_before
from turnclock.live.evals.plan import Run
from turnclock.live.evals.runner import Progress
from turnclock.live.evals.store import Store
from turnclock.live.evals.suite import Case
from turnclock.live.evals.values import RUN_VALUES
from turnclock.live.runs.result import Replayed, replay
from turnclock.live.runs.shapes import Result
from turnclock.live.system.secrets import Scrubber

_RUN_AGAIN = "run the eval again instead"


def to_rejudge(runs: list[Run], store: Store) -> list[tuple[Run, Result]]:
    """Refuses before anything is changed, if one of the runs cannot be judged again."""
    found = []
    for run in runs:
        if (result := store.saved(run)) is None:
            raise TurnclockError(f"{run.name}: has no result to judge again; run it with --resume")
        if result.get("agentDigest") != run.cell.agent_digest:
            raise TurnclockError(
                f"{run.name}: more than its checks has changed; run it again with --resume"
            )
        if not result["lost"]:
            obstacles = _lack_in_log(run, result, store), _lack_in_world(run.cell.case, result)
            if obstacle := next(filter(None, obstacles), None):
                raise TurnclockError(f"{run.name}: {obstacle}")
        found.append((run, result))
    return found


def _lack_in_log(run: Run, result: Result, store: Store) -> str | None:
    case = run.cell.case
    written = clean_json(case.model_dump(mode="json", include={"checks", "observe"})).decode()
    used = (name for name in RUN_VALUES if re.search(rf"(?<!\$)\$\{{{name}\}}", written))
    if not _needs_workspace(case) and any(name not in result.get("runValues", ()) for name in used):
        return f"its checks use a value that its result does not hold; {_RUN_AGAIN}"
    if not case.reads_text:
        return None
    replayed = replay(store.log_of(run), "", Path(), RunEnd(), Prices())
    if replayed.session.omits_text:
        return f"its log has no text for these checks; {_RUN_AGAIN}"
    read = [(check.title, _text_read_by(check, replayed)) for check in case.checks]
    read += [(name, _arguments(o.tool, replayed)) for name, o in case.observe.items() if o.input]
    for title, text in read:
        if MASK in text:
            return f"a secret was masked in the text that {title!r} reads; {_RUN_AGAIN}"
    return None


def _text_read_by(check: Check, replayed: Replayed) -> str:
    family = replayed.session.family()
    if check.reply or (check.asked and check.asked.matches):
        return str([replayed.answers, [q.question for own in family for q in own.questions]])
    if check.called and check.called.input:
        return _arguments(check.called.tool, replayed)
    return str(replayed.result) if check.python else ""


def _arguments(tool: str, replayed: Replayed) -> str:
    calls = (call for own in replayed.session.family() for call in own.calls)
    return str([call.args for call in calls if call.name.lower() == tool.lower()])


def _lack_in_world(case: Case, result: Result) -> str | None:
    if not _needs_workspace(case):
        return None
    if (state := kept.state_in(_root(result))) is None:
        return "its checks need its workspace, which is kept only by --keep"
    if not case.serve and all(map(_stays_inside, case.checks)):
        return None
    if case.teardown or state.had_helpers:
        return f"its checks may need what setup provided, and that has been torn down; {_RUN_AGAIN}"
    try:
        socket.create_server(("127.0.0.1", int(state.values["TURNCLOCK_PORT"]))).close()
    except OSError:
        return f"its port {state.values['TURNCLOCK_PORT']} is in use; stop what listens there"
    return None


def _stays_inside(check: Check) -> bool:
    """Whether a check surely looks at nothing but the log and the workspace."""
    patterns = [check.file.path] if check.file else check.unchanged or []
    leave = (p.startswith(("/", "$")) or ".." in PurePath(p).parts for p in patterns)
    return check.kind in NEED_ONLY_THE_LOG or (bool(patterns) and not any(leave))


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
    root, workspace = _root(result), Path(result["workspace"])
    state = kept.state_in(root) if _needs_workspace(run.cell.case) else None
    values = state.values if state else result.get("runValues", {})
    box = Sandbox(run.cell, root, workspace, int(values.get("TURNCLOCK_PORT", 0)), values)
    replayed = replace(replay(log, str(log), workspace, RunEnd(), prices), result=result)
    before = Before({}, {})
    with ExitStack() as stack:
        if state:
            with kept.restored(root, kept.BEFORE):
                before = note_before(box)
            stack.enter_context(kept.restored(root, kept.AFTER))
        await conclude(box, before, replayed)
    result["checks"] = orjson.loads(Scrubber(values).stored_json(clean_json(result["checks"])))
    result["evalRun"], result["inputsDigest"] = msgspec.convert(result, EvalRun), run.cell.digest


def _needs_workspace(case: Case) -> bool:
    """The values that setup handed back are kept with the workspace too."""
    return bool(case.bystanders or case.serve or case.setup) or case.reads_files


def _root(result: Result) -> Path:
    return Path(result["workspace"]).parent.parent
