"""What each run has to itself: a root folder, a workspace, a HOME and a port."""

import asyncio
import os
import re
import shutil
import socket
import stat
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from turnclock.analyzer.readers import home_variables
from turnclock.live.evals.plan import CaseOnArm
from turnclock.live.evals.values import Command, fill, script_in
from turnclock.live.system.processes import Place
from turnclock.live.system.secrets import without_keys

WORKSPACE = "workspace"
FOLDERS = ("home", "tmp", "work", "bin", "log")
"""The folders in a run's root."""
# These would lead a tool or an agent back to the user's own files.
_POINTS_HOME = re.compile(
    "|".join([r"XDG_\w+_HOME", r"(OLD)?PWD", r"TURNCLOCK_\w+", *home_variables()])
)
_ports_in_use: set[int] = set()


@dataclass(slots=True)
class Sandbox:
    cell: CaseOnArm
    root: Path
    workspace: Path
    port: int
    values: dict[str, str]
    had_script: dict[str, bool] = field(default_factory=dict)

    @property
    def home(self) -> Path:
        return self.root / "home"

    @property
    def own_log(self) -> Path:
        """Where an outside agent may write its log."""
        return self.root / "log" / "session.jsonl"

    @property
    def raw_log(self) -> Path:
        """Where the run's log lies until it has been judged."""
        return self.root / "raw" / "session.jsonl"

    @property
    def bystanders(self) -> dict[Path, Path]:
        """Each copy, and its original."""
        originals = map(self.cell.path_of, self.cell.case.bystanders)
        return {self.workspace.parent / original.name: original for original in originals}

    def place(self, for_agent: bool = False) -> Place:
        inherited = without_keys(os.environ).items()
        environment = {name: value for name, value in inherited if not _POINTS_HOME.fullmatch(name)}
        environment |= {"HOME": str(self.home), "TMPDIR": str(self.root / "tmp"), **self.values}
        if for_agent:
            known = {**os.environ, **environment}
            environment |= {name: fill(text, known) for name, text in self.cell.arm.env.items()}
        else:
            environment.pop("PYTHONOPTIMIZE", None)  # It would remove a check's assertions.
        return Place(self.workspace, environment)

    def argv(self, command: Command, braces: dict[str, str] | None = None) -> list[str]:
        """A shell string is never filled in: the shell reads values from its environment.

        A script that is not in the workspace is looked for beside the suite.
        """
        script, suite_folder = script_in(command), self.cell.folder
        if script and (self.has_script(script[1]) or not (suite_folder / script[1]).is_file()):
            script = None
        if isinstance(command, str):
            if script:
                at = script.start(1)
                command = f'{command[:at]}"$TURNCLOCK_SUITE"/{command[at:]}'
            return ["sh", "-ec", command]
        return [
            str(suite_folder / word)
            if script and index < 2 and word == script[1]
            else fill(word, self.values, braces=braces)
            for index, word in enumerate(command)
        ]

    def has_script(self, name: str) -> bool:
        """Whether the workspace had this script when first asked, which is before the agent runs.

        So an agent cannot write the script that judges it.
        """
        return self.had_script.setdefault(name, (self.workspace / name).exists())

    def populate(self) -> None:
        for name in (*FOLDERS, self.raw_log.parent.name):
            (self.root / name).mkdir()
        if self.cell.case.fixture:
            _copy(self.cell.path_of(self.cell.case.fixture), self.workspace)
        elif not self.cell.case.workspace:
            self.workspace.mkdir()
        for copy, original in self.bystanders.items():
            _copy(original, copy)


@asynccontextmanager
async def sandbox(cell: CaseOnArm, keep: bool) -> AsyncIterator[Sandbox]:
    root, port = Path(tempfile.mkdtemp(prefix="turnclock-")).resolve(), free_port()
    in_place = cell.case.workspace
    workspace = cell.path_of(in_place) if in_place else root / "work" / WORKSPACE
    values = {"PORT": port, "WORKSPACE": workspace, "SUITE": cell.folder}
    try:
        yield Sandbox(
            cell, root, workspace, port, {f"TURNCLOCK_{k}": str(v) for k, v in values.items()}
        )
    finally:
        _ports_in_use.discard(port)
        if not keep:
            # On the loop, this would be counted as another run's model time.
            await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, remove, root))


def remove(root: Path) -> None:
    _make_writable(root)
    shutil.rmtree(root, ignore_errors=True)


def free_port() -> int:
    while True:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port: int = probe.getsockname()[1]
        if port not in _ports_in_use:
            _ports_in_use.add(port)
            return port


def _copy(original: Path, copy: Path) -> None:
    """No link in the copy may lead back to an original, or writing through it would change that."""
    shutil.copytree(original, copy, symlinks=True)
    _make_writable(copy)
    for link in [path for path in _below(copy) if path.is_symlink()]:
        target = Path(os.path.realpath(original / link.relative_to(copy)))
        if original.is_relative_to(target) and target != original:
            raise OSError(f"{link.relative_to(copy)} links to a folder that holds the fixture")
        link.unlink()
        if target.is_relative_to(original):
            link.symlink_to(os.path.relpath(copy / target.relative_to(original), link.parent))
        elif target.is_dir():
            shutil.copytree(target, link, ignore_dangling_symlinks=True)
        elif target.is_file():
            shutil.copy2(target, link)


def _below(top: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(top):
        yield from (Path(folder, name) for name in (*folders, *files))


def _make_writable(top: Path) -> None:
    for path in chain([top], _below(top)):
        with suppress(OSError):
            if not path.is_symlink():
                path.chmod(path.stat().st_mode | (stat.S_IRWXU if path.is_dir() else stat.S_IWUSR))
