"""An outside agent as an arm: run its command, then find the log that it left."""

import asyncio
from contextlib import ExitStack
from pathlib import Path

import orjson

from turnclock.analyzer.pipeline.discover import discover, log_walker
from turnclock.analyzer.pipeline.group import Group, group
from turnclock.analyzer.readers.identify import starts_like_a_log
from turnclock.analyzer.sources.files import open_log
from turnclock.analyzer.wording.units import counted
from turnclock.live.agent.settings import RunEnd, Task
from turnclock.live.evals.checks import Failed
from turnclock.live.evals.isolation import Sandbox
from turnclock.live.system.processes import Capture, Place, Processes
from turnclock.live.system.secrets import Scrubber

_STDERR_CHARS = 600


async def run_outside(box: Sandbox, task: Task, system: str | None, log: Path) -> RunEnd:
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
    ending = RunEnd(f"the command exited with {code}" if code else None)
    if code is None:
        ending = RunEnd.out_of_time(task.timeout_ms)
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
        walker = log_walker(cleanup)
        tops = (box.home, box.root / "tmp", box.workspace)
        files = [file for top in tops for file in walker.below(top) if not file.problem]
    return {file.path: (file.size, file.path.stat().st_mtime_ns) for file in files}


def _new_logs(box: Sandbox, known: dict[Path, tuple[int, int]], stdout: Path) -> list[Group]:
    """The logs that are likeliest to be the agent's own.

    A saved log says more than a stream, and a log in the workspace may be the agent's work.
    """
    written = [path for path, state in _files(box).items() if known.get(path) != state]
    with ExitStack() as cleanup:
        groups = group(discover([*filter(starts_like_a_log, written), stdout], None, cleanup).logs)

    def rank(found: Group) -> tuple[bool, bool, bool]:
        path = found.log.file.path
        return found.log.format.is_stream, path == stdout, not path.is_relative_to(box.home)

    best = min(map(rank, groups), default=None)
    return [found for found in groups if rank(found) == best]


def _keep(found: Group, log: Path, scrub: Scrubber) -> None:
    for source, target in found.copied_to(log).items():
        _copy(source, target, scrub)


def _copy(source: Path, target: Path, scrub: Scrubber) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with open_log(source) as lines, target.open("wb") as copy:
        for line in lines:
            copy.write(scrub(line.decode("utf-8", "replace")).encode())
