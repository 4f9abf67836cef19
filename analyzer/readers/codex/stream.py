"""`codex exec --json`. It has no times and does not say where one request ends."""

from pathlib import Path
from typing import Any

import msgspec

from turnclock.analyzer.model.session import BlindSpot, Session, ToolCall
from turnclock.analyzer.readers.agent import Head
from turnclock.analyzer.readers.codex.calls import TOOLS
from turnclock.analyzer.readers.codex.records import OUTPUT_LIMIT, TokenUsage, message_of
from turnclock.analyzer.readers.fields import ErrorText, Fields
from turnclock.analyzer.readers.thread import Thread, fail, hidden_retries, missing_start, no_times
from turnclock.analyzer.sources.untyped import text_field

NAME = "codex-stream"
EVENTS = ("thread.started", "turn.started", "turn.completed", "turn.failed")
_CALLS = ("command_execution", "file_change", "mcp_tool_call", "collab_tool_call")
_BLIND_SPOTS = (
    no_times(
        "this stream has no times and no single requests; the log in ~/.codex/sessions has them",
        "requests",
        "peakContextTokens",
    ),
    hidden_retries("the stream shows reconnects, but not retries inside the HTTP client"),
    BlindSpot(
        "hidden-calls",
        ("toolCalls", "toolErrors", "outputChars"),
        "the stream leaves out calls rejected before they ran, and what the model was given",
    ),
)
_FAILED_TURN = BlindSpot(
    "no-usage", ("totalTokens", "costUsd"), "a turn that did not complete reports no usage"
)


class StreamItem(Fields):
    id: str | None = None
    type: str = ""
    text: str | None = None
    command: str | None = None
    tool: str | None = None
    status: str | None = None
    exit_code: int | None = None


class Event(Fields):
    type: str = ""
    thread_id: str | None = None
    item: StreamItem | None = None
    usage: TokenUsage | None = None
    message: str | None = None
    error: ErrorText | str | None = None


def opens(event: Event) -> str | None:
    return event.thread_id if event.type == "thread.started" else None


class StreamReader(Thread):
    decode = msgspec.json.Decoder(Event).decode

    def __init__(self, path: Path, head: Head, whole_text: bool) -> None:
        super().__init__(NAME, TOOLS, whole_text)
        self.session.lists_every_request = False
        self.running: dict[str | None, ToolCall] = {}
        self.answer: str | None = None
        self.sums: list[TokenUsage] = []
        self.reported = 0
        self.lost_start = False

    def knows(self, record: dict[str, Any]) -> bool:
        kinds = (*EVENTS, "item.started", "item.completed", "error", None)
        return text_field(record, "type") in kinds

    def feed(self, event: Event, line: int) -> None:
        self.lost_start |= self.session.id is None and event.type.startswith(("turn.", "item."))
        if event.type == "thread.started":
            self.session.id = event.thread_id
        elif event.type == "turn.started":
            self.add_prompt(line, None).ending = "unfinished"
            self.answer = None
        elif event.type in ("item.started", "item.completed") and event.item:
            self._item(event.item, line, event.type == "item.completed")
        elif event.type == "error" and (event.message or "").startswith("Reconnecting"):
            fail(self.add_request(line), event.message)
        elif event.type in ("turn.completed", "turn.failed"):
            self._turn_over(event, line)

    def sessions(self) -> list[Session]:
        session = self.session.copy()
        session.usage_sums = [usage.neutral(None) for usage in self.sums]
        session.blind_spots += _BLIND_SPOTS
        if self.lost_start:
            session.damage.append(missing_start("it has no thread.started event"))
        if self.reported < len(session.prompts):
            session.blind_spots.append(_FAILED_TURN)
        return [session]

    def _item(self, item: StreamItem, line: int, completed: bool) -> None:
        if item.type == "agent_message":
            self.answer = item.text
        elif item.type in _CALLS:
            call = self.running.pop(item.id, None) or self.add_call(
                None, line, item.id, item.tool or item.type, (item.command or "").encode()
            )
            self.answer = None
            if item.tool == "spawn_agent":
                call.agent_id = f"{line}"
            if completed:
                call.finished, call.is_error = True, item.status == "failed" or bool(item.exit_code)
            else:
                self.running[item.id] = call

    def _turn_over(self, event: Event, line: int) -> None:
        error = message_of(event.error)
        was_cut = OUTPUT_LIMIT in (error or "")
        if event.type == "turn.failed" and not was_cut:
            fail(self.add_request(line), error)
        else:
            final = self.add_request(line)
            final.stop = "length" if was_cut else "stop"
            self.add_text(final, self.answer)
        self.set_ending(None)
        self.reported += event.usage is not None
        if usage := event.usage:
            # Sums run on across a resume in the versions that report reasoning; 0.77 restarts.
            runs_on = self.sums and usage.reasoning_output_tokens is not None
            if runs_on and usage.input_tokens > self.sums[-1].input_tokens:
                self.sums.pop()
            self.sums.append(usage)
