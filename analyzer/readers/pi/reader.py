"""pi's entries as requests and calls."""

from pathlib import Path
from typing import Any, get_args

import msgspec

from turnclock.analyzer.model.clock import epoch_ms
from turnclock.analyzer.model.session import (
    BlindSpot,
    Ending,
    Gap,
    Origin,
    Prompt,
    Request,
    Session,
    StopReason,
    ToolCall,
)
from turnclock.analyzer.readers.agent import Head
from turnclock.analyzer.readers.chain import Chain
from turnclock.analyzer.readers.excerpts import is_notice
from turnclock.analyzer.readers.fields import rounded, text_of
from turnclock.analyzer.readers.pi.calls import (
    STAND_IN,
    TOOLS,
    answer_to,
    place_call,
    says_it_failed,
)
from turnclock.analyzer.readers.pi.records import Entry, Message, PiUsage
from turnclock.analyzer.readers.pi.retries import Retries
from turnclock.analyzer.readers.pi.studio import Studio, is_migrated_block
from turnclock.analyzer.readers.pi.usage import note_rates, usage_of
from turnclock.analyzer.readers.providers import FAILURES
from turnclock.analyzer.readers.thread import (
    NOT_CLOSED,
    PARTLY_REPLAYED,
    TITLE_REQUEST,
    Thread,
    abort,
    drop_calls_that_never_ran,
    fail,
    first_model,
    left_recording,
    missing_start,
    unknown_usage,
)
from turnclock.analyzer.sources.records import BadRecord
from turnclock.analyzer.sources.untyped import loose_json, text_field

_STOPS: dict[str | None, StopReason] = {name: name for name in get_args(StopReason)}
_ENDINGS: dict[str | None, Ending] = {
    "error": "error",
    "aborted": "aborted",
    "interrupted": "aborted",
    "unfinished": "unfinished",
    "handed-in": "completed",
}
_ORIGINS: dict[str | None, Origin] = {name: name for name in get_args(Origin)}
_ROLES = ("user", "assistant", "toolResult")
_ECHO_MODELS = ("delivery-mirror", "gateway-injected")  # OpenClaw's copies of text it sent out
# A compaction is logged only at its end. It is one request, which seldom takes five minutes, so a
# longer gap after a finished turn was mostly the wait for someone to type /compact.
_LONGEST_COMPACTION_MS = 300_000
_SHORTEST_TIMEOUT_MS = 1000
_OTHER_CONVERSATIONS = BlindSpot(
    "other-conversations",
    ("modelMs", "toolWallMs", "turnMs"),
    "the times are those of the first conversation; the others are listed as subagents",
)
_NO_TOOL_ERRORS = BlindSpot(
    "no-tool-errors", ("toolErrors",), "OpenAI's protocols do not say which tool calls failed"
)
_NO_REPLY_ENDS = BlindSpot(
    "no-times",
    ("modelMs", "toolWallMs"),
    "this stream does not say when replies end; the log in ~/.pi/agent/sessions does",
)


class PiReader:
    decode = msgspec.json.Decoder(Entry).decode

    def __init__(self, path: Path, head: Head, whole_text: bool) -> None:
        self.threads = [PiThread(whole_text)]

    def knows(self, record: dict[str, Any]) -> bool:
        kind = text_field(record, "type")
        if kind in ("message", "message_end"):
            return text_field(record, "message", "role") in (*_ROLES, None)
        return kind in ("session", "compaction", "compaction_end", None)

    def feed(self, entry: Entry, line: int) -> None:
        thread = self.threads[-1]
        if entry.type == "session" and thread.session.id not in (None, entry.id):
            thread = PiThread(thread.whole_text)
            self.threads.append(thread)
        at = epoch_ms(entry.timestamp)
        if entry.thread:
            thread.other(entry.thread).feed(entry, line, at)
            thread.touch(at)
        else:
            thread.feed(entry, line, at)
        thread.chain.link(entry.id, entry.parentId, line, at)

    def sessions(self) -> list[Session]:
        return [thread.finish() for thread in self.threads]


