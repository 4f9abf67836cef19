"""Which runs a suite asks for, in which order, and what each one depends on."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from modulefinder import ModuleFinder
from pathlib import Path

import orjson

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.wording.suggest import unknown_name
from turnclock.live.agent.settings import BUILT_IN_TOOLS, AgentSettings, system_file, system_prompt
from turnclock.live.evals.snapshot import snapshot
from turnclock.live.evals.suite import Arm, Case, Suite
from turnclock.live.evals.values import files_named
from turnclock.live.runs.rerun import for_own_tools, refuse_to_unwrap, wrapper_for
from turnclock.live.servers.scripted.loading import load_script


@dataclass(slots=True, frozen=True)
class CaseOnArm:
    case: Case
    arm_name: str
    arm: Arm
    agent: AgentSettings
    folder: Path
    """The folder of the suite."""
    digest: str
    agent_digest: str
    """The same, without what only judges the run."""

    def path_of(self, written: str) -> Path:
        return (self.folder / os.path.expanduser(written)).resolve()


@dataclass(slots=True, frozen=True)
class Run:
    cell: CaseOnArm
    repeat: int

    @property
    def key(self) -> tuple[str, str, int]:
        return self.cell.arm_name, self.cell.case.name, self.repeat

    @property
    def name(self) -> str:
        return "/".join(map(str, self.key))


def settings_of(arm: Arm, folder: Path) -> AgentSettings:
    script = load_script(folder / arm.script, arm.pace) if arm.script else None
    if arm.command:
        refuse_to_unwrap(script)
    servers = {
        name: server.model_copy(update={"cwd": server.cwd or str(folder)})
        for name, server in arm.mcp_servers.items()
    }
    return AgentSettings(
        model=arm.model,
        system=system_prompt(arm.system, folder),
        base_url=arm.base_url,
        script=for_own_tools(script) if script and arm.command is None else script,
        params=arm.params,
        tools=BUILT_IN_TOOLS if arm.tools is None else arm.tools,
        mcp_servers=servers,
        shell=arm.shell if arm.command else wrapper_for(script, arm.shell),
        max_requests=arm.max_requests,
        max_retries=arm.max_retries,
        max_output_chars=arm.max_output_chars,
        request_timeout_ms=arm.request_timeout_ms,
    )


def select(suite: Suite, folder: Path, pattern: str | None, arms: Sequence[str]) -> list[CaseOnArm]:
    for name in arms:
        if name not in suite.arms:
            raise TurnclockError(f"--arm: {unknown_name('arm', name, suite.arms)}")
    try:
        wanted = re.compile(pattern or "")
    except re.error as error:
        raise TurnclockError(f"--filter is not a regular expression: {error}") from error
    cells = [
        _cell(case, name, case.settings_on(arm), folder)
        for case in suite.cases
        if wanted.search(case.name)
        for name, arm in suite.arms.items()
        if name in (case.arms or suite.arms) and name in (arms or suite.arms)
    ]
    if not cells:
        names = ", ".join(case.name for case in suite.cases)
        raise TurnclockError(f"--filter and --arm select no run; the cases are {names}")
    return cells


def interleave(cells: list[CaseOnArm], repeats: int) -> Iterator[Run]:
    """Arms take turns, and take turns at going first, so that drift hits them alike."""
    by_case: dict[str, list[CaseOnArm]] = {}
    for cell in cells:
        by_case.setdefault(cell.case.name, []).append(cell)
    for repeat in range(repeats):
        for arms in by_case.values():
            first = repeat % len(arms)
            yield from (Run(cell, repeat + 1) for cell in arms[first:] + arms[:first])


def _cell(case: Case, name: str, arm: Arm, folder: Path) -> CaseOnArm:
    unjudged = case.model_copy(update={"checks": [], "observe": {}, "serve": None})
    digests = _digest(case, arm, folder), _digest(unjudged, arm, folder)
    return CaseOnArm(case, name, arm, settings_of(arm, folder), folder, *digests)


def _digest(case: Case, arm: Arm, folder: Path) -> str:
    written = [
        case.model_dump(exclude={"arms", "min_pass_rate"}, exclude_defaults=True),
        arm.model_dump(exclude_defaults=True),
    ]
    files = [snapshot(path.resolve()) for path in _inputs(case, arm, folder) if path.exists()]
    digest = sha256(
        orjson.dumps(written, default=str, option=orjson.OPT_SORT_KEYS) + ascii(files).encode()
    )
    return digest.hexdigest()


def _inputs(case: Case, arm: Arm, folder: Path) -> Iterator[Path]:
    """The files that a result depends on. An in-place workspace changes by design."""
    servers = ([server.command, *server.args] for server in arm.mcp_servers.values())
    agents = [arm.command, *servers]
    commands = [case.setup, case.teardown, case.serve and case.serve.command]
    commands += [check.command for check in case.checks]
    words = [word for command in agents if command for word in files_named(command, True)]
    words += [word for command in commands if command for word in files_named(command, False)]
    names = [
        case.fixture,
        *case.bystanders,
        arm.script,
        *(word for word in words if os.path.isfile(folder / word)),
        *(check.python.rpartition(":")[0] for check in case.checks if check.python),
    ]
    yield from (folder / os.path.expanduser(name) for name in names if name)
    for script in (folder / word for word in words if word.endswith(".py")):
        yield from _imported_by(script)
    if arm.system and (path := system_file(arm.system, folder)):
        yield path


def _imported_by(script: Path) -> list[Path]:
    """The modules beside a script that it imports, directly or through one another."""
    finder = ModuleFinder([str(script.parent)])
    with suppress(OSError, SyntaxError, ValueError, ImportError, AttributeError):
        finder.run_script(str(script))
    files = (getattr(module, "__file__", None) for module in finder.modules.values())
    return sorted(Path(file) for file in files if file and Path(file) != script)
