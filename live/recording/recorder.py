"""The receiver for one recording: its address, its file, and what went wrong on the way."""

import secrets
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import orjson

from turnclock.analyzer.wording.units import counted
from turnclock.live.servers.loopback import listen, served, url_of

if TYPE_CHECKING:
    from turnclock.live.servers.receiver import Receiver


class Recorder(ExitStack):
    def __init__(self, path: Path, port: int, has_token: bool, keep_text: bool) -> None:
        super().__init__()
        self.path, self.keep_text = path, keep_text
        self.callback(self._note_losses)  # It runs last, once the server has stopped.
        self._socket = self.enter_context(listen(port))
        self._token = secrets.token_hex(16) if has_token else ""
        self._receiver: Receiver | None = None

    @property
    def url(self) -> str:
        return f"{url_of(self._socket)}/{self._token}".rstrip("/")

    @property
    def bodies(self) -> int:
        return self._receiver.bodies if self._receiver else 0

    def start(self, scrub: Callable[[str], str]) -> None:
        """The server takes a moment to import, so a command may be started first."""
        from turnclock.live.servers.receiver import Receiver

        file = self.enter_context(self.path.open("xb", buffering=0))
        self._receiver = Receiver(file, self._token, self.keep_text, scrub)
        self.enter_context(served(self._receiver.app(), self._socket))

    def problems(self) -> list[str]:
        found = self._receiver.problems.items() if self._receiver else ()
        return [
            f"{counted(number, 'export')} of telemetry could not be taken: {why}"
            for why, number in found
        ]

    def _note_losses(self) -> None:
        """Leaves a mark in the file, so that no later report takes the telemetry for whole."""
        if self.problems():
            with suppress(OSError), self.path.open("ab") as file:
                file.write(
                    b"\n" + orjson.dumps({"resourceLogs": [], "turnclockLost": True}) + b"\n"
                )
