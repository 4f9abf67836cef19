"""One Qwen Code thread. Events give the times and usage, and messages give the content."""

from turnclock.analyzer.model.clock import epoch_ms
from turnclock.analyzer.model.session import Request, Session, ToolCall
from turnclock.analyzer.readers.agent import Tools
from turnclock.analyzer.readers.fields import rounded, text_of
from turnclock.analyzer.readers.qwen.records import Entry, Function, UiEvent
from turnclock.analyzer.readers.thread import Thread, cut_off, fail, hidden_retries, unknown_usage

NAME = "qwen-code"
TOOLS = Tools(
    questions=("ask_user_question",),
    approvals=("exit_plan_mode",),
    subagents=("agent", "task"),
    shells=("run_shell_command",),
    reading=("read_file", "grep_search", "glob", "list_directory"),
    editing=("write_file", "edit", "replace"),
    files=("read_file", "list_directory", "write_file", "edit", "replace", "todo_write", "skill"),
    fetching=("web_fetch", "web_search"),
    timeout=("timeout", 1),
    default_timeout_ms=120_000,
)
_RETRIES = hidden_retries("Qwen Code does not log HTTP errors that it retried")
_ASKED = ("accept", "modify")


class QwenThread(Thread):
    def __init__(self, whole_text: bool) -> None:
        super().__init__(NAME, TOOLS, whole_text)
        self.session.blind_spots.append(_RETRIES)
        self.calls: dict[str | None, ToolCall] = {}
        self.untimed: list[ToolCall] = []
        """The last reply's calls with no timing event yet."""
        self.unanswered: list[ToolCall] = []
        """The last reply's calls with no result yet."""
        self.may_retry = False
        self.unreplied: Request | None = None
        """The last request, until a message shows what it was answered with."""

    def feed(self, entry: Entry, line: int, follows_gap: bool) -> None:
        """`follows_gap` says that the record before this one is missing from the log."""
        at = epoch_ms(entry.timestamp)
        if self.unreplied and follows_gap:
            self.unreplied.has_text, self.unreplied.lost_part, self.unreplied = None, True, None
        if event := entry.systemPayload.uiEvent:
            self._event(event, entry, line, epoch_ms(event.at) or at)
        elif entry.type == "user" and entry.provenance in (None, "real_user"):
            if prompt := self.add_typed(line, at, text_of(entry.message.parts)):
                prompt.copied, self.may_retry = bool(entry.forkedFrom), False
        elif entry.type == "assistant":
            self._reply(entry, line, at)
        elif entry.type == "tool_result":
            for response in filter(None, (part.functionResponse for part in entry.message.parts)):
                self._result(response, line)
        elif entry.subtype == "chat_compression":
            self._compaction(line, at)
        else:
            self.session.title = entry.systemPayload.customTitle or self.session.title
            self.session.damage += [unknown_usage(entry.type, line)] if entry.usageMetadata else []
            return
        self.touch(at)

    def finish(self) -> Session:
        # The reply's message, or a compaction, follows its event at once. Only a retry shows that
        # the reply was empty.
        self.session.stops_mid_turn = self.unreplied is not None or self.may_retry
        # A stream that ended without a finish reason is logged as a reply that used no tokens.
        if any(request.usage for request in self.session.requests):
            for request in self.session.requests:
                if request.is_empty_stop and not request.usage and request is not self.unreplied:
                    cut_off(request)
        return self.session

    def _event(self, event: UiEvent, entry: Entry, line: int, at: int | None) -> None:
        start = None if at is None or event.duration_ms is None else at - round(event.duration_ms)
        if event.name.endswith(".api_response") and self._is_side_call(event):
            self.session.side_usages += [] if entry.forkedFrom else [event.usage()]
        elif event.name.endswith((".api_response", ".api_error")):
            self.may_retry = False
            request = self.add_request(line)
            request.key, request.model = entry.uuid, event.model
            request.copied, request.response_id = bool(entry.forkedFrom), event.response_id
            request.place(start, at, "measured")
            if event.name.endswith(".api_error"):
                status = event.status_code if isinstance(event.status_code, int) else None
                fail(request, event.error_message, status)
                # A stream that was cut is tried again. An error from the provider is final.
                is_final = status is not None or event.error_type == "APIError"
                self.may_retry = request.stop == "error" and not is_final
                self.unreplied = None
            else:
                request.stop, self.unreplied = "stop", request
                request.first_token_ms = rounded(event.ttft_ms)
                request.use(event.usage())
        elif event.name.endswith(".tool_call"):
            call = self._call(event.call_id, event.function_name, line, self.untimed)
            # The clock starts before any approval is asked for.
            call.place(start, at, "upperBound" if event.decision in _ASKED else "measured")
            call.may_wait = event.decision in _ASKED
            call.finished, call.is_error = True, event.status == "error"
            call.kind = "question" if event.decision == "reject" else call.kind
            if event.status == "cancelled":
                self.set_ending("aborted")

    def _is_side_call(self, event: UiEvent) -> bool:
        """The conversation is streamed and timed, and only a compaction shrinks its context."""
        last, is_untimed = self.last, event.duration_ms == 0
        return is_untimed and bool(last and 2 * event.input_token_count < (last.context or 0))

    def _reply(self, entry: Entry, line: int, at: int | None) -> None:
        request = self.last
        if request is None or request.prompt is not self.prompt:
            # No API event preceded this reply, so create its request.
            request = self.add_request(line)
            request.stop = "stop"
        self.unreplied, request.lost_part = None, False
        request.has_text = bool(request.has_text)
        self.set_ending(None)
        for part in entry.message.parts:
            self.add_text(request, None if part.thought else part.text)
            if asked := part.functionCall:
                call = self.calls[asked.id] = self.add_call(
                    request, line, asked.id, asked.name, bytes(asked.args)
                )
                call.start, request.stop = at, "toolUse"
        self.untimed, self.unanswered = request.calls[:], request.calls[:]

    def _call(
        self, call_id: str | None, name: str | None, line: int, waiting: list[ToolCall]
    ) -> ToolCall:
        """0.5 leaves out ids, and then a record is about the first waiting call of its name."""
        call = self.calls.get(call_id) if call_id else None
        call = call or next(
            (c for c in waiting if c.name == name and None in (c.id, call_id)), None
        )
        if call is None:
            call = self.calls[call_id] = self.add_call(self.last, line, call_id, name, b"")
            self.untimed.append(call)
            self.unanswered.append(call)
        if call in waiting:
            waiting.remove(call)
        return call

    def _result(self, result: Function, line: int) -> None:
        call, response = self._call(result.id, result.name, line, self.unanswered), result.response
        failed = response.error is not None if call.is_error is None else call.is_error
        self.add_result(call, response.text(), failed)

    def _compaction(self, line: int, at: int | None) -> None:
        """Qwen Code logs the summary like any request, so take that request back."""
        summary, self.unreplied = self.unreplied, None
        compaction = self.add_compaction(line)
        compaction.place(summary.start if summary else None, at, "measured")
        if summary:
            self.session.requests.remove(summary)
            compaction.usage, self.last = summary.usage, next(reversed(self.session.requests), None)
