"""A run on its own, outside a suite."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.pipeline.price_list import Prices
from turnclock.live.agent.run import run_agent
from turnclock.live.agent.settings import TIMEOUT_MS, AgentSettings, RunEnd, Task
from turnclock.live.agent.tools.ask import Asker
from turnclock.live.conversation.log import Listener, LogWriter, new_log_path
from turnclock.live.runs.rerun import departure
from turnclock.live.runs.result import Replayed, replay
from turnclock.live.system.interrupts import until_interrupted
from turnclock.live.system.secrets import without_keys


@dataclass(slots=True)
class SingleRun:
    agent: AgentSettings
    prompts: Sequence[str]
    answers: Sequence[str] | None = None
    timeout_ms: float = TIMEOUT_MS
    workspace: Path | None = None
    """A fresh temporary folder if not given. Either way it stays, for a look at the work."""
    log: Path = field(default_factory=new_log_path)
    log_label: str | None = None
    listeners: Sequence[Listener] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    person: Asker | None = None
    masks: bool = True
    interrupted: bool = False

    def run(self, prices: Prices) -> Replayed:
        """Raises KeyboardInterrupt if interrupted before the log began."""
        if os.path.lexists(self.log):
            raise TurnclockError(f"{self.log}: exists, and a log is never overwritten")
        if self.workspace and not self.workspace.is_dir():
            raise TurnclockError(f"{self.workspace}: the workspace is not a folder")
        workspace = (self.workspace or Path(tempfile.mkdtemp(prefix="turnclock-"))).resolve()
        try:
            environment = {
                **without_keys(os.environ),
                **self.environment,
                "TURNCLOCK_WORKSPACE": str(workspace),
            }
            task = Task(self.prompts, workspace, environment, self.answers, self.timeout_ms)
            work = run_agent(self.agent, task, self._open_log, self.person, cwd=workspace)
            ending = until_interrupted(work)
        finally:
            if not self.workspace and not self.log.exists():
                with suppress(OSError):
                    workspace.rmdir()
        if ending is None and not self.log.exists():
            raise KeyboardInterrupt
        self.interrupted = ending is None
        replayed = replay(
            self.log, self.log_label or str(self.log), workspace, ending or RunEnd(), prices
        )
        if recording := self.agent.recording:
            replayed.result["leftRecording"] = departure(recording, replayed.result)
        return replayed

    def _open_log(self) -> LogWriter:
        return LogWriter(self.log, self.listeners, masks=self.masks)
