"""The receiver for one recording: its address, its file, and what went wrong on the way."""

import secrets
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from turnclock.analyzer.output.private import created
from turnclock.analyzer.wording.units import counted
from turnclock.live.servers.loopback import listen, served, url_of
from turnclock.live.system.secrets import Scrubber

if TYPE_CHECKING:
    from turnclock.live.servers.receiver import Receiver


class Recorder(ExitStack):
    def __init__(self, path: Path, port: int, has_token: bool, keep_text: bool) -> None:
        super().__init__()
        self.path, self.keep_text = path, keep_text
        self._socket = self.enter_context(listen(port))
        self._token = secrets.token_hex(16) if has_token else ""
        self._receiver: Receiver | None = None

    @property
    def url(self) -> str:
        return f"{url_of(self._socket)}/{self._token}".rstrip("/")

    @property
    def bodies(self) -> int:
        return self._receiver.bodies if self._receiver else 0

    def start(self, scrub: Scrubber, on_sessions: Callable[[set[str]], None] | None = None) -> None:
        """The server takes a moment to import, so a command may be started first."""
        from turnclock.live.servers.receiver import Receiver

        receiver = self._receiver = Receiver(created(self.path), self._token, self.keep_text, scrub)
        receiver.on_sessions = on_sessions or receiver.on_sessions
        self.enter_context(served(receiver.app(), self._socket, receiver.note_refusal))

    def problems(self) -> list[str]:
        found = self._receiver.problems.items() if self._receiver else ()
        return [
            f"{counted(number, 'export')} of telemetry could not be taken: {why}"
            for why, number in found
            if number
        ]

    def seal(self, is_whole: bool = True) -> None:
        """Writes the closing line, without which no report takes the recording for whole.

        It comes last of all, so a full disk or a kill can only keep it from being written.
        """
        if receiver := self._receiver:
            with suppress(OSError), receiver.file:
                if not is_whole or self.problems():
                    return
                if receiver.lines:
                    receiver.append({"resourceLogs": [], "turnclockClosed": True})
                else:
                    self.path.unlink()  # An empty file would read as a damaged one.
