"""Claude Code's tool calls. A call, its start marker and its result can come in any order."""

import weakref

from turnclock.analyzer.model.session import Prompt, Request, Session, Span, ToolCall
from turnclock.analyzer.readers.agent import Tools
from turnclock.analyzer.readers.claude.records import Block, Entry
from turnclock.analyzer.readers.thread import Thread, drop_calls_that_never_ran
from turnclock.analyzer.sources.untyped import loose_json, text_field

TOOLS = Tools(
    questions=("AskUserQuestion",),
    approvals=("ExitPlanMode",),
    subagents=("Agent", "Task"),
    polling=("BashOutput", "TaskOutput", "TaskList"),
    shells=("Bash", "PowerShell"),
    reading=("Read", "Grep", "Glob", "LS"),
    loading=("ToolSearch",),
)
_REJECTIONS = ("The user doesn't want to proceed", "The user doesn't want to take this action")


class Calls:
    def __init__(self, thread: Thread) -> None:
        # A strong reference would make a cycle, which only the paused garbage collector frees.
        self.thread: Thread = weakref.proxy(thread)
        self.by_id: dict[str | None, ToolCall] = {}
        self.started: dict[str | None, int | None] = {}
        self.early: dict[str | None, tuple[Block, Entry, Span]] = {}
        self.called_at: dict[str | None, int | None] = {}
        self.queued: set[ToolCall] = set()
        self.unattended = False
        """No call can wait for an approval."""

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
        if len(request.calls) > 1:
            self.queued.add(call)
        if self.early and block.id in self.early:
            result, entry, written = self.early.pop(block.id)
            self._finish(call, result, entry, written.end)
            return written.end
        return None

    def result(self, block: Block, entry: Entry, line: int, at: int | None) -> bool:
        """Returns whether the result's time says when the thread could go on."""
        call = self.by_id.get(block.tool_use_id)
        if call is None:
            self.early[block.tool_use_id] = (block, entry, Span(line, self.thread.prompt, end=at))
            return False
        # Resuming after a kill makes up a result, stamped at the time of resuming.
        if call.finished or entry.toolCallEnded == "end_unknown":
            return False
        self._finish(call, block, entry, at)
        return True

    def start(self, call_id: str | None, at: int | None) -> None:
        self.started[call_id] = at
        if (call := self.by_id.get(call_id)) and not call.finished:
            call.start = at

    def settle(self, session: Session) -> None:
        """Adds the results whose calls were lost to a copy of the thread's session."""
        for block, _, written in self.early.values():
            if not session.prompts:
                session.prompts.append(Prompt(written.line, None))
            call = ToolCall(
                written.line, written.prompt or session.prompts[0], id=block.tool_use_id
            )
            self.thread.add_result(call, block.result_text(), bool(block.is_error))
            call.place(self.started.get(call.id), written.end, "measured")
            session.calls.append(call)
        drop_calls_that_never_ran(session, self.started)

    def _finish(self, call: ToolCall, block: Block, entry: Entry, at: int | None) -> None:
        text = block.result_text()
        self.thread.add_result(call, text, bool(block.is_error))
        called, started = self.called_at.get(call.id), self.started.get(call.id)
        # Interrupting a running call gives the same text as rejecting one.
        if block.is_error and started is None and text.startswith(_REJECTIONS):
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
            call.firm = not prompted and (self.unattended or decided_by is not None)
            exact = call.firm and call not in self.queued
            call.place(called, at, "inferred" if exact else "upperBound")
        if call.kind != "tool":
            self._read_details(call, loose_json(bytes(entry.toolUseResult)))

    def _read_details(self, call: ToolCall, details: object) -> None:
        if call.kind == "subagent" and not call.is_error:
            call.agent_id = text_field(details, "agentId") or call.id
        for question in self.thread.asked.pop(call, ()):
            question.answer = text_field(details, "answers", question.question)
