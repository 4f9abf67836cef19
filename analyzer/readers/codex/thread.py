"""One Codex thread. Requests have no records of their own; they show in the token counts."""

import re

from msgspec.structs import replace

from turnclock.analyzer.model.session import (
    Hook,
    Precision,
    Prompt,
    Request,
    Session,
    StopReason,
    all_input,
)
from turnclock.analyzer.readers.codex.calls import TOOLS, Calls
from turnclock.analyzer.readers.codex.records import (
    OUTPUT_LIMIT,
    Payload,
    TokenInfo,
    TokenUsage,
    message_of,
)
from turnclock.analyzer.readers.excerpts import is_notice
from turnclock.analyzer.readers.fields import millis, text_of
from turnclock.analyzer.readers.providers import is_local
from turnclock.analyzer.readers.thread import (
    TITLE_REQUEST,
    Thread,
    disagreeing_totals,
    fail,
    hidden_retries,
    no_times,
    tier_of,
    unknown_usage,
    version_numbers,
)
from turnclock.analyzer.sources.untyped import loose_json, text_field

NAME = "codex"
_NO_COUNT_ON_OPENING = (0, 135)  # Earlier versions repeat the last count as a request starts.
_USAGE_RECORDS = (0, 177)
# Records about one event, such as a failure and the end of its turn, are written within
# milliseconds of each other. A second allows for a busy disk, and is less than another request
# would take.
_SAME_MOMENT_MS = 1000
# A call's end is known to about 150 ms (see `calls`). An output that comes twice that much later
# was held back by something else, and the format allows only a reply that is still streaming.
_STREAM_RAN_ON_MS = 300
_BROKEN_STREAM = "the stream failed"
_PREAMBLE = re.compile(
    r"(?P<instructions><(?:INSTRUCTIONS|user_instructions)>.*?(?:</(?:INSTRUCTIONS|user_instructions)>|\Z))"
    r"|(?P<skills><skills_instructions>.*?(?:</skills_instructions>|\Z))",
    re.DOTALL,
)
_INJECTED = ("<", "# AGENTS.md")
_TITLE_REQUESTS = (0, 141)  # The terminal client asks for a title in 0.177, and not yet in 0.140.
_RETRIES = hidden_retries("Codex does not log HTTP errors that it retried")
_LEGACY = no_times("this early Codex format has no times and no usage")


