"""Running commands so that none of their processes outlives its owner."""

import asyncio
import codecs
import os
import signal
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from io import FileIO
from pathlib import Path

from turnclock.live.system.secrets import Scrubber

_LAST_READS = 32  # More than a pipe holds; a background writer must not keep us here.


class Capture:
    """The start and the end of a text of any length, and how long it was."""

    def __init__(self, limit: int, scrub: Scrubber | None = None) -> None:
        """Keys are hidden before the text is cut, since a part of one would not be found later."""
        self.limit, self.head, self.tail, self.chars = limit, "", "", 0
        self._scrub, self._held = scrub or Scrubber(), ""
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def feed(self, data: bytes) -> None:
        self.add(self._decoder.decode(data))

    def add(self, text: str) -> None:
        text = self._scrub(self._held + text)
        # The end may be the start of a key whose rest is still to come.
        sure = max(0, len(text) - max(map(len, self._scrub.keys), default=0))
        self._held = text[sure:]
        self._keep(text[:sure])

    def _keep(self, text: str) -> None:
        self.chars += len(text)
        room = self.limit // 2 - len(self.head)
        self.head += text[:room]
        self.tail = (self.tail + text[room:])[-(self.limit - self.limit // 2) :]

    def text(self) -> str:
        self._keep(self._held)
        self._held = ""
        notice = f"\n[output cut: {self.chars - self.limit} of {self.chars} characters left out]\n"
        return self.head + (notice if self.chars > self.limit else "") + self.tail


@dataclass(slots=True, frozen=True)
class Place:
    folder: Path
    environment: Mapping[str, str]


class Processes:
    """Each command gets a process group. Leaving the `with` block ends all of them."""

    def __init__(self) -> None:
        self._groups: set[int] = set()
        self._pipes: set[FileIO] = set()

    def __enter__(self) -> "Processes":
        return self

    def __exit__(self, *exception: object) -> None:
        for group in self._groups:
            signal_group(group, signal.SIGKILL)
        for pipe in list(self._pipes):
            self._close(pipe)

    def are_running(self) -> bool:
        """Whether a command has left a process behind."""
        return any(signal_group(group, 0) for group in self._groups)

    async def run(
        self,
        argv: Sequence[str],
        place: Place,
        output: Callable[[bytes], None],
        timeout_s: float | None,
        stdout: int | None = None,
    ) -> int | None:
        """The exit code, or None on a timeout.

        It returns when the command does, even if a process that it left holds the pipe open.
        """
        descriptor, writing = os.pipe()
        os.set_blocking(descriptor, False)
        self._pipes.add(reading := FileIO(descriptor))
        try:
            process = await asyncio.create_subprocess_exec(
                *argv,
                cwd=place.folder,
                env=place.environment,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=writing if stdout is None else stdout,
                stderr=writing,
                start_new_session=True,
            )
        finally:
            os.close(writing)
        self._groups.add(process.pid)
        loop = asyncio.get_running_loop()
        loop.add_reader(reading, self._pump, reading, output)
        try:
            async with asyncio.timeout(timeout_s):
                return await process.wait()
        except TimeoutError:
            return None
        finally:
            if process.returncode is None:
                signal_group(process.pid, signal.SIGKILL)
                await process.wait()
            self._let_go(process.pid, reading, output)

    def _let_go(self, group: int, pipe: FileIO, output: Callable[[bytes], None]) -> None:
        if not signal_group(group, 0):
            self._groups.discard(group)  # Its number may be given to a stranger.
        for _ in range(_LAST_READS):
            if not self._pump(pipe, output):
                break
        if not pipe.closed:
            asyncio.get_running_loop().add_reader(pipe, self._pump, pipe, lambda data: None)

    def _pump(self, pipe: FileIO, output: Callable[[bytes], None]) -> bool:
        data = None if pipe.closed else pipe.read(2**16)
        if data:
            output(data)
        elif data is not None:
            self._close(pipe)
        return bool(data)

    def _close(self, pipe: FileIO) -> None:
        self._pipes.remove(pipe)
        asyncio.get_running_loop().remove_reader(pipe)
        pipe.close()


def signal_group(group: int, number: int) -> bool:
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True
