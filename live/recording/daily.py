"""`turnclock record --history`, which an alias runs each time that an agent starts."""

import os
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.pipeline.daily import daily_folder, note_sessions
from turnclock.analyzer.readers.agent import Agent, Launch
from turnclock.analyzer.sources.folders import new_name
from turnclock.live.recording.command import run_in_foreground, wait_for_a_signal
from turnclock.live.recording.launch import Switched, switch_on
from turnclock.live.recording.recorder import Recorder
from turnclock.live.recording.session import LISTENING
from turnclock.live.system.secrets import Scrubber


def run_daily(command: list[str], agent: Agent | None, port: int) -> int:
    """Returns the command's exit code. If anything goes wrong for us, it runs unrecorded."""
    with ExitStack() as stack:
        switched, recorder = Switched(command, dict(os.environ), []), None
        with suppress(Exception):
            if agent is None or agent.telemetry:
                switched, recorder = _prepared(command, agent, port, stack) or (switched, None)
        return run_in_foreground(switched.argv, switched.environment, partial(_try, recorder))


def listen_daily(port: int, say: Callable[[str], None]) -> None:
    with ExitStack() as stack:
        recorder = _recorder(port, False, stack)

        def start() -> None:
            _start(recorder)
            say(LISTENING.format(url=recorder.url))

        wait_for_a_signal(start)


def _prepared(
    command: list[str], agent: Agent | None, port: int, stack: ExitStack
) -> tuple[Switched, Recorder] | None:
    """None if the user has telemetry settings of their own, which must keep working."""
    launch = Launch(command, os.environ, Path.home(), Path.cwd())
    recorder = _recorder(port, True, stack)
    scratch = tempfile.TemporaryDirectory(prefix="turnclock-", ignore_cleanup_errors=True)
    switched = switch_on(agent, recorder.url, launch, Path(stack.enter_context(scratch)))
    return None if switched.overrules_user else (switched, recorder)


def _recorder(port: int, has_token: bool, stack: ExitStack) -> Recorder:
    folder = daily_folder()
    folder.parent.mkdir(0o700, parents=True, exist_ok=True)
    folder.mkdir(0o700, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise TurnclockError(f"{folder}: cannot write there")
    recorder = Recorder(folder / f"{new_name()}.jsonl", port, has_token, keep_text=False)
    stack.callback(_remove_if_empty, recorder.path)
    stack.callback(recorder.seal)
    return stack.enter_context(recorder)


def _remove_if_empty(path: Path) -> None:
    """A command such as `claude --version` sends nothing."""
    with suppress(OSError):
        if not path.stat().st_size:
            path.unlink()


def _start(recorder: Recorder) -> None:
    recorder.start(Scrubber(), partial(note_sessions, recorder.path))


def _try(recorder: Recorder | None) -> None:
    if recorder:
        try:
            _start(recorder)
        except Exception:
            # With the port closed, the agent's exports fail at once and do not keep it waiting.
            recorder.close()