class PiThread(Thread):
    def __init__(self, whole_text: bool) -> None:
        super().__init__("pi", TOOLS, whole_text)
        self.chain = Chain()
        self.previous_at: int | None = None
        self.last_result_at: int | None = None
        self.pending: dict[str | None, ToolCall] = {}
        self.seen: set[tuple[str, int | None]] = set()
        self.started: dict[str | None, int] = {}
        self.ended: dict[str | None, int] = {}
        """The times of each call that the log gives apart from its result."""
        self.studio, self.retries = Studio(self.session), Retries()
        self.in_blocks: Request | None = None
        """The last reply, if the log has each of its blocks as a message."""
        self.others: dict[int, PiThread] = {}
        self.shows_tool_errors = True
        self.opened: Request | None = None
        self.backoff_from: int | None = None
        self.has_header = self.ran_before_header = self.is_unclosed = False
        self.is_in_message = False
        self.typed_at: int | None = None
        self.resumed_by: Prompt | None = None
        """The turn of the last entry, if that entry was a tool's result."""
        self.will_retry = self.has_launched = False
        self.yielded_at: int | None = None
        """When the thread ended its work to wait for its subagents."""
        self.is_running = False
        """A record has said that a turn is under way, and none has ended it."""

    def feed(self, entry: Entry, line: int, at: int | None) -> None:
        kind = entry.type
        if kind == "message_start":  # Only a message's end is read, and each has one.
            self.session.gaps += [Gap(line, None)] if self.is_in_message else []
            self.is_in_message = True
            return
        if kind == "message" or kind == "message_end":
            self.is_in_message = False
            if entry.message is None or not entry.message.role:
                raise BadRecord("a message without a role")
            if kind == "message_end":
                self.session.format, self.session.is_stream = "pi-stream", True
            self._message(entry, entry.message, line, at)
        elif kind in ("agent_start", "agent_end", "agent_settled"):
            self.session.gaps += [Gap(line, None)] if self.is_in_message else []
            self.is_running, self.is_in_message = kind == "agent_start", False
            self.ran_before_header |= not self.has_header
        elif kind == "session":
            self.has_header |= not (self.session.prompts or self.ran_before_header)
            self._header(entry, at)
        elif kind == "compaction" or (kind == "compaction_end" and entry.result):
            self._compaction(entry, line, at)
        elif entry.customType == "turnclock.closed":
            self.is_unclosed = False
            return
        elif kind == "custom":
            self._custom(entry, line, at)
        elif kind == "branch_summary" and not entry.usage:
            self._discarded(entry, line, at)
        elif kind in ("session_info", "title", "title_change"):
            self.session.title = entry.name or entry.title or self.session.title
            return
        elif entry.usage and kind != "message_update":  # An update repeats its reply's usage.
            if kind not in ("usage", "model_usage", "branch_summary"):
                self.session.damage.append(unknown_usage(kind, line))
            elif not self.is_copy(at):
                self._spent_aside(entry.usage, entry.model, entry.provider)
            return
        elif kind in ("context_edit", "auto_retry_start"):
            # pi takes a failed reply out of the context only when it is about to try again.
            self.will_retry = self.last is not None and self.last.stop == "error"
        elif kind == "auto_retry_end":
            self.will_retry = False
        elif kind == "model_change":
            self.session.next_model = entry.modelId or entry.model
        elif kind != "thinking_level_change":
            return
        if at is not None:
            self.previous_at = at
            self.touch(at)

    def other(self, number: int) -> "PiThread":
        """The thread of another conversation that turnclock's server logged in the same file."""
        if number not in self.others:
            thread = self.others[number] = PiThread(self.whole_text)
            thread.has_header, thread.session.id = True, f"conversation-{number + 1}"
        return self.others[number]

    def finish(self) -> Session:
        session = self.session.copy()
        session.subagents = [thread.finish() for thread in self.others.values()]
        session.gaps += self.chain.gaps() if self.has_header else []
        session.blind_spots += [_OTHER_CONVERSATIONS] if self.others else []
        if session.seen_by_server and session.calls and not self.shows_tool_errors:
            session.blind_spots.append(_NO_TOOL_ERRORS)
        drop_calls_that_never_ran(session)
        has_failed = self.last is not None and self.last.stop in ("error", "aborted")
        session.stops_mid_turn = self.will_retry or (self.is_running and not has_failed)
        session.damage += [NOT_CLOSED] if self.is_unclosed else []
        if not self.has_header:
            session.damage.append(missing_start("it has no session header"))
        if session.requests and session.agent_version is None:
            session.blind_spots += self.retries.blind_spots(len(session.requests))
            if session.is_stream and not self.retries.logs_durations:
                session.blind_spots.append(_NO_REPLY_ENDS)
                session.last_at = None
        return session

    def _header(self, entry: Entry, at: int | None) -> None:
        session = self.session
        session.id, session.cwd = entry.id, entry.cwd
        session.title = entry.title or session.title
        # In a fork, the entries older than the header were copied from the parent.
        if entry.parentSession or entry.branchedFrom:
            self.began_at = at
        if writer := entry.turnclock:
            session.agent_version = writer.version and f"turnclock {writer.version}"
            session.is_replayed, session.seen_by_server = writer.replayed, writer.server is not None
            session.next_model = writer.model
            session.omits_text, self.is_unclosed = writer.omitsText, writer.closes
            session.shell = [] if writer.server or writer.origin == "synthetic" else writer.shell
            session.blind_spots += [PARTLY_REPLAYED] if writer.playsOnlyPart else []
            self.shows_tool_errors = not (writer.server or "").startswith("openai")
            session.origin = _ORIGINS.get(writer.origin, session.origin)

    def _spent_aside(self, usage: PiUsage, model: str | None, provider: str | None) -> None:
        self.session.side_usages.append(
            usage_of(usage, model or (self.last.model if self.last else None), provider)
        )

    def _message(self, entry: Entry, message: Message, line: int, at: int | None) -> None:
        if entry.id:
            if (entry.id, at) in self.seen:
                return
            self.seen.add((entry.id, at))
        stamp = rounded(message.timestamp)
        if message.role == "assistant":
            if message.model not in _ECHO_MODELS and not self.retries.is_repeat(message, "message"):
                self._reply(message, line, stamp, at).key = entry.id or self.session.id
            return
        at, self.in_blocks = stamp if at is None else at, None
        if message.role == "toolResult":
            self._result(message, line, at)
        elif message.role == "user":
            self._user(message, line, stamp, at)
        self.previous_at = at

    def _user(self, message: Message, line: int, typed_at: int | None, at: int | None) -> None:
        text = text_of(message.content)
        # OpenClaw hands back a subagent's result as if the user had typed it.
        is_relayed = message.provenance is not None and message.provenance.kind == "inter_session"
        if message.attribution == "agent" or (self.prompt and (is_relayed or is_notice(text))):
            self._woken(at)
            return
        self.opened, self.typed_at, self.resumed_by = None, typed_at, None
        self.will_retry, self.yielded_at = False, None
        prompt = self.add_prompt(line, at, text)
        prompt.copied, prompt.chars = self.is_copy(at), message.chars or prompt.chars

    def _woken(self, at: int | None) -> None:
        """A thread that yielded, or that has started a subagent, was waiting for this message."""
        last = self.last
        if last and last.is_final and self.has_launched:
            self.yielded_at = self.yielded_at or last.end
        if self.yielded_at is not None and at is not None:
            self.session.background.append((self.yielded_at, at))
        self.yielded_at = None

    def _reply(self, message: Message, line: int, start: int | None, end: int | None) -> Request:
        is_block = is_migrated_block(message, end)
        earlier = self.in_blocks if is_block else None
        request, self.opened = earlier or self.opened or self.add_request(line), None
        self.in_blocks = request if is_block else None
        request.prompt = self._turn_of(start) or request.prompt
        self.resumed_by = None
        request.line, request.model, request.response_id = line, message.model, message.responseId
        self.retries.note_reply(message)
        if is_block:
            request.place(earlier.start if earlier else self.previous_at, end, "inferred")
        else:
            self._place_reply(request, message, start, end)
        if isinstance(message.content, str):
            self.add_text(request, message.content)
        else:
            for block in message.content or ():
                if block.type == "text":
                    self.add_text(request, block.text)
                elif block.type == "toolCall":
                    call = self.add_call(
                        request, line, block.id, block.name, bytes(block.arguments)
                    )
                    call.start, call.prompt = request.end, request.prompt
                    # Only an extension can hold a call back, and those guard the shell.
                    call.has_begun = not call.is_shell or self.session.agent_version is not None
                    self.pending[block.id] = call
        request.stop = "toolUse" if is_block and request.calls else _STOPS.get(message.stopReason)
        request.has_text = None if message.unread else request.has_text
        request.paused = message.rawStopReason == "pause_turn"
        if message.usage and message.usage.counts_input:
            usage = usage_of(message.usage, message.model, message.provider)
            if request.stop in ("error", "aborted") and not message.rawStopReason:
                usage.output = None  # A broken stream keeps its initial output count.
            request.use(usage)
            note_rates(self.session, message.usage, message.model)
        if request.stop == "error":
            fail(request, message.errorMessage, message.status, FAILURES.get(message.failure))
        elif request.stop == "aborted":
            abort(request, message.errorMessage)
            # OpenClaw stamps a reply that it gave up on only at that moment.
            if request.failure and (request.duration or 0) < _SHORTEST_TIMEOUT_MS:
                request.place(self.previous_at, request.end, "inferred")
        self.will_retry, self.yielded_at = False, None
        request.copied = self.is_copy(request.end)
        self.last_result_at, self.previous_at, self.backoff_from = None, request.end, None
        return request

    def _turn_of(self, start: int | None) -> Prompt | None:
        """The earlier turn that a reply belongs to, if that turn is still running.

        Early pi versions start a second loop for a prompt that is typed during a turn.
        """
        prompts = self.session.prompts
        began_earlier = start is not None and self.typed_at is not None and start < self.typed_at
        return prompts[-2] if began_earlier and len(prompts) > 1 else self.resumed_by

    def _place_reply(
        self, request: Request, message: Message, start: int | None, end: int | None
    ) -> None:
        length = message.duration if message.durationMs is None else message.durationMs
        if length is not None and end is None and start is not None:
            end = start + round(length)
        elif length is not None and end is not None and (start is None or start >= end):
            start = end - round(length)  # Some writers stamp a reply only at its end.
        if start is not None:
            request.place(start, end, "measured")
        else:
            after_failure = any(r.stop == "error" for r in self.session.requests[-2:-1])
            request.place(self.previous_at, end, "upperBound" if after_failure else "inferred")
        if message.ttft is not None:
            request.first_token_ms = round(message.ttft)

    def _result(self, message: Message, line: int, at: int | None) -> None:
        text = text_of(message.content)
        if text.startswith(STAND_IN):
            return
        call = self.pending.pop(message.toolCallId, None) or self.add_call(
            None, line, message.toolCallId, message.toolName, b""
        )
        self.add_result(call, text, bool(message.isError) or says_it_failed(message.details))
        if message.usage and not self.is_copy(at):
            self._spent_aside(message.usage, message.model, message.provider)
        if call.name == "yield" and not call.is_error and call.prompt:
            call.prompt.ending = "completed"  # This is how oh-my-pi's subagents hand in their work.
        if call.name == "sessions_yield" and not call.is_error:
            self.yielded_at = at
        if message.content is None or message.prunedAt is not None or message.chars is not None:
            call.output_chars, call.result_digest = message.chars, None
        if (logged := self.started.pop(call.id, None)) is not None and message.startedAt is None:
            message.startedAt = logged
            if (ended := self.ended.pop(call.id, None)) is not None:
                message.durationMs = max(0, ended - logged)
        is_alone = self.last is not None and len(self.last.calls) == 1
        place_call(call, message, at, self.last_result_at, is_alone)
        call.may_wait |= call in self.studio.waited
        self.last_result_at, self.resumed_by = at, call.prompt
        if call.kind == "subagent" and not call.is_error:
            call.agent_id, self.has_launched = call.id, True
        for question in self.asked.pop(call, ()):
            question.answer = answer_to(message, question)

    def _discarded(self, entry: Entry, line: int, at: int | None) -> None:
        """oh-my-pi deletes an empty reply from its log, and leaves this mark in its place."""
        deleted = text_field(loose_json(bytes(entry.details)), "discardedEntryId")
        if deleted and deleted not in self.chain.ids:
            request = self.add_request(line)
            request.stop, request.key, request.copied = "stop", deleted, self.is_copy(at)
            request.model = first_model(self.session)
            request.place(self.previous_at, at, "inferred")

    def _compaction(self, entry: Entry, line: int, at: int | None) -> None:
        compaction = self.add_compaction(line)
        last, start = self.last, self.previous_at
        # After a finished turn it may be a /compact typed at any later time.
        idle = last is not None and last.prompt is self.prompt and last.stop in ("stop", "aborted")
        if idle and start is not None and at is not None and at - start > _LONGEST_COMPACTION_MS:
            start = None
        compaction.place(start, at, "upperBound" if idle else "inferred")
        if usage := entry.result.usage if entry.result else entry.usage:
            compaction.usage = usage_of(usage, last.model if last else None)

    def _custom(self, entry: Entry, line: int, at: int | None) -> None:
        if entry.customType == "turnclock.request_start":
            self.opened = self.add_request(line)
            self.opened.start, self.backoff_from, self.is_running = at, None, True
        elif entry.customType == "tool_execution_start" and at is not None:
            self.started[text_field(loose_json(bytes(entry.data)), "toolCallId")] = at
        elif entry.customType == "tool_execution_end" and at is not None:
            self.ended[text_field(loose_json(bytes(entry.data)), "toolCallId")] = at
        elif entry.customType in ("openclaw.run_start", "openclaw.run_end"):
            self.session.format = "openclaw"
            if (failed := entry.message) and not self.retries.is_repeat(failed, "run"):
                self._reply(failed, line, rounded(failed.timestamp), at).key = self.session.id
            self.retries.note_run(begins=entry.customType == "openclaw.run_start")
        elif entry.customType == "turnclock.left_recording":
            self.session.blind_spots.append(left_recording(len(self.session.requests)))
        elif entry.customType == "turnclock.unsized_title":
            self.session.blind_spots += {TITLE_REQUEST}.difference(self.session.blind_spots)
        elif entry.customType == "turnclock.backoff":
            self.backoff_from, self.will_retry = at, True
        elif entry.customType in ("turnclock.turn_end", "studio.turn_closed") and self.prompt:
            self.is_running = self.will_retry = False
            status = text_field(loose_json(bytes(entry.data)), "status")
            self.prompt.closed_at, self.prompt.ending = at, _ENDINGS.get(status)
            if self.backoff_from is not None and at is not None:
                self.session.backoffs.append((self.backoff_from, at))
        elif entry.customType and entry.customType.startswith("studio."):
            data = loose_json(bytes(entry.data))
            self.studio.feed(entry.customType, data, at, self.pending.values())
