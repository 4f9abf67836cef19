"""An outside agent as an arm: run its command, then find the log that it left."""

import asyncio
from contextlib import ExitStack
from pathlib import Path

import orjson

from turnclock.analyzer.pipeline.group import Log as FoundLog
from turnclock.analyzer.pipeline.group import find_families
from turnclock.analyzer.readers import is_stream
from turnclock.analyzer.sources.files import open_log, starts_like_json
from turnclock.analyzer.sources.walk import Walker
from turnclock.analyzer.wording.units import counted
from turnclock.live.agent.settings import Task
from turnclock.live.evals.checks import Failed
from turnclock.live.evals.isolation import Sandbox
from turnclock.live.runs.result import Ending
from turnclock.live.system.processes import Capture, Place, Processes
from turnclock.live.system.secrets import Scrubber

_STDERR_CHARS = 600


async def run_outside(box: Sandbox, task: Task, system: str | None, log: Path) -> Ending:
    """Leaves the agent's log at `log`. Raises `Failed` if there is none to be found."""
    case_file, stdout = box.root / "case.json", box.root / "stdout.jsonl"
    case = {"prompt": task.prompts[0], "followUps": task.prompts[1:], "answers": task.answers}
    case_file.write_bytes(orjson.dumps({"name": box.cell.case.name, **case, "system": system}))
    told = {"TURNCLOCK_CASE": str(case_file), "TURNCLOCK_PROMPT": task.prompts[0]}
    argv = box.argv(box.cell.arm.command or [], {"prompt": task.prompts[0], "system": system or ""})
    errors, known = Capture(_STDERR_CHARS), await asyncio.to_thread(_files, box)
    with Processes() as processes, stdout.open("wb") as file:
        place = Place(box.workspace, {**task.environment, **told})
        code = await processes.run(argv, place, errors.feed, task.timeout_ms / 1000, file.fileno())
    ending = Ending(f"the command exited with {code}" if code else None)
    if code is None:
        ending = Ending.out_of_time(task.timeout_ms)
    if code != 0:
        ending.detail = errors.text().strip()
    found = await asyncio.to_thread(_new_logs, box, known, stdout)
    if len(found) == 1:
        _keep(found[0], log, Scrubber(task.environment))
    elif not ending.timed_out:
        how = f"exited with {code} and left" if code else "left"
        logs = counted(len(found), "session log") if found else "no session log or event stream"
        raise Failed(f"the command {how} {logs}; a run needs one", errors.text().strip())
    return ending


def _files(box: Sandbox) -> dict[Path, tuple[int, int]]:
    with ExitStack() as cleanup:
        walker = Walker(cleanup)
        tops = (box.home, box.root / "tmp", box.workspace)
        files = [file for top in tops for file in walker.below(top) if not file.problem]
    return {file.path: (file.size, file.path.stat().st_mtime_ns) for file in files}


def _new_logs(box: Sandbox, known: dict[Path, tuple[int, int]], stdout: Path) -> list[FoundLog]:
    """A saved log says more than a stream. One in HOME is likelier the agent's than its work."""
    written = [path for path, state in _files(box).items() if known.get(path) != state]
    with ExitStack() as cleanup:
        logs = find_families([*filter(starts_like_json, written), stdout], None, cleanup)[0]

    def rank(log: FoundLog) -> tuple[bool, bool, bool]:
        path = log.file.path
        return is_stream(log.format.name), path == stdout, not path.is_relative_to(box.home)

    best = min(map(rank, logs), default=None)
    return [log for log in logs if rank(log) == best]


def _keep(found: FoundLog, log: Path, scrub: Scrubber) -> None:
    """Subagents' files go where the readers look for them."""
    source = found.file.path
    beside = source.parent / source.name.partition(".")[0]
    if beside.is_dir() and beside != source:
        for path in beside.rglob("*.jsonl*"):
            if path.is_file() and "tool-results" not in path.parts:
                _copy(path, log.with_suffix("") / path.relative_to(beside), scrub)
    for child in found.family()[1:]:
        path = child.file.path
        if not path.is_relative_to(beside):
            own_folder = path.parent.name == found.head.id
            _copy(path, log.parent / (path.parent.name if own_folder else "") / path.name, scrub)
    _copy(source, log, scrub)


def _copy(source: Path, target: Path, scrub: Scrubber) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with open_log(source) as lines, target.open("wb") as copy:
        for line in lines:
            copy.write(scrub(line.decode("utf-8", "replace")).encode())
