"""The file in which each running Claude Code says whether it is busy (seen in 2.1.358)."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import msgspec

from turnclock.analyzer.model.running import Published, Status
from turnclock.analyzer.readers.agent import Home
from turnclock.analyzer.readers.fields import EpochMs, Fields, rounded

_FOLDER = Home(".claude", "sessions", "CLAUDE_CONFIG_DIR")


class _File(Fields):
    pid: Annotated[int, msgspec.Meta(gt=0)]
    sessionId: str
    cwd: str | None = None
    startedAt: EpochMs | None = None
    procStart: str = ""
    pidDomain: str = ""
    status: str | None = None
    statusUpdatedAt: EpochMs | None = None
    waitingFor: str = ""


def published(home: Path, environment: Mapping[str, str]) -> Iterator[Published]:
    (folder,) = _FOLDER.folders(home, environment)
    for path in folder.glob("*.json"):
        with suppress(OSError, msgspec.DecodeError, UnicodeDecodeError):
            said = msgspec.json.decode(path.read_bytes(), type=_File)
            if _is_on_this_machine(said):
                ticks = int(said.procStart[:18]) if said.procStart.isdecimal() else None
                began, since = rounded(said.startedAt), rounded(said.statusUpdatedAt)
                yield Published(
                    said.pid, said.sessionId, said.cwd, began, ticks, _status(said), since
                )


def _is_on_this_machine(said: _File) -> bool:
    """A container can share the folder, but its process ids mean nothing outside it."""
    return ":pid:" not in said.pidDomain or said.pidDomain.endswith(
        os.readlink("/proc/self/ns/pid")
    )


def _status(said: _File) -> Status | None:
    if said.status == "waiting":
        return "approval" if said.waitingFor.endswith(("prompt", "request")) else "input"
    return "busy" if said.status == "busy" else "idle" if said.status == "idle" else None
