"""The session log of a live run: pi format version 3, one flushed line per event."""

import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from turnclock.analyzer.model.errors import TurnclockError, os_cause
from turnclock.analyzer.model.session import StopReason
from turnclock.analyzer.sources.salvage import clean_json
from turnclock.analyzer.wording.units import iso_time
from turnclock.live.system.secrets import Scrubber

Block = dict[str, Any]
Listener = Callable[[bytes], object]
_TOKEN_KINDS = ("input", "output", "cacheRead", "cacheWrite")


@dataclass(slots=True)
class Reply:
    """One attempt at a request, filled in as it streams."""

    model: str
    start: int
    end: int = 0
    first_token: int | None = None
    content: list[Block] = field(default_factory=list)
    usage: dict[str, int] = field(default_factory=dict)
    stop: StopReason = "aborted"
    raw_stop: str | None = None
    error: str | None = None
    retryable: bool = False
    retry_after_ms: float | None = None

    @property
    def calls(self) -> list[Block]:
        return [block for block in self.content if block["type"] == "tool_use"]


@dataclass(slots=True)
class Output:
    """What a tool gave back."""

    text: str
    is_error: bool = False
    images: Sequence[tuple[str, str]] = ()
    """Media types and base64 data."""
    details: dict[str, Any] = field(default_factory=dict)


class Log:
    def __init__(self, path: Path, listeners: Sequence[Listener] = ()) -> None:
        """Never overwrites."""
        self.path, self.listeners, self.scrub = path, listeners, Scrubber()
        self.parent: str | None = None
        # The wall clock is read once. All later times follow the monotonic clock.
        self.offset_ns = time.time_ns() - time.monotonic_ns()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self.file = path.open("xb")
        except OSError as error:
            raise TurnclockError(f"{path}: cannot create the log: {os_cause(error)}") from error

    def now(self) -> int:
        return (time.monotonic_ns() + self.offset_ns + 500_000) // 1_000_000

    def close(self) -> None:
        self.file.close()

    def header(self, cwd: Path | None, scripted: bool) -> None:
        """pi refuses to resume a session whose `cwd` is gone, so a doomed one is left out."""
        writer = {"version": version("turnclock"), "origin": "scripted" if scripted else None}
        place = {"cwd": str(cwd)} if cwd else {}
        identity = {"id": str(uuid.uuid4()), "timestamp": iso_time(self.now())}
        self._write({"type": "session", "version": 3, **identity, **place, "turnclock": writer})

    def prompt(self, text: str) -> None:
        now = self.now()
        self._message(now, role="user", content=[{"type": "text", "text": text}], timestamp=now)

    def mark(self, name: str, **data: object) -> None:
        self._entry(self.now(), "custom", customType=f"turnclock.{name}", data=data)

    def reply(self, reply: Reply) -> None:
        tokens = {kind: reply.usage.get(kind, 0) for kind in _TOKEN_KINDS}
        # pi needs a cost. Zero is its own way to say that it knows none.
        cost = dict.fromkeys((*_TOKEN_KINDS, "total"), 0)
        optional = {
            "rawStopReason": reply.raw_stop,
            "errorMessage": reply.error,
            "ttft": None if reply.first_token is None else reply.first_token - reply.start,
        }
        self._message(
            reply.end,
            role="assistant",
            content=[_pi_block(block) for block in reply.content],
            api="anthropic-messages",
            provider="anthropic",
            model=reply.model,
            usage={**reply.usage, **tokens, "totalTokens": sum(tokens.values()), "cost": cost},
            stopReason=reply.stop,
            timestamp=reply.start,
            durationMs=reply.end - reply.start,
            **{key: value for key, value in optional.items() if value is not None},
        )

    def result(self, call: Block, output: Output, start: int, end: int) -> None:
        images = [{"type": "image", "mimeType": kind, "data": data} for kind, data in output.images]
        self._message(
            end,
            role="toolResult",
            toolCallId=call["id"],
            toolName=call["name"],
            content=[{"type": "text", "text": output.text}, *images],
            isError=output.is_error,
            details=output.details,
            startedAt=start,
            durationMs=end - start,
            timestamp=end,
        )

    def _message(self, at: int, **message: object) -> None:
        self._entry(at, "message", message=message)

    def _entry(self, at: int, kind: str, **fields: object) -> None:
        """pi follows `parentId` back from the last line, so every entry is in the chain."""
        ids = {"id": uuid.uuid4().hex[:12], "parentId": self.parent}
        self._write({"type": kind, **ids, "timestamp": iso_time(at), **fields})
        self.parent = ids["id"]

    def _write(self, entry: dict[str, Any]) -> None:
        line = self.scrub(clean_json(entry).decode()).encode() + b"\n"
        self.file.write(line)
        self.file.flush()
        for listener in self.listeners:
            listener(line)


def _pi_block(block: Block) -> Block:
    if block["type"] == "tool_use":
        return {
            "type": "toolCall",
            "id": block["id"],
            "name": block["name"],
            "arguments": block["input"],
        }
    if block["type"] == "thinking":
        signed = {"thinkingSignature": block.get("signature", "")}
        return {"type": "thinking", "thinking": block.get("thinking", ""), **signed}
    if block["type"] == "redacted_thinking":
        return {
            "type": "thinking",
            "thinking": "",
            "thinkingSignature": block["data"],
            "redacted": True,
        }
    return block


def new_log_path() -> Path:
    name = f"{time.strftime('%Y-%m-%dT%H-%M-%S')}_{uuid.uuid4().hex[:6]}.jsonl"
    return Path(".turnclock") / "runs" / name
