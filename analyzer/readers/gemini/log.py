"""Gemini CLI's saved logs: JSONL, and the older single document.

Edits (`$patch`, `$rewindTo`) describe the model's history. Work that they remove still happened.
"""

import re
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, field
from msgspec.structs import replace

from turnclock.analyzer.model.clock import epoch_ms
from turnclock.analyzer.model.session import BlindSpot, Request, Session, StopReason, ToolCall
from turnclock.analyzer.readers.agent import Head, Tools
from turnclock.analyzer.readers.excerpts import is_notice
from turnclock.analyzer.readers.fields import (
    ABSENT,
    Fields,
    Time,
    Tokens,
    ToolResponse,
    inclusive_usage,
)
from turnclock.analyzer.readers.thread import Thread, cut_off, fail, hidden_retries, missing_start
from turnclock.analyzer.sources.records import invalid_record
from turnclock.analyzer.sources.untyped import loose_json, text_field

NAME = "gemini"
EMPTY_REPLY = "The model returned"
TOOLS = Tools(
    questions=("ask_user",),
    approvals=("exit_plan_mode",),
    subagents=("invoke_agent", "delegate_to_agent"),
    shells=("run_shell_command",),
    reading=("read_file", "list_directory", "glob", "grep_search", "search_file_content"),
    editing=("write_file", "replace"),
    files=("read_file", "list_directory", "write_file", "replace", "write_todos", "save_memory"),
    fetching=("web_fetch", "google_web_search"),
)
RETRIES = hidden_retries("Gemini CLI does not log errors that it retried")
_RETRIES_IF_EMPTY = 3
_DROPPED = BlindSpot(
    "hidden-empty-replies",
    ("requests", "emptyStops", "totalTokens", "costUsd"),
    "Gemini CLI retries most empty replies, and logs neither them nor their usage",
)
# Gemini CLI retries an empty reply after 1, 2 and 4 s, so it cannot give up on those any sooner.
_FOUR_EMPTY_REPLIES_MS = 7000
# A compaction writes the history that it kept in one burst, with new ids and times, so only the
# time tells those copies from a new prompt. A person cannot send one within a quarter of a second.
_SNAPSHOT_COPIES_MS = 250
# The model is told to think first, so its notes can come before the summary of a compaction.
_SNAPSHOT = r"(?m)^<state_snapshot>"
_EXIT_CODE = r"(?m)^Exit Code: [1-9]"
# The third is the result of the calls that were queued behind a denied one, and never ran.
_DENIED = r"\[Operation Cancelled\] Reason: User (denied|did not allow|cancelled operation)"


class FunctionResponse(Fields):
    response: ToolResponse | None = None


class Part(Fields):
    text: str | None = None
    thought: Any = None
    functionResponse: FunctionResponse | None = None


class Call(Fields):
    id: str | None = None
    name: str | None = None
    args: Raw = ABSENT
    status: str | None = None
    timestamp: Time | None = None
    result: list[Part] | Part | str | None = None
    agentId: str | None = None


class Counts(Fields):
    input: Tokens = 0
    output: Tokens = 0
    cached: Tokens = 0
    thoughts: Tokens = 0


class Entry(Fields):
    type: str = ""
    id: str | None = None
    timestamp: Time | None = None
    content: str | list[Part | str] | Part | None = None
    tokens: Counts | None = None
    model: str | None = None
    toolCalls: list[Call] | None = None
    sessionId: str | None = None
    startTime: Time | None = None
    lastUpdated: Time | None = None
    summary: str | None = None
    messages: list[Raw] | None = None
    update: "Entry | None" = field(default=None, name="$set")
    rewind_to: str | None = field(default=None, name="$rewindTo")

    def text(self) -> str:
        parts = self.content if isinstance(self.content, list) else [self.content or ""]
        return "".join(
            p if isinstance(p, str) else "" if p.thought else p.text or "" for p in parts
        )


