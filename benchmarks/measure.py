"""Timing a command, and writing synthetic logs to time it on."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryFile
from urllib.parse import urlsplit

import orjson

from turnclock.analyzer.model.clock import iso_time

TURNCLOCK = [str(Path(sys.executable).with_name("turnclock"))]
_START_MS = 1_780_000_000_000


@dataclass
class Measured:
    seconds: float
    mib: float
    """Of the largest process."""
    code: int
    errors: str


def measure(
    argv: Sequence[object],
    environment: Mapping[str, str] | None = None,
    before: Callable[[], None] | None = None,
) -> Measured:
    with TemporaryFile() as errors:
        began = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, argv)),
            env=environment,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            preexec_fn=before,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        errors.seek(0)
        return Measured(seconds, usage.ru_maxrss / 1024, process.returncode, errors.read().decode())


def pi_lines(requests: int, calls: int = 1, chars: int = 100, name: str = "s") -> Iterator[bytes]:
    """A synthetic pi log: every request makes `calls` parallel calls that return `chars`."""

    def entry(at: int, **message: object) -> bytes:
        fields = {"type": "message", "timestamp": iso_time(at), "message": message}
        return orjson.dumps(fields, option=orjson.OPT_APPEND_NEWLINE)

    now = _START_MS
    yield orjson.dumps({"type": "session", "id": name, "timestamp": iso_time(now)}) + b"\n"
    yield entry(now, role="user", content="Go")
    for number in range(requests):
        ids = [f"{number}.{index}" for index in range(calls)]
        blocks = [
            {"type": "toolCall", "id": i, "name": "bash", "arguments": {"command": i}} for i in ids
        ]
        usage = {"input": 5, "output": 50, "cacheRead": 1000 + number, "cost": {"total": 0.01}}
        reply = {"content": blocks, "usage": usage, "stopReason": "toolUse", "model": "m"}
        yield entry(now + 900, role="assistant", timestamp=now, durationMs=900, **reply)
        now += 1000
        for call in ids:
            yield entry(now, role="toolResult", toolCallId=call, content="x" * chars, durationMs=90)


def write(path: Path, lines: Iterator[bytes]) -> Path:
    with path.open("wb") as file:
        file.writelines(lines)
    return path


@contextmanager
def proxied(
    replies: Sequence[object], folder: str
) -> Iterator[tuple[HTTPConnection, HTTPConnection, int]]:
    """Yields a connection to `mock`, one to `record --upstream` before it, and the latter's pid."""
    script, pipe = Path(folder, "script.json"), subprocess.PIPE
    script.write_text(json.dumps({"replies": replies}))
    with subprocess.Popen(
        [*TURNCLOCK, "mock", script], stdout=pipe, stderr=pipe, text=True
    ) as mock:
        direct = mock.stdout.readline().strip() if mock.stdout else ""
        command = [*TURNCLOCK, "record", "--upstream", direct, "--port", "0"]
        with subprocess.Popen(command, cwd=folder, stderr=pipe, text=True) as proxy:
            through = proxy.stderr.readline().split()[2].rstrip(";") if proxy.stderr else ""
            one, other = (HTTPConnection(urlsplit(url).netloc) for url in (direct, through))
            try:
                yield one, other, proxy.pid
            finally:
                proxy.kill()
                mock.terminate()
