"""An outside agent as an arm: run its command, then find the log that it left."""

import asyncio
import shutil
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import orjson

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.pipeline.discover import discover, log_walker
from turnclock.analyzer.pipeline.families import Family, families_of
from turnclock.analyzer.pipeline.run import Query, profile
from turnclock.analyzer.readers.agent import JsonLines, Launch
from turnclock.analyzer.readers.identify import starts_like_a_log
from turnclock.analyzer.readers.otel import TELEMETRY_FILE
from turnclock.analyzer.readers.switching import own_endpoint
from turnclock.analyzer.sources.files import open_log
from turnclock.analyzer.wording.units import counted
from turnclock.live.agent.settings import RunEnd, Task
from turnclock.live.evals.checks import Failed
from turnclock.live.evals.isolation import Sandbox
from turnclock.live.recording.launch import agent_started_by, switch_on
from turnclock.live.recording.recorder import Recorder
from turnclock.live.servers.loopback import base_urls
from turnclock.live.servers.proxy import forwarding
from turnclock.live.servers.scripted.script import header_facts
from turnclock.live.servers.scripted.server import serving
from turnclock.live.servers.server_log import ServerLog
from turnclock.live.system.processes import Capture, Place, Processes
from turnclock.live.system.secrets import Scrubber

_STDERR_CHARS = 600
_SERVER_LOG = "requests.jsonl"


def serve_model(box: Sandbox, repeat: int, stack: ExitStack) -> str | None:
    """Starts the script or the proxy that the arm asks for. Either logs the requests it sees."""
    agent, upstream = box.cell.agent, box.cell.arm.upstream
    scripted = agent.script is not None
    if not scripted and upstream is None:
        return None
    keep_text = scripted or box.cell.case.reads_text
    facts = header_facts(agent.recording)
    log = ServerLog(box.root / _SERVER_LOG, keep_text, scripted, facts, masks=False)
    stack.callback(log.close)
    if agent.script:
        return stack.enter_context(serving(agent.script, repeat, log)).url
    return stack.enter_context(forwarding(upstream or "", log))


def _told(box: Sandbox) -> dict[str, str]:
    """SDKs refuse to start without a key, so a scripted model comes with one."""
    url = box.values.get("TURNCLOCK_BASE_URL")
    keys = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY") if box.cell.agent.script else ()
    offered = (base_urls(url) if url else {}) | dict.fromkeys(keys, "placeholder")
    own = {name: value for name, value in offered.items() if name not in box.cell.arm.env}
    return own | {"TURNCLOCK_LOG": str(box.own_log)}


async def run_outside(
    box: Sandbox, task: Task, system: str | None, log: Path, stop_serving: Callable[[], None]
) -> RunEnd:
    """Leaves the agent's log at `log`. Raises `Failed` if there is none to be found."""
    case_file, stdout = box.root / "case.json", box.root / "stdout.jsonl"
    case = {"prompt": task.prompts[0], "followUps": task.prompts[1:], "answers": task.answers}
    case_file.write_bytes(orjson.dumps({"name": box.cell.case.name, **case, "system": system}))
    told = {"TURNCLOCK_CASE": str(case_file), "TURNCLOCK_PROMPT": task.prompts[0]}
    argv = box.argv(box.cell.arm.command or [], {"prompt": task.prompts[0], "system": system or ""})
    scrub = Scrubber(task.environment)
    errors = Capture(_STDERR_CHARS, scrub)
    known = await asyncio.to_thread(_files, box)
    environment = {**task.environment, **told, **_told(box)}
    telemetry = box.root / TELEMETRY_FILE
    with ExitStack() as stack:
        if not own_endpoint(box.cell.arm.env):  # An arm may export to a collector of its own.
            recorder = Recorder(telemetry, 0, has_token=True, keep_text=False)
            stack.callback(recorder.seal)
            stack.enter_context(recorder)
            await asyncio.to_thread(recorder.start, Scrubber(environment))
            launch = Launch(argv, environment, box.home, box.workspace)
            switched = switch_on(
                agent_started_by(box.cell.arm.command or []), recorder.url, launch, box.root / "bin"
            )
            argv, environment = switched.argv, switched.environment
        processes, file = stack.enter_context(Processes()), stack.enter_context(stdout.open("wb"))
        place = Place(box.workspace, environment)
        code = await processes.run(argv, place, errors.feed, task.timeout_ms / 1000, file.fileno())
    ending = RunEnd(f"the command exited with {code}" if code else None)
    if code is None:
        ending = RunEnd.out_of_time(task.timeout_ms)
    if code != 0:
        ending.detail = errors.text().strip()
    await asyncio.to_thread(stop_serving)
    found = await asyncio.to_thread(_new_logs, box, known, stdout)
    # One database may hold many sessions, and a copy of it would hold its credentials too.
    found = [family for family in found if isinstance(family.log.format, JsonLines)]
    if not found and (box.root / _SERVER_LOG).exists():
        shutil.copyfile(box.root / _SERVER_LOG, log)
    elif not found and _holds_a_session(telemetry):
        shutil.copyfile(telemetry, log)
    elif len(found) == 1:
        _keep(found[0], log, scrub)
        if not found[0].log.head.is_telemetry and telemetry.exists() and telemetry.stat().st_size:
            shutil.copyfile(telemetry, log.with_name(TELEMETRY_FILE))
    elif not ending.timed_out:
        how = f"exited with {code} and left" if code else "left"
        logs = (
            counted(len(found), "session log")
            if found
            else "no session log, event stream or telemetry"
        )
        raise Failed(f"the command {how} {logs}; a run needs one", errors.text().strip())
    return ending


def _holds_a_session(telemetry: Path) -> bool:
    with suppress(TurnclockError):
        return len(profile([telemetry], Query()).report["sessions"]) == 1
    return False


def _files(box: Sandbox) -> dict[Path, tuple[int, int]]:
    walker, tops = log_walker(), (box.home, box.root / "tmp", box.workspace, box.own_log.parent)
    files = [file for top in tops for file in walker.below(top) if not file.problem]
    return {file.path: (file.size, file.changed_ns) for file in files}


def _new_logs(box: Sandbox, known: dict[Path, tuple[int, int]], stdout: Path) -> list[Family]:
    """The logs that are likeliest to be the agent's own.

    A saved log says more than a stream, and a log in the workspace may be the agent's work.
    """
    written = [path for path, state in _files(box).items() if known.get(path) != state]
    families = families_of(discover([*filter(starts_like_a_log, written), stdout]).logs)

    def rank(found: Family) -> tuple[bool, ...]:
        path = found.log.file.path
        is_elsewhere = not path.is_relative_to(box.own_log.parent)
        return (
            is_elsewhere,
            found.log.format.is_stream,
            path == stdout,
            not path.is_relative_to(box.home),
        )

    best = min(map(rank, families), default=None)
    return [found for found in families if rank(found) == best]


def _keep(found: Family, log: Path, scrub: Scrubber) -> None:
    for source, target in found.copied_to(log).items():
        target.parent.mkdir(parents=True, exist_ok=True)
        with open_log(source) as lines, target.open("wb") as copy:
            for line in lines:
                copy.write(scrub(line.decode("utf-8", "replace")).encode())
