"""Running the recorded command in the foreground, as if turnclock were not there."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from turnclock.analyzer.model.errors import TurnclockError, os_cause

_SIGNALS = ("SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP")
_FROM_THE_KEYBOARD = ("SIGINT", "SIGQUIT")
_SENT_BY_A_PROGRAM = 0  # This is Linux's SI_USER.


def run_in_foreground(
    argv: list[str], environment: Mapping[str, str], meanwhile: Callable[[], None]
) -> int:
    """Returns the exit code as a shell gives it. `meanwhile` runs once the command has started."""
    process: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def pass_on(number: int, frame: object) -> None:
        if process is None:
            early.append(number)
        # The terminal sends Ctrl-C to the command as well, and a second one would make it quit.
        elif not (signal.Signals(number).name in _FROM_THE_KEYBOARD and _is_in_foreground()):
            process.send_signal(number)

    with _handled(pass_on):
        try:
            process = _started(argv, environment)
        except OSError as error:
            raise TurnclockError(f"cannot run {argv[0]}: {os_cause(error)}") from error
        for number in early:
            process.send_signal(number)
        with _relayed_by_sender(process):
            meanwhile()
        code = process.wait()
    return code if code >= 0 else 128 - code


def _started(argv: list[str], environment: Mapping[str, str]) -> "subprocess.Popen[bytes]":
    program = shutil.which(argv[0], path=environment.get("PATH")) or argv[0]
    try:
        return subprocess.Popen(argv, executable=program, env=environment, close_fds=False)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
    # As in a shell, a script without a #! line is a shell script.
    return subprocess.Popen(["/bin/sh", program, *argv[1:]], env=environment, close_fds=False)


@contextmanager
def _relayed_by_sender(process: "subprocess.Popen[bytes]") -> Iterator[None]:
    """Waits for the process on leaving.

    Linux says who sent a signal. So there, a SIGINT from another program is passed on even while we
    are in a terminal's foreground.
    """
    if sys.platform != "linux":
        try:
            yield
        finally:
            process.wait()
        return
    relayed = {signal.SIGINT, signal.SIGQUIT}
    watched = {*relayed, signal.SIGCHLD}
    before = signal.pthread_sigmask(signal.SIG_BLOCK, watched)  # Later threads inherit this.
    try:
        yield
    finally:
        while process.poll() is None:
            sent = signal.sigtimedwait(watched, 0.1)
            # After Ctrl-Z has outlasted the timeout, Python returns arbitrary numbers and not None.
            if sent and sent.si_signo in relayed and sent.si_code == _SENT_BY_A_PROGRAM:
                process.send_signal(sent.si_signo)
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def wait_for_a_signal(meanwhile: Callable[[], None]) -> None:
    stopped = threading.Event()
    with _handled(lambda number, frame: stopped.set()):
        meanwhile()
        while not stopped.wait(0.2):
            pass


@contextmanager
def _handled(handler: Callable[[int, Any], None]) -> Iterator[None]:
    """A signal that is ignored, as under nohup, stays ignored, also for the command."""
    numbers = [getattr(signal, name) for name in _SIGNALS if hasattr(signal, name)]
    before = {
        n: signal.signal(n, handler) for n in numbers if signal.getsignal(n) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)


def _is_in_foreground() -> bool:
    if sys.platform == "win32":
        return True
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
