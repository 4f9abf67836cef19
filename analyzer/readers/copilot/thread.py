"""One Copilot CLI thread. What its log calls a turn is one request with its tools."""

import re

from turnclock.analyzer.model.session import (
    Compaction,
    Hook,
    Request,
    Session,
    StopReason,
    ToolCall,
)
from turnclock.analyzer.readers.agent import Tools
from turnclock.analyzer.readers.copilot.records import Counts, Data, Event, Outcome
from turnclock.analyzer.readers.excerpts import is_notice
from turnclock.analyzer.readers.fields import rounded
from turnclock.analyzer.readers.thread import Thread, fail, hidden_retries, labels_of, unknown_usage
from turnclock.analyzer.sources.untyped import loose_json, text_field

NAME = "copilot"
TOOLS = Tools(
    questions=("ask_user",),
    approvals=("exit_plan_mode",),
    subagents=("task", "read_agent"),
    polling=("read_bash", "read_powershell", "read_agent"),
    shells=("bash", "powershell"),
    reading=("view", "grep", "glob", "rg"),
    editing=("edit", "create", "apply_patch"),
    files=("view", "edit", "create", "apply_patch", "str_replace_editor", "report_intent", "skill"),
    fetching=("web_fetch", "web_search"),
)
_RETRIES = hidden_retries("Copilot CLI does not log errors that it retried")
_STOPS: dict[str | None, StopReason] = {"length": "length", "content_filter": "error"}
# Without a retry, an attempt begins well within a second of its turn.
_HIDDEN_ATTEMPTS_MS = 1000
# A hook that starts or ends this close to the start or end of a call belongs to that call.
_HOOK_LAG_MS = 250
_HOOKS_OUTSIDE_TURNS = ("sessionStart", "sessionEnd", "userPromptSubmitted")
_OLD_EXIT = r"exit code [1-9]\d*>\s*$"


