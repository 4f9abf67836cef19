"""Claude Code's tool calls. A call, its start marker and its result can come in any order."""

import re
import weakref
from collections import defaultdict

from turnclock.analyzer.model.session import Prompt, Request, Session, Span, ToolCall
from turnclock.analyzer.readers.agent import Tools
from turnclock.analyzer.readers.claude.hooks import AFTER_CALL, BEFORE_CALL, Hooks
from turnclock.analyzer.readers.claude.records import Block, Entry
from turnclock.analyzer.readers.claude.subagents import other_models, work_in_result
from turnclock.analyzer.readers.fields import text_of
from turnclock.analyzer.readers.thread import Thread, drop_calls_that_never_ran
from turnclock.analyzer.sources.untyped import loose_json, text_field

_EDITS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
TOOLS = Tools(
    questions=("AskUserQuestion",),
    approvals=("ExitPlanMode",),
    subagents=("Agent", "Task"),
    polling=("BashOutput", "TaskOutput", "TaskList"),
    shells=("Bash", "PowerShell"),
    reading=("Read", "Grep", "Glob", "LS"),
    loading=("ToolSearch",),
    editing=_EDITS,
    files=(
        *_EDITS,
        *("Read", "LS", "NotebookRead", "EnterPlanMode", "TodoWrite"),
        *("TaskCreate", "TaskUpdate", "TaskGet", "TaskList"),
    ),
    fetching=("WebFetch", "WebSearch"),
    timeout=("timeout", 1),
    default_timeout_ms=120_000,
)
_REJECTIONS = ("The user doesn't want to proceed", "The user doesn't want to take this action")
_SKILLS = ("Skill", "SlashCommand")
_BACKGROUNDED = "Command running in background"
_IN_BACKGROUND = re.compile(rb'"run_in_background": ?true')
_LONGEST_QUEUE = 50
_SHORTEST_HOOK_MS = 50


