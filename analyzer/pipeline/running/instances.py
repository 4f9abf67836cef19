"""Which of the machine's processes are agents."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from turnclock.analyzer.model.running import Published
from turnclock.analyzer.readers import OWN_FORMAT, agent_of, agents
from turnclock.analyzer.readers.agent import Agent
from turnclock.analyzer.readers.identify import is_named_like_a_log
from turnclock.analyzer.sources.processes import Process, Processes

_INTERPRETER = re.compile(r"(?i)(node|node-MainThread|MainThread|bun|deno|python[\d.]*)(\.exe)?")
_LIVE_COMMANDS = ("run", "eval", "promptfoo")
# A launcher starts the agent's real program within this time. A later child is a subagent, unless
# it has the launcher's own arguments, as when Gemini CLI restarts itself.
_LAUNCH_MS = 5000
_CLOCK_SLACK_MS = 2000


class Instance(Struct, eq=False, dict=True):
    """A process of an agent."""

    agent: Agent
    process: Process
    home: Path
    variables: dict[str, str]
    cwd: str | None
    is_server: bool = False
    is_live_run: bool = False
    """It is turnclock's own agent. Its logs can be anywhere, and it keeps them open."""

    @cached_property
    def place(self) -> tuple[object, ...]:
        """The agent and its folders. Processes with the same value publish in one folder."""
        return self.agent.name, *self.agent.folders(self.home, self.variables)

    @cached_property
    def folders(self) -> list[Path]:
        own = [] if self.is_live_run else self.agent.folders(self.home, self.variables)
        return [folder.resolve() for folder in own]

    def open_logs(self) -> list[Path]:
        self.cwd = self.process.cwd()  # Copilot CLI starts in another folder, and then moves.
        logs = filter(is_named_like_a_log, self.process.open_files())
        return [
            log for log in logs if self.is_live_run or any(map(log.is_relative_to, self.folders))
        ]


class Instances:
    def __init__(self, processes: Processes, paths: Sequence[Path]) -> None:
        """An agent with another home folder counts only if its logs are among the `paths`."""
        self._processes, self._paths = processes, paths
        self._known: dict[object, Instance | None] = {}
        home, variables = Path.home(), dict(os.environ)
        self._usual = {
            (a.name, *a.folders(home, variables)): (a, home, variables) for a in agents()
        }
        self._programs = {name for agent in agents() for name in agent.programs} | {"turnclock"}

    def find(self) -> list[Instance]:
        known, self._known = self._known, {}
        for process in self._processes.by_pid.values():
            if (key := (process.identity, process.name)) not in known:
                known[key] = self._instance(process)
            self._known[key] = known[key]
        found = [own for own in self._known.values() if own and own.process.is_alive()]
        return [own for own in found if not any(_launched(own, other) for other in found)]

    def published(self, instances: list[Instance]) -> Iterator[tuple[Published, Instance]]:
        """The statuses that agents have published, without those of dead processes."""
        by_folder = self._usual | {
            own.place: (own.agent, own.home, own.variables) for own in instances
        }
        for agent, home, variables in by_folder.values():
            for said in agent.running.published(home, variables):
                process = self._processes.by_pid.get(said.pid)
                if process and _wrote(process, said) and process.is_alive():
                    yield said, Instance(agent, process, home, variables, said.cwd)

    def _instance(self, process: Process) -> Instance | None:
        name = process.name.removesuffix(".exe")
        if name not in self._programs and not _INTERPRETER.fullmatch(name):
            return None
        words = process.words()
        scripts = _operands(words)
        program = scripts[0] if scripts and _INTERPRETER.fullmatch(Path(words[0]).name) else name
        program = words[0] if words and _INTERPRETER.fullmatch(program) else program
        agent = next((agent for agent in agents() if agent.is_named_by(program)), None)
        is_live_run = Path(program).stem == "turnclock" and _is_live_command(scripts)
        if not (agent or is_live_run):
            return None
        variables = process.variables()
        home = variables.get("USERPROFILE" if os.name == "nt" else "HOME")
        agent = agent or agent_of(OWN_FORMAT)
        is_server = re.search(agent.running.server, " ".join(words)) is not None
        found = Instance(
            agent, process, Path(home or ""), variables, process.cwd(), is_server, is_live_run
        )
        return found if home and self._is_wanted(found) else None

    def _is_wanted(self, found: Instance) -> bool:
        """An eval gives the agents that it starts a home folder of their own."""
        above = (self._instance(process) for process in self._processes.ancestors(found.process))
        return (
            found.home == Path.home()
            or any(own and own.is_live_run for own in above)
            or any(overlap(folder, path) for path in self._paths for folder in found.folders)
        )


def _is_live_command(scripts: list[str]) -> bool:
    command = next((word for word in scripts if Path(word).stem != "turnclock"), None)
    return command in _LIVE_COMMANDS


def overlap(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)


def _launched(launcher: Instance, other: Instance) -> bool:
    """An agent from npm may be a script that only starts the real program and waits for it."""
    is_child = other.process.parent == launcher.process.pid and other.agent is launcher.agent
    if not is_child or launcher.is_live_run or not _INTERPRETER.fullmatch(launcher.process.name):
        return False
    is_prompt = other.process.started_at - launcher.process.started_at < _LAUNCH_MS
    return is_prompt or _operands(other.process.words()) == _operands(launcher.process.words())


def _operands(words: list[str]) -> list[str]:
    return [word for word in words[1:] if not word.startswith("-")]


def _wrote(process: Process, said: Published) -> bool:
    """The file of a killed agent stays, and its id may since have gone to another process."""
    if (ticks := process.start_ticks()) is not None and said.start_ticks is not None:
        return ticks == said.start_ticks
    began = said.started_at or said.since
    return began is not None and process.started_at <= began + _CLOCK_SLACK_MS