class CopilotThread(Thread):
    def __init__(self, whole_text: bool, model: str | None) -> None:
        super().__init__(NAME, TOOLS, whole_text)
        self.model, self.copying = model, False
        self.session.blind_spots.append(_RETRIES)
        self.turn_began: int | None = None
        self.reply: Request | None = None
        """The request of the turn that is under way, once the log has shown it."""
        self.unanswered: tuple[int | None, int | None] | None = None
        self.running: dict[str | None, ToolCall] = {}
        self.asked_at: dict[str | None, int | None] = {}
        self.asking: set[str | None] = set()
        """The calls that have asked for permission. None stands for a call that was not named."""
        self.compacting: Compaction | None = None
        self.hooks: dict[str | None, Hook] = {}
        self.hooks_after_call: Hook | None = None
        self.result_at: int | None = None
        """When the last result came, if no reply has followed it."""
        self.logs_approvals = True
        self.outputs: dict[Request, int] = {}
        """The output counts of replies that have no usage record."""

    def feed(self, event: Event, line: int, at: int | None) -> None:
        kind, data = event.type, event.data
        if kind == "user.message":
            self._user(data, line, at)
        elif kind.startswith("hook."):
            self._hook(data, kind == "hook.start", line, at)
        elif kind == "system.notification":
            if self.last and self.last.is_final and self.last.prompt is self.prompt:
                self.session.background += [(self.last.end, at)] if self.last.end and at else []
        elif kind == "assistant.turn_start":
            self.turn_began, self.reply, self.unanswered, self.result_at = at, None, None, None
        elif kind == "session.usage_record" and data.usage:
            self._usage(data.usage, event.id, line, at)
        elif kind == "assistant.message":
            self._message(data, event.id, line, at)
        elif kind == "assistant.turn_end":
            self.unanswered = None if self.reply else (self.turn_began, at)
            self.turn_began = None
        elif kind.startswith(("tool.", "permission.")):
            self._tool(kind, data, at)
        elif kind in ("session.error", "abort"):
            self._stopped(data if kind == "session.error" else None, line, at)
        elif kind.startswith("session.compaction_"):
            self._compaction(data, kind.endswith("start"), line, at)
        else:
            self.model = data.newModel or self.model
            self.session.damage += [unknown_usage(kind, line)] if data.usage else []
            return
        self.touch(at)

    def finish(self) -> Session:
        session = self.session.copy()
        session.stops_mid_turn = self.turn_began is not None
        session.under_way = next(iter(self.hooks.values()), self.compacting)
        session.asking_since = min(filter(None, self.asked_at.values()), default=None)
        session.next_model = self.model
        return session

    def _user(self, data: Data, line: int, at: int | None) -> None:
        text, source = data.content or "", data.source or ""
        is_automatic = data.isAutopilotContinuation or source.startswith(("system", "skill-"))
        if self.prompt is None or not (is_automatic or is_notice(text)):
            self.add_prompt(line, at, text).copied = self.copying

    def _hook(self, data: Data, starts: bool, line: int, at: int | None) -> None:
        """The hooks before and after a call run between its start and its completion."""
        if starts:
            event = data.hookType or "unknown"
            prompt = None if event in _HOOKS_OUTSIDE_TURNS else self.prompt
            self.hooks[data.hookInvocationId] = Hook(line, prompt, at, event=event)
        elif hook := self.hooks.pop(data.hookInvocationId, None):
            hook.place(hook.start, at, "measured")
            self.session.hooks.append(hook)
            self.hooks_after_call = hook if hook.event == "postToolUse" else self.hooks_after_call
            for call in self.running.values() if hook.event == "preToolUse" else ():
                if call.start and hook.start and 0 <= hook.start - call.start < _HOOK_LAG_MS:
                    call.start = at

    def _request(self, key: str | None, line: int) -> Request:
        request = self.reply = self.add_request(line)
        request.key, request.model = key, self.model
        request.copied, request.stop = self.copying, "stop"
        return request

    def _usage(self, counts: Counts, key: str | None, line: int, at: int | None) -> None:
        began = self.result_at or (self.reply.end if self.reply else self.turn_began)
        self.model = counts.model or self.model
        request = self._request(key, line)
        request.use(counts.neutral(self.model))
        request.has_text, request.lost_part = None, True  # Even an empty reply has a message.
        request.stop = _STOPS.get(counts.finishReason, "stop")
        start = None if at is None or counts.duration is None else at - round(counts.duration)
        if start is None or (began is not None and start - began > _HIDDEN_ATTEMPTS_MS):
            request.place(began, at, "upperBound")
        else:
            request.place(start, at, "measured")
            request.first_token_ms = rounded(counts.timeToFirstTokenMs)

    def _message(self, data: Data, key: str | None, line: int, at: int | None) -> None:
        request = self.reply
        # Older versions write no usage record, and no turn events for a subagent.
        # In late 2025 one turn held all the requests of a prompt, so a result ends a request too.
        is_over = self.turn_began is None or self.result_at is not None
        if request is None or (request.usage is None and is_over):
            self.model = data.model or self.model
            request = self._request(key, line)
            request.place(self.result_at or self.turn_began or self.session.last_at, at, "inferred")
        elif request.usage is None:
            request.place(request.start, at, "inferred")
        self.result_at, request.has_text, request.lost_part = None, bool(request.has_text), False
        if data.outputTokens is not None:
            self.outputs[request] = data.outputTokens
        self.add_text(request, data.content)
        for asked in data.toolRequests or ():
            call = self.add_call(
                request, line, asked.toolCallId, asked.name, bytes(asked.arguments)
            )
            self.running[call.id], call.start, request.stop = call, at, "toolUse"
            call.has_begun = self.logs_approvals
            arguments = loose_json(call.args) if call in self.asked else None
            if isinstance(arguments, dict):
                for question in self.asked[call]:
                    question.options = labels_of(arguments.get("choices"))

    def _tool(self, kind: str, data: Data, at: int | None) -> None:
        call = self.running.get(data.toolCallId)
        if kind == "permission.requested":
            self.asked_at[data.requestId] = at
            self.asking.add(text_field(loose_json(bytes(data.permissionRequest)), "toolCallId"))
        elif call and kind == "tool.execution_start":
            call.start = at
        elif kind == "permission.completed":
            if (asked := self.asked_at.pop(data.requestId, None)) is not None and at is not None:
                self.session.approvals.append((asked, at))
                if call:
                    call.start = at
        elif call and kind == "tool.execution_complete":
            self._result(self.running.pop(data.toolCallId), data, at)
            self.result_at = at

    def _result(self, call: ToolCall, data: Data, at: int | None) -> None:
        error = data.error if isinstance(data.error, Outcome) else Outcome(message=data.error)
        text = (data.result and data.result.content) or error.message or ""
        exited = (
            data.shellExecution.exitCode
            if data.shellExecution
            else call.is_shell and re.search(_OLD_EXIT, text[-80:])
        )
        self.add_result(call, text, data.success is False or bool(exited))
        if data.result is None and error.code != "denied":
            call.output_chars = None  # The model is given a longer text than the log has.
        hook = self.hooks_after_call
        if hook and hook.start and hook.end and at and at - hook.end < _HOOK_LAG_MS:
            at = hook.start if hook.start >= (call.start or 0) else at
        call.place(call.start, at, "measured")
        call.may_wait = not self.logs_approvals
        if error.code == "denied":
            call.kind = "question"
        questions = self.asked.pop(call, [])
        for question in questions if data.success else ():
            question.answer = text.partition(": ")[2] or text

    def _stopped(self, error: Data | None, line: int, at: int | None) -> None:
        """An error or an abort is logged after the end of the turn that it cut short."""
        if self.unanswered or (self.turn_began and not self.reply):
            start, end = self.unanswered or (self.turn_began, at)
            request = self._request(None, line)
            request.place(start, end, "inferred")
            request.stop = "aborted"
            if error:
                fail(request, error.message, error.statusCode)
        # An abort also ends the wait for a permission that was never given.
        asked = min(filter(None, self.asked_at.values()), default=None)
        if asked and at and not error:
            self.session.approvals.append((asked, at))
            self.asked_at = {}
        for call in () if error else self.running.values():
            call.may_wait = asked is not None and bool(self.asking & {call.id, None})
            call.finished, call.is_error = True, False
            call.place(call.start, at, "measured")
        if self.prompt and not error:
            self.abort_turn(at)
            self.running = {}
        self.unanswered = self.turn_began = None

    def _compaction(self, data: Data, starts: bool, line: int, at: int | None) -> None:
        """It runs beside other requests, and its end is logged only when its summary is applied."""
        if starts:
            self.compacting = Compaction(line, self.prompt, at)
        elif self.compacting:
            start, counts, self.compacting = self.compacting.start, data.compactionTokensUsed, None
            compaction = self.add_compaction(line)
            length = counts and counts.duration
            compaction.place(start, start + round(length) if start and length else at, "measured")
            compaction.usage = counts.neutral(self.model) if counts else None