class CodexThread(Thread):
    def __init__(self, whole_text: bool, meta: Payload, legacy: bool) -> None:
        super().__init__(NAME, TOOLS, whole_text)
        self.identify(meta)
        self.legacy = legacy
        self.calls = Calls(self)
        self.copying = False
        self.model: str | None = None
        self.tier: str | None = None
        self.ready_at: int | None = None
        """When the next request could start."""
        self.open: Request | None = None
        self.last_item_at: int | None = None
        self.reply_end: int | None = None
        """Set once an output shows that the open request's reply is over."""
        self.awaiting = False
        """The model was given something and has not answered."""
        self.late_items: Request | None = None
        """Around 0.46 a reply's items are written after its usage, once its tools have run."""
        self.totals: TokenUsage | None = None
        self.count_is_echo = False
        """The next token count only repeats a usage record or a compaction."""
        self.counted_compaction = False
        """A compaction writes a count with no input. 0.77 does so before its own record."""
        self.input = ""
        self.in_task = False
        self.error: str | None = None
        """The cause of a final failure, which is an event of its own before 0.140."""
        self.failed_at = 0
        """The time of the last token count that showed a broken stream."""
        self.review_began: int | None = None

    def identify(self, meta: Payload) -> None:
        session = self.session
        session.id, session.cwd, session.agent_version = meta.id, meta.cwd, meta.cli_version
        self.provider = meta.model_provider
        version = version_numbers(meta.cli_version)
        self.counts_on_opening = version < _NO_COUNT_ON_OPENING
        self.inherits = meta.id is None or meta.forked_from_id is not None
        self.has_usage_records = version >= _USAGE_RECORDS
        if (
            meta.originator == "codex-tui"
            and version >= _TITLE_REQUESTS
            and not meta.parent_thread_id
        ):
            session.blind_spots.append(TITLE_REQUEST)

    def context(self, payload: Payload) -> None:
        self.model = self.session.next_model = payload.model or self.model
        self.tier = payload.service_tier or self.tier
        self.calls.unattended = bytes(payload.approval_policy) == b'"never"'
        self.late_items = None

    def response_item(self, payload: Payload, line: int, at: int | None) -> None:
        kind = payload.type
        if kind.endswith("_output"):
            self._output(payload, line, at)
        elif kind == "agent_message" or (kind == "message" and payload.role != "assistant"):
            self._input(payload, line, at)
        elif kind in ("message", "reasoning") or kind.endswith("_call"):
            self._model_item(payload, line, at)

    def event(self, payload: Payload, line: int, at: int | None) -> None:
        kind = payload.type
        if kind in ("task_started", "task_complete", "turn_aborted"):
            self.in_task = kind == "task_started" and not self.copying
        if kind == "token_count":
            self._token_count(payload.info, line, at)
        elif kind == "user_message":
            self._prompt(line, at, text_field(loose_json(bytes(payload.message))))
        elif payload.item and payload.item.type == "UserMessage":
            self._prompt(line, at)
        elif settings := payload.thread_settings:
            self.tier = settings.service_tier
            self.provider = settings.model_provider_id or self.provider
        elif kind == "thread_name_updated":
            self.session.title = payload.thread_name
        elif kind == "mcp_tool_call_end":
            self.calls.mcp_ended(payload)
        elif kind == "item_completed":
            self.calls.item(payload, at)
        elif kind == "exec_command_end":
            self.calls.command_ended(payload, at)
        elif kind == "task_started":
            self._new_turn(line, at).command = True  # A compaction can be a turn of its own.
        elif kind == "task_complete":
            self._task_complete(payload, line, at)
        elif kind == "error":
            self.error = text_field(loose_json(bytes(payload.message)))
        elif kind == "entered_review_mode":
            self.review_began = at
        elif kind == "exited_review_mode" and self.review_began and at:
            self.session.background.append((self.review_began, at))  # A subagent did the review.
        elif payload.usage:
            self.session.damage.append(unknown_usage(kind, line))
        elif kind == "turn_aborted" and self.prompt:
            self._take_back_failure(at)
            self.flush("aborted", at)
            self.abort_turn(at)

    def usage_record(self, payload: Payload, line: int, at: int | None) -> None:
        self.has_usage_records = self.count_is_echo = True
        self.model = payload.model or self.model
        self._complete(payload.usage, line, at)
        self.late_items = None

    def compacted(self, line: int, at: int | None) -> None:
        """Codex logs a compaction's summary like any reply, and only says afterwards what it was.

        Take back the request that we recorded for it, and the failure that its start looked like.
        """
        requests, start, usage = self.session.requests, self.ready_at, None
        if self.open and not self.open.calls:
            start, self.open = requests.pop().start, None
        last = requests[-1] if requests else None
        if last and last.usage and not last.calls and self._just_ended(last, at):
            summary = requests.pop()
            start, usage = summary.start, summary.usage
        if requests and requests[-1].stop == "error" and requests[-1].end == start:
            start = requests.pop().start
        self.last = requests[-1] if requests else None
        compaction = self.add_compaction(line)
        compaction.place(start, at, "inferred")
        compaction.usage = usage
        self.ready_at, self.late_items = at, None
        self.count_is_echo = not self.counted_compaction

    def flush(self, stop: StopReason | None = None, at: int | None = None) -> None:
        """Closes the open request, for which no usage was logged."""
        if self.open:
            self._end(self.open, *self._unlogged_end(self.open, stop, at))

    def finish(self) -> Session:
        session = self.session.copy()
        if self.open:  # More of this reply may follow, so a copy is closed in its place.
            last = session.requests[-1] = replace(self.open)
            self._end(last, *self._unlogged_end(last, None, None))
        # Every finished reply has a token count, and every task that ends has an event for that.
        session.stops_mid_turn = self.in_task or (self.open is not None and not self.legacy)
        session.blind_spots += [_RETRIES, _LEGACY] if self.legacy else [_RETRIES]
        # Totals carry over from a parent, and a compaction or a resume may start them anew.
        if self.totals and not (self.inherits or session.compactions):
            usages = [request.usage for request in session.requests]
            logged = self.totals.input_tokens + self.totals.output_tokens
            if logged > sum(all_input(usage) + (usage.output or 0) for usage in usages if usage):
                session.damage += disagreeing_totals(logged, usages)
        if self.legacy:
            session.last_at = None
        return session

    def _unlogged_end(
        self, request: Request, stop: StopReason | None, at: int | None
    ) -> tuple[StopReason | None, int | None]:
        if request.calls and (stop is None or self.reply_end is not None):
            return "toolUse", self.reply_end or self.last_item_at
        return ("stop", self.last_item_at) if stop is None and request.has_text else (stop, at)

    def _take_back_failure(self, at: int | None) -> None:
        """An interrupt by the user or a subagent writes the same token count as a broken stream."""
        last = self.last
        if last and last.error is _BROKEN_STREAM and at and at - self.failed_at < _SAME_MOMENT_MS:
            last.stop, last.error, last.failure = "aborted", None, None

    def _new_turn(self, line: int, at: int | None) -> Prompt:
        self.flush()
        self.error = None
        self.ready_at, self.awaiting, self.late_items = at, False, None
        prompt = self.add_prompt(line, at)
        prompt.copied = self.copying
        return prompt

    def _prompt(self, line: int, at: int | None, typed: str | None = None) -> None:
        prompt, text = self.prompt, typed or self.input
        if self.repeats_prompt(at, text) or (prompt and is_notice(text)):
            return
        if prompt is None or not prompt.command or prompt.closed_at is not None:
            prompt = self._new_turn(line, at)
        prompt.command, prompt.line, prompt.chars = False, line, len(self.input)
        self.set_prompt_text(prompt, at, text)
        self.ready_at, self.awaiting = at, True

    def _input(self, payload: Payload, line: int, at: int | None) -> None:
        self.late_items = None
        if self.last is None:
            for part in _PREAMBLE.finditer(text_of(payload.content)):
                self.session.preamble[part.lastgroup or ""] = len(part[0])
        if payload.type == "agent_message":
            self._take_back_failure(at)
        elif payload.role == "user":
            self.input = text_of(payload.content)
            if self.input.startswith("<hook_prompt") and self.last and self.last.is_final:
                self.session.hooks.append(Hook(line, self.prompt, event="Stop"))
                self.session.hooks[-1].place(self.last.end, at, "inferred")
            if self.legacy and not self.input.startswith(_INJECTED):
                self._prompt(line, at)
        if self.open is None:
            self.ready_at = at

    def _request(self, line: int) -> Request:
        if self.open is None:
            self.open = self.add_request(line)
            self.open.start, self.open.model = self.ready_at, self.model
            self.open.key, self.open.copied = self.session.id, self.copying
            self.last_item_at = self.reply_end = None
        return self.open

    def _model_item(self, payload: Payload, line: int, at: int | None) -> None:
        if request := self.late_items:
            at = request.end
        else:
            if self.reply_end is not None:
                self.flush()
            request = self._request(line)
            self.last_item_at = at
        self.error = None  # The model went on, so that error was not final.
        if payload.type == "message":
            self.add_text(request, text_of(payload.content))
        elif payload.call_id:
            self.calls.call(request, payload, line, at)
            if self.late_items:
                request.stop = "toolUse"

    def _output(self, payload: Payload, line: int, at: int | None) -> None:
        call = self.calls.output(payload, line, at)
        if self.open and self.reply_end is None and at is not None:
            # An output that comes well after its call ended was waiting for the reply's end,
            # unless the call was waiting for an approval.
            held = call.end is not None and at - call.end > _STREAM_RAN_ON_MS
            self.reply_end = at if held and self.calls.unattended else self.last_item_at
        self.ready_at, self.awaiting = at, True

    def _token_count(self, info: TokenInfo | None, line: int, at: int | None) -> None:
        totals, usage = (info.total_token_usage, info.last_token_usage) if info else (None, None)
        changed, self.totals = totals != self.totals, totals
        self.counted_compaction = self.counts_on_opening and bool(usage and not usage.input_tokens)
        if self.count_is_echo:
            self.count_is_echo = False
            self.ready_at = at
        elif changed and usage and usage.input_tokens and not self.has_usage_records:
            self._complete(usage, line, at)
        elif self.open is None and self.prompt and self.prompt.closed_at is not None:
            pass  # Between turns, a count only refreshes the rate limits.
        elif not self.counts_on_opening:
            end = self.last_item_at if self.open and self.open.calls else at
            self._fail(_BROKEN_STREAM, line, end)
            self.ready_at, self.failed_at = at, at or 0
        else:
            self.late_items = None
            if self.open:  # A request starts while another is open, so that one failed.
                self._fail(_BROKEN_STREAM, line, at, "upperBound")
                self.ready_at = at
            self._request(line)

    def _complete(self, usage: TokenUsage | None, line: int, at: int | None) -> None:
        has_items = self.open is not None and self.last_item_at is not None
        request, outputs_came_first = self._request(line), self.reply_end is not None
        request.model = self.model
        stop: StopReason = "toolUse" if request.calls else "stop"
        self._end(request, stop, self.reply_end or at)
        if usage:
            neutral = usage.neutral(self.model)
            neutral.tier = tier_of(self.tier)
            neutral.cost = 0 if is_local(self.provider, self.model) else None
            request.use(neutral)
        self.ready_at, self.awaiting = at, outputs_came_first
        self.late_items = None if has_items or request.has_text or request.calls else request

    def _end(
        self,
        request: Request,
        stop: StopReason | None,
        end: int | None,
        how: Precision = "inferred",
    ) -> None:
        previous = self.session.requests[-2:-1]
        retry = previous and previous[0].stop == "error" and previous[0].prompt is request.prompt
        if retry and not self.counts_on_opening:
            how = "upperBound"  # The backoff has no record.
        request.stop = stop
        request.place(request.start, end, how)
        if request is self.open:
            self.open = self.reply_end = None

    def _fail(
        self, error: str | None, line: int, end: int | None, how: Precision = "inferred"
    ) -> None:
        request = self._request(line)
        self._end(request, "error", end, how)
        # A broken stream leaves no word of its cause, which may also be a rate limit.
        fail(request, error, failure="connection" if error is _BROKEN_STREAM else None)

    def _just_ended(self, request: Request, at: int | None) -> bool:
        if request.prompt is not self.prompt or request.end is None or at is None:
            return False
        return at - request.end < _SAME_MOMENT_MS

    def _task_complete(self, payload: Payload, line: int, at: int | None) -> None:
        # A review ends with a reply that has no token count, and that this event does not repeat.
        is_silent = payload.last_agent_message is None and not (self.review_began and self.open)
        error, last = message_of(payload.error) or (self.error if is_silent else None), self.last
        is_empty = last and last.is_empty_stop and last.prompt is self.prompt
        if last and is_empty and payload.last_agent_message:
            is_lost = not any(r.has_text for r in self.session.requests if r.prompt is self.prompt)
            last.has_text, last.lost_part = (None, True) if is_lost else (False, False)
        if error and OUTPUT_LIMIT in error and last and not self.open:
            last.stop = "length"
        elif error or (self.awaiting and is_silent):
            # 0.140 logs a final failure as a turn that ends without an answer.
            if last and last.stop == "error" and self._just_ended(last, at) and not self.open:
                fail(last, error or last.error, failure=None if error else last.failure)
            else:
                self._fail(error, line, at)
        self.flush()
        self.awaiting, self.late_items, self.review_began = False, None, None
        if self.prompt:
            self.prompt.closed_at = at
        if len(self.session.prompts) == 1 and self.prompt and self.prompt.at and at:
            # Codex creates its log only once it has started up, when the first task is under way.
            began = at - (millis(payload.duration_ms) or 0)
            if self.prompt.at - began >= _SAME_MOMENT_MS:
                self.prompt.at = began