class Calls:
    def __init__(self, thread: Thread, hooks: Hooks) -> None:
        # A strong reference would make a cycle, which only the paused garbage collector frees.
        self.thread: Thread = weakref.proxy(thread)
        self.hooks = hooks
        self.by_id: dict[str | None, ToolCall] = {}
        self.started: dict[str | None, int | None] = {}
        self.early: dict[str | None, tuple[Block, Entry, Span]] = {}
        self.called_at: dict[str | None, int | None] = {}
        self.places: dict[ToolCall, tuple[Request, int]] = {}
        """For each call but the first of a reply, that reply and the call's place in it."""
        self.launches: dict[str | None, ToolCall] = {}
        """The subagents that have not reported back, by their own id and by their call's."""
        self.step_contexts: dict[ToolCall, dict[str | None, int]] = defaultdict(dict)
        """For each launch, the context in which its subagent made each call."""
        self.running_since: dict[str | None, int] = {}
        """When each command began, by its progress records."""
        self.succeeded_at: dict[str | None, int] = {}
        """When each call ended, by the start of the hooks that follow it."""
        self.logs_starts = False
        self.unattended = False
        """No call can wait for an approval."""
        self.is_headless = False
        """There is no terminal in which to ask, so a call is allowed or denied at once."""

    def call(self, request: Request, block: Block, line: int, at: int | None) -> int | None:
        """Returns the time of the result, if that was written first (seen in 2.1.98)."""
        known = self.by_id.get(block.id)
        if known and self.called_at[block.id] == at:
            return None
        args = bytes(block.input)
        call = self.by_id[block.id] = self.thread.add_call(
            request, line, block.id, block.name, args
        )
        self.called_at[block.id], call.start = at, self.started.get(block.id, at)
        call.has_begun = block.id in self.started or not self._can_ask()
        if call.kind == "subagent":
            call.agent_id = call.id  # It is at work, also if the log never shows its result.
        if len(request.calls) > 1:
            self.places[call] = request, len(request.calls) - 1
        if call.name in _SKILLS or (call.is_shell and _IN_BACKGROUND.search(args)):
            call.effort = "quick"
        if self.early and block.id in self.early:
            result, entry, written = self.early.pop(block.id)
            self._finish(call, result, entry, written.end)
            return written.end
        return None

    def result(self, block: Block, entry: Entry, line: int, at: int | None) -> bool:
        """Returns whether the result has a true time, from which the next request could start."""
        call = self.by_id.get(block.tool_use_id)
        if call is None:
            self.early[block.tool_use_id] = (block, entry, Span(line, self.thread.prompt, end=at))
            return entry.toolCallEnded != "end_unknown"
        # Resuming after a kill makes up a result, stamped at the time of resuming.
        if call.finished or entry.toolCallEnded == "end_unknown":
            return False
        self._finish(call, block, entry, at)
        return True

    def set_mode(self, entry: Entry) -> None:
        if entry.permissionMode:
            self.unattended = entry.permissionMode in ("bypassPermissions", "dontAsk")
        if entry.entrypoint:
            self.is_headless = entry.entrypoint == "sdk-cli"

    def start(self, call_id: str | None, at: int | None) -> None:
        self.started[call_id] = at
        if (call := self.by_id.get(call_id)) and not call.finished:
            call.start, call.has_begun = at, True

    def settle(self, session: Session) -> None:
        """Adds the results whose calls were lost to a copy of the thread's session."""
        for block, _, written in self.early.values():
            if not session.prompts:
                session.prompts.append(Prompt(written.line, None))
            call = ToolCall(
                written.line, written.prompt or session.prompts[0], id=block.tool_use_id
            )
            self.thread.add_result(call, text_of(block.content), bool(block.is_error))
            call.place(self.started.get(call.id), written.end, "measured")
            session.calls.append(call)
        drop_calls_that_never_ran(session, self.started)

    def end_without_results(self, request: Request) -> None:
        """A compaction can drop the records of the results that set it off."""
        for call in request.calls:
            if not call.finished and (end := self.succeeded_at.get(call.id)):
                call.finished, call.is_error, call.may_wait = True, False, self._can_ask()
                call.place(self._earliest_start(call, end), end, "upperBound")

    def _can_ask(self) -> bool:
        return not (self.unattended or self.is_headless)

    def leave_out_hooks(self, call: ToolCall) -> None:
        """Takes the time of its hooks out of a call. The log's times for a call include them."""
        start, end = call.start, call.end
        if start is None or end is None or call.kind == "question":
            return
        before, after = self.hooks.of(BEFORE_CALL, call.id), self.hooks.of(AFTER_CALL, call.id)
        if before and before.end is not None and start < before.end <= end:
            start = before.end
        if after and after.start is not None and after.duration and start <= after.start < end:
            end = after.start
        call.place(start, end, call.precision)

    def _finish(self, call: ToolCall, block: Block, entry: Entry, at: int | None) -> None:
        text = text_of(block.content)
        # Interrupting a running call gives the same text as rejecting one. 2.1.358 marks the first.
        was_stopped = entry.toolCallEnded == "stopped_during_run"
        self.thread.add_result(call, text, bool(block.is_error) and not was_stopped)
        if call.name in _SKILLS and "(forked execution)" in text[:200]:
            call.effort = None  # A subagent ran the skill.
        elif call.is_shell and call.effort != "quick" and text.startswith(_BACKGROUNDED):
            self.thread.ran_into_timeout(call)
        called, started = self.called_at.get(call.id), self.started.get(call.id)
        if block.is_error and started is None and not was_stopped and text.startswith(_REJECTIONS):
            call.kind = "question"
        decided_by = entry.permissionDecision.source or "" if entry.permissionDecision else None
        prompted = decided_by is not None and decided_by.startswith("user")
        if call.kind == "question":
            call.place(called, at, "inferred")
        elif started is not None:
            if prompted and called is not None:
                self.thread.session.approvals.append((called, started))
            call.place(started, at, "measured")
        else:
            call.firm = not prompted and (self.unattended or was_stopped or decided_by is not None)
            call.may_wait = not call.firm and self._can_ask()
            exact = call.firm and call not in self.places
            call.place(self._earliest_start(call, at), at, "inferred" if exact else "upperBound")
        if self.hooks.listed:
            self._end_hook(call, at)
            self.leave_out_hooks(call)
        if (since := self.running_since.get(call.id)) and call.end is not None:
            call.ran_ms = max(0, call.end - since)
        if call.kind != "tool" or call.name in TOOLS.fetching:
            self._read_details(call, loose_json(bytes(entry.toolUseResult)))

    def _end_hook(self, call: ToolCall, at: int | None) -> None:
        """Some versions stamp the result first, and then the log has no end for the hook."""
        if (after := self.hooks.of(AFTER_CALL, call.id)) and after.end is None and at is not None:
            has_end = at - (after.start or at) > _SHORTEST_HOOK_MS
            after.place(after.start, at if has_end else None, "measured")

    def _earliest_start(self, call: ToolCall, end: int | None) -> int | None:
        """A call that changes something runs alone, in the order of the reply."""
        called = self.called_at.get(call.id)
        if called is None or end is None or self.logs_starts or call not in self.places:
            return called
        request, place = self.places[call]
        ends = (
            other.end
            for other in request.calls[max(0, place - _LONGEST_QUEUE) : place]
            if other.end is not None and other.end <= end
            if _runs_alone(call) or _runs_alone(other)
        )
        return max([called, *ends])

    def _read_details(self, call: ToolCall, details: object) -> None:
        if call.kind == "tool" and isinstance(details, dict):
            seconds = details.get("durationSeconds")
            stated = (
                seconds * 1000 if isinstance(seconds, int | float) else details.get("durationMs")
            )
            if isinstance(stated, int | float) and 0 <= stated <= (call.duration or 0):
                call.ran_ms = round(stated)
        call.agent_id = None
        if call.kind == "subagent" and not call.is_error:
            call.agent_id = text_field(details, "agentId") or call.id
            parent_model = self.thread.last.model if self.thread.last else None
            call.agent_work = work_in_result(details, self.step_contexts.pop(call, {})) or {}
            call.agent_work["models"] = other_models(call, details, parent_model)
            self.launches |= {call.id: call, call.agent_id: call}
        for question in self.thread.asked.pop(call, ()):
            question.answer = text_field(details, "answers", question.question)


def _runs_alone(call: ToolCall) -> bool:
    if call.is_shell:
        return not call.reads_only and call.command != "sleep"
    return call.name in _EDITS or call.kind == "question"
