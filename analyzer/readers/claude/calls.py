"""Claude Code's tool calls. A call, its start marker and its result can come in any order."""

from turnclock.analyzer.model.session import Question, Request, Span, ToolCall
from turnclock.analyzer.readers.base import Thread, loose_json, text_field
from turnclock.analyzer.readers.claude.records import Block, Entry

_LAUNCH_TOOLS = ("Agent", "Task")
_REJECTIONS = ("The user doesn't want to proceed", "The user doesn't want to take this action")


class Calls:
    def __init__(self, thread: Thread) -> None:
        self.thread = thread
        self.by_id: dict[str | None, ToolCall] = {}
        self.started: dict[str | None, int | None] = {}
        self.early: dict[str | None, tuple[Block, Entry, Span]] = {}
        self.asked: dict[ToolCall, list[Question]] = {}
        self.queued: set[ToolCall] = set()
        self.unattended = False
        """No call can wait for an approval."""

    def call(self, request: Request, block: Block, line: int, at: int | None) -> int | None:
        """Returns the time of the result, if that was written first (seen in 2.1.98)."""
        known = self.by_id.get(block.id)
        if known and known.start == at:
            return None
        args = bytes(block.input)
        call = self.by_id[block.id] = self.thread.add_call(
            request, line, block.id, block.name, args
        )
        call.start = at
        if len(request.calls) > 1:
            self.queued.add(call)
        if block.name == "AskUserQuestion":
            self.asked[call] = self.thread.add_questions(call, args)
        elif block.name == "ExitPlanMode":
            call.kind = "question"
        elif block.name in _LAUNCH_TOOLS:
            call.kind = "subagent"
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

    def close(self) -> None:
        for block, entry, written in self.early.values():  # Their calls' lines were lost.
            call = self.thread.add_call(None, written.line, block.tool_use_id, None, b"")
            call.prompt = written.prompt or self.thread.session.prompts[0]
            self._finish(call, block, entry, written.end)
        for call_id, at in self.started.items():
            if (unfinished := self.by_id.get(call_id)) and not unfinished.finished:
                unfinished.start = at
        self.thread.drop_calls_that_never_ran(self.started)

    def _finish(self, call: ToolCall, block: Block, entry: Entry, at: int | None) -> None:
        text = block.result_text()
        self.thread.add_result(call, text, bool(block.is_error))
        started = self.started.get(call.id)
        # Interrupting a running call gives the same text as rejecting one.
        if block.is_error and started is None and text.startswith(_REJECTIONS):
            call.kind = "question"
        decided_by = entry.permissionDecision.source or "" if entry.permissionDecision else None
        prompted = decided_by is not None and decided_by.startswith("user")
        if call.kind == "question":
            call.place(call.start, at, "inferred")
        elif started is not None:
            if prompted and call.start is not None:
                self.thread.session.approvals.append((call.start, started))
            call.place(started, at, "measured")
        else:
            call.firm = not prompted and (self.unattended or decided_by is not None)
            exact = call.firm and call not in self.queued
            call.place(call.start, at, "inferred" if exact else "upperBound")
        if call.kind != "tool":
            self._read_details(call, loose_json(bytes(entry.toolUseResult)))

    def _read_details(self, call: ToolCall, details: object) -> None:
        if call.kind == "subagent" and not call.is_error:
            call.agent_id = text_field(details, "agentId") or call.id
        for question in self.asked.pop(call, ()):
            question.answer = text_field(details, "answers", question.question)
