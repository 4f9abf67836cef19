"""The session log of a live run: pi format version 3, one flushed line per event."""

import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from turnclock.analyzer.model.clock import iso_time
from turnclock.analyzer.model.errors import TurnclockError, os_cause
from turnclock.analyzer.model.session import Usage, all_input
from turnclock.analyzer.output.private import private_file
from turnclock.analyzer.sources.arguments import shell_line
from turnclock.analyzer.sources.commands import command_of
from turnclock.analyzer.sources.folders import OWN_FOLDER, new_name
from turnclock.analyzer.sources.salvage import clean_json
from turnclock.live.conversation.messages import (
    Opaque,
    Reply,
    ReplyPart,
    Text,
    Thinking,
    ToolOutput,
    ToolUse,
)
from turnclock.live.system.secrets import Scrubber

Listener = Callable[[bytes], object]


class LogWriter:
    def __init__(
        self,
        path: Path,
        listeners: Sequence[Listener] = (),
        keep_text: bool = True,
        masks: bool = True,
    ) -> None:
        """Creates the file. An existing one is never overwritten.

        A log that checks will read is written without `masks`, since they must see what was said.
        """
        self.path, self.listeners, self.scrub = path, listeners, Scrubber()
        self.keep_text, self.masks = keep_text, masks
        self.thread = 0
        """The conversation that the next entries belong to. The first is the main one."""
        self.parent: str | None = None
        # The wall clock is read once. All later times follow the monotonic clock.
        self.offset_ns = time.time_ns() - time.monotonic_ns()
        try:
            self.file = private_file(path)
        except OSError as error:
            raise TurnclockError(f"{path}: cannot create the log: {os_cause(error)}") from error

    def now(self) -> int:
        return (time.monotonic_ns() + self.offset_ns + 500_000) // 1_000_000

    def close(self) -> None:
        with suppress(OSError):  # The write that filled the disk has failed already.
            self.file.close()

    def header(
        self,
        cwd: Path | None,
        scripted: bool,
        at: int | None = None,
        **facts: object,
    ) -> None:
        """pi refuses to resume a session whose `cwd` is gone, so a temporary one is left out.

        `facts` are further fields of `Writer` in the pi reader.
        """
        writer = {"version": version("turnclock"), "origin": "scripted" if scripted else None}
        optional = {**facts, "omitsText": not self.keep_text}
        more = {key: value for key, value in optional.items() if value not in (None, False)}
        place = {"cwd": str(cwd)} if cwd else {}
        identity = {"id": str(uuid.uuid4()), "timestamp": iso_time(at or self.now())}
        self._write(
            {"type": "session", "version": 3, **identity, **place, "turnclock": writer | more}
        )

    def prompt(self, text: str, at: int | None = None) -> None:
        at = at or self.now()
        self._message(at, role="user", **self._content(text), timestamp=at)

    def _content(self, text: str, *more: object) -> dict[str, object]:
        if self.keep_text:
            return {"content": [{"type": "text", "text": text}, *more]}
        return {"content": [], "chars": len(text)}

    def mark(self, name: str, **data: object) -> None:
        self._entry(self.now(), "custom", customType=f"turnclock.{name}", data=data)

    def reply(self, reply: Reply, api: str = "anthropic-messages") -> None:
        error = reply.error
        optional = {
            "rawStopReason": reply.raw_stop,
            "responseId": reply.id,
            "errorMessage": error and (error.message if self.keep_text else error.failure),
            "unread": reply.unread or None,
            "failure": error and error.failure,
            "status": error and error.status,
            "ttft": None if reply.first_token is None else reply.first_token - reply.start,
        }
        self._message(
            reply.end,
            role="assistant",
            content=[
                _pi_block(part) if self.keep_text else _without_text(part) for part in reply.parts
            ],
            api=api,
            provider=api.partition("-")[0],
            model=reply.model,
            usage=_pi_usage(reply.usage),
            stopReason=reply.stop,
            timestamp=reply.start,
            durationMs=reply.end - reply.start,
            **{key: value for key, value in optional.items() if value is not None},
        )

    def hand_in(self, reply: Reply) -> None:
        """The reply's only call ended the run, so its result was never sent."""
        self.result(reply.calls[0], ToolOutput("", False), None, reply.end)
        ending = {"customType": "turnclock.turn_end", "data": {"status": "handed-in"}}
        self._entry(reply.end, "custom", **ending)

    def title(self, reply: Reply) -> None:
        """A request for the session's title counts only in the tokens and the cost."""
        if all_input(reply.usage):
            self._entry(reply.end, "usage", model=reply.model, usage=_pi_usage(reply.usage))
        else:
            self.mark("unsized_title")

    def result(self, call: ToolUse, output: ToolOutput, start: int | None, end: int) -> None:
        """Without a start, the call is known only to lie between its reply and `end`."""
        images = [{"type": "image", "mimeType": kind, "data": data} for kind, data in output.images]
        self._message(
            end,
            role="toolResult",
            toolCallId=call.id,
            toolName=call.name,
            **self._content(output.text, *images),
            isError=output.is_error,
            details=output.details,
            **({} if start is None else {"startedAt": start, "durationMs": end - start}),
            timestamp=end,
        )

    def _message(self, at: int, **message: object) -> None:
        self._entry(at, "message", message=message)

    def _entry(self, at: int, kind: str, **fields: object) -> None:
        """pi follows `parentId` back from the last line, so every entry is in the chain."""
        ids = {"id": uuid.uuid4().hex[:12], "parentId": self.parent}
        fields |= {"thread": self.thread} if self.thread else {}
        self._write({"type": kind, **ids, "timestamp": iso_time(at), **fields})
        self.parent = ids["id"]

    def _write(self, entry: dict[str, Any]) -> None:
        line = clean_json(entry) + b"\n"
        line = self.scrub.stored_json(line) if self.masks else self.scrub(line.decode()).encode()
        self.file.write(line)
        self.file.flush()
        for listener in self.listeners:
            listener(line)