class LogReader:
    decode = msgspec.json.Decoder(Entry).decode

    def __init__(self, path: Path, head: Head, whole_text: bool) -> None:
        self.threads = [GeminiThread(whole_text)]

    def knows(self, record: dict[str, Any]) -> bool:
        return text_field(record, "type") in ("user", "gemini", "error", None)

    def feed(self, entry: Entry, line: int) -> None:
        thread = self.threads[-1]
        if entry.sessionId and entry.startTime:
            if thread.session.id not in (None, entry.sessionId):
                thread = GeminiThread(thread.whole_text)
                self.threads.append(thread)
            thread.header(entry)
        thread.feed(entry, line)
        for raw in (entry.update or entry).messages or ():
            try:
                thread.feed(self.decode(raw), line)
            except msgspec.ValidationError as error:
                thread.session.damage.append(invalid_record(line, error))

    def sessions(self) -> list[Session]:
        return [thread.finish() for thread in self.threads]


class GeminiThread(Thread):
    def __init__(self, whole_text: bool) -> None:
        super().__init__(NAME, TOOLS, whole_text)
        self.ready_at: int | None = None
        self.snapshot_at: int | None = None
        self.rewound = False
        self.awaits_calls: Request | None = None
        """A reply that may be written again with its calls, if nothing has followed it."""
        self.given_up: Request | None = None
        self.seen: set[str | None] = set()
        self.replies: dict[str | None, Request] = {}
        self.by_id: dict[tuple[Request, str | None], ToolCall] = {}
        self.scheduled: set[Request] = set()
        self.retried: set[Request] = set()

    def header(self, entry: Entry) -> None:
        self.session.id, self.began_at = entry.sessionId, epoch_ms(entry.startTime)
        self.touch(self.began_at)

    def feed(self, entry: Entry, line: int) -> None:
        at = epoch_ms(entry.timestamp)
        self.session.title = (entry.update or entry).summary or self.session.title
        if self.session.id is None and entry.type in ("user", "gemini") and not self.session.damage:
            self.session.damage.append(missing_start("it has no session header", line))
        if entry.type == "gemini":
            self._reply(entry, line, at)
        elif entry.type in ("user", "error") and (entry.id is None or entry.id not in self.seen):
            self.seen.add(entry.id)
            self.awaits_calls = None
            (self._user if entry.type == "user" else self._error)(entry.text(), line, at)
            self.touch(at)
        elif entry.type == "info" and entry.text().startswith("Request cancelled"):
            self.abort_turn(at)
        elif entry.rewind_to and self.prompt:
            self.rewound = self._awaits_first_reply()
        elif entry.update and entry.update.lastUpdated and self.rewound:
            self._rewind(line, epoch_ms(entry.update.lastUpdated))

    def finish(self) -> Session:
        session = self.session.copy()
        if self.retried:
            session.requests = [a for request in session.requests for a in self._attempts(request)]
        if (last := self.last) and last is self.awaits_calls and last.is_empty_stop:
            session.requests[-1] = replace(last, stop=None)
        asked = len(session.requests) + len(session.prompts)
        session.blind_spots += (RETRIES, replace(_DROPPED, requests=_RETRIES_IF_EMPTY * asked))
        return session

    def _attempts(self, request: Request) -> list[Request]:
        if request not in self.retried:
            return [request]
        request.place(request.start, request.end, "upperBound")
        failed = Request(request.line, request.prompt, model=request.model, copied=request.copied)
        cut_off(failed)
        return [failed, request]

    def _user(self, text: str, line: int, at: int | None) -> None:
        snapshot_at = self.snapshot_at
        if re.search(_SNAPSHOT, text):
            mid_turn = self.last is not None and self.last.stop == "toolUse"
            start = self.ready_at if mid_turn or self._awaits_first_reply() else None
            self.add_compaction(line).place(start, at, "inferred")
            self.snapshot_at = at
        elif snapshot_at is not None and at is not None and at - snapshot_at < _SNAPSHOT_COPIES_MS:
            pass  # A compaction appends the history it kept, with new ids and times.
        elif text and not text.startswith("<session_context>") and not is_notice(text):
            self.add_prompt(line, at, text).copied = self.is_copy(at)
            self.rewound, self.given_up = False, None
        self.ready_at = at

    def _awaits_first_reply(self) -> bool:
        return self.prompt is not None and (not self.last or self.last.prompt is not self.prompt)

    def _give_up(self, stop: StopReason | None, line: int, at: int | None) -> Request:
        """Adds one request for the attempts, of unknown number, after which the agent gave up."""
        request = self.given_up = self.given_up or self.add_request(line)
        request.stop, request.failure = stop, "other" if stop == "error" else None
        request.place(self.ready_at, at, "upperBound")
        self.set_ending("error")
        self.rewound = False
        return request

    def _rewind(self, line: int, at: int | None) -> None:
        """The agent took back a prompt that got no reply, after an error or four empty replies.

        It was an error if there was too little time for the latter. Otherwise the log cannot say.
        """
        start = self.ready_at
        quick = start is not None and at is not None and at - start < _FOUR_EMPTY_REPLIES_MS
        self._give_up("error" if quick else None, line, at)

    def _error(self, text: str, line: int, at: int | None) -> None:
        if text.startswith("[API Error"):
            request = self._give_up("error", line, at)
            fail(request, text)
            if request.stop == "aborted":
                self.set_ending("aborted")
        elif text.startswith(EMPTY_REPLY):
            self._give_up("stop", line, at)

    def _reply(self, entry: Entry, line: int, at: int | None) -> None:
        """A reply with calls is written up to three times under one id."""
        request, counts = self.replies.get(entry.id) if entry.id else None, entry.tokens
        if request is None and counts and counts.input:
            # An empty reply is written without its model.
            model = entry.model or (self.last.model if self.last else None)
            request = self.replies[entry.id] = self.add_request(line)
            request.place(self.ready_at, at, "inferred")
            request.key, request.model, request.copied = entry.id, model, self.is_copy(at)
            request.stop, self.ready_at, self.given_up = "stop", at, None
            self.set_ending(None)
            output = counts.output + counts.thoughts
            usage = inclusive_usage(counts.input, output, counts.cached, 0, model, counts.thoughts)
            request.use(usage)
            self.awaits_calls = request if entry.model else None
        if request and not request.has_text:
            self.add_text(request, entry.text())
        # In the single document, an info record can split a reply from its calls.
        if (owner := request or (self.last if counts else None)) and entry.toolCalls:
            for call in entry.toolCalls:
                self._call(owner, call, line)

    def _call(self, request: Request, record: Call, line: int) -> None:
        finished = record.status in ("success", "error", "cancelled")
        call = self.by_id.get((request, record.id))
        if call is None:
            args = bytes(record.args)
            call = self.add_call(request, line, record.id, record.name, args)
            self.by_id[request, record.id], call.start, request.stop = call, request.end, "toolUse"
            if not finished:
                self.scheduled.add(request)
            elif request in self.scheduled:
                # The other calls were scheduled first, so this one is left from a cut attempt.
                self.retried.add(request)
        if finished and not call.finished:
            self._result(call, record)

    def _result(self, call: ToolCall, record: Call) -> None:
        text, at = _result_text(record), epoch_ms(record.timestamp)
        exited = (
            record.name == "run_shell_command" and re.search(_EXIT_CODE, text[-300:]) is not None
        )
        self.add_result(call, text, record.status == "error" or exited)
        if re.match(_DENIED, text):
            call.kind = "question"
        # A batch shares one end, and any call may have waited for approval.
        call.place(call.start, at, "inferred" if call.kind == "question" else "upperBound")
        call.may_wait = True
        if record.agentId or (call.kind == "subagent" and not call.is_error):
            call.kind, call.agent_id = "subagent", record.agentId or call.id
        for number, question in enumerate(self.asked.pop(call, ())):
            question.answer = text_field(loose_json(text), "answers", str(number))
        if record.status == "cancelled":
            self.set_ending("aborted")
        elif record.name == "complete_task":
            self.set_ending("completed")
        self.ready_at = at


def _result_text(record: Call) -> str:
    for part in record.result if isinstance(record.result, list) else [record.result]:
        if isinstance(part, Part) and part.functionResponse and part.functionResponse.response:
            return part.functionResponse.response.text()
    return text_field(record.result) or ""