def _pi_usage(usage: Usage) -> dict[str, object]:
    tokens = {
        "input": usage.input,
        "output": usage.output or 0,
        "cacheRead": usage.cache_read,
        "cacheWrite": usage.cache_write,
    }
    # pi needs a cost. Zero is its own way to say that it knows none.
    cost = dict.fromkeys((*tokens, "total"), 0)
    totals = {"cacheWrite1h": usage.cache_write_1h, "totalTokens": sum(tokens.values())}
    extras = {"reasoning": usage.reasoning, "tier": usage.tier, "searches": usage.searches}
    return {**tokens, **totals, **{key: own for key, own in extras.items() if own}, "cost": cost}


def _pi_block(part: ReplyPart) -> dict[str, Any]:
    match part:
        case Text(text):
            return {"type": "text", "text": text}
        case ToolUse(call_id, name, arguments):
            return {"type": "toolCall", "id": call_id, "name": name, "arguments": arguments}
        case Thinking(text, signature, redacted):
            block: dict[str, Any] = {
                "type": "thinking",
                "thinking": text,
                "thinkingSignature": signature,
            }
            return block | {"redacted": True} if redacted else block
        case Opaque(block):
            return block


def _without_text(part: ReplyPart) -> dict[str, Any]:
    """A command's name holds no argument, so it stays."""
    if isinstance(part, ToolUse):
        name = command_of(shell_line(part.input)).name if isinstance(part.input, dict) else None
        return _pi_block(ToolUse(part.id, part.name, {"command": name} if name else {}))
    is_said = isinstance(part, Text) and part.text.strip()
    return _pi_block(Text("[omitted]") if is_said else Thinking("", ""))


def new_log_path() -> Path:
    return OWN_FOLDER / "runs" / f"{new_name()}.jsonl"
