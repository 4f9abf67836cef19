"""When Codex's tool calls ran. Outputs are held back until the reply ends, so they come late."""

import re
import weakref

from turnclock.analyzer.model.session import Question, Request, ToolCall
from turnclock.analyzer.readers.agent import Tools
from turnclock.analyzer.readers.codex.records import Duration, Item, Output, Payload
from turnclock.analyzer.readers.fields import rounded, text_of
from turnclock.analyzer.readers.thread import Thread, digest, name_command
from turnclock.analyzer.sources.untyped import loose_json, text_field

TOOLS = Tools(
    questions=("request_user_input",),
    subagents=("spawn_agent", "wait_agent"),
    polling=("wait", "write_stdin"),
    shells=("exec_command", "shell", "shell_command", "local_shell", "command_execution"),
    editing=("apply_patch",),
    files=("apply_patch", "view_image", "update_plan", "read_file", "list_dir"),
    timeout=("timeout_ms", 1),
    default_timeout_ms=30_000,  # By then a command has timed out, or goes on in the background.
)
_STILL_RUNNING = re.compile(r"running with (session|cell) ID (\w+)")
_POLLED = re.compile(r'"(session|cell)_id":\s*"?(\w+)')
# Codex's own duration leaves out a command's first 150 ms, and a faster command reports zero. This
# holds for the commands in every recording of 0.140 and 0.177.
_UNTIMED_START_MS = 150
# The wait for an approval has no record, and shows only as a delay before the command. Starting a
# sandbox also delays it, by well under a second, and nobody reads and answers a prompt that fast.
_SHORTEST_APPROVAL_MS = 1000
_WALL_TIME = re.compile(r"^Wall time:? (\d{1,8}(?:\.\d+)?) seconds", re.MULTILINE)
_FAILED = re.compile(
    r"^(?:Process exited with code|Exit code:) (?!0$)|\A(?:Script failed|unsupported call:"
    r"|failed to parse function arguments|apply_patch verification failed|execution error:"
    r"|(?:exec_command|write_stdin|apply_patch|shell|tool call|collab \w+) (?:failed|error)\b)",
    re.MULTILINE,
)
_METADATA = re.compile(r'"exit_code": ?(-?\d+), ?"duration_seconds": ?(\d{1,8}(?:\.\d+)?)\}\}$')
_SCRIPTED_COMMAND = re.compile(r'exec_command\(\{\s*"?cmd"?:\s*("(?:[^"\\]|\\.)*")')
_REJECTED = ("exec command rejected by user", "patch rejected by user")
_PARALLEL_TOOLS = ("exec_command", "write_stdin")
_ESCALATED = re.compile(
    r'sandbox_permissions"?:\s*"(?:require_escalated|with_additional)|escalated_permissions":\s*true'
)
_ABORTED = re.compile(r"(?:Wall time: [\d.]+ seconds\n)?aborted by user")
# An output that follows the one before it this closely was only held back by it.
_HELD_BACK_MS = 300
SCRIPT_COMMAND = "exec-"  # How the id of a command inside a script begins.
_INNER_TOOLS = {"CommandExecution": "exec_command", "FileChange": "apply_patch"}
_SCRIPT_TOOLS = ("exec", "wait")


class Calls:
    def __init__(self, thread: Thread) -> None:
        # A strong reference would make a cycle, which only the paused garbage collector frees.
        self.thread: Thread = weakref.proxy(thread)
        self.pending: dict[str | None, ToolCall] = {}
        self.script: ToolCall | None = None
        self.script_has_commands = False
        self.previous_end: int | None = None
        self.unattended = False
        """The approval policy is `never`."""
        self.escalated: set[ToolCall] = set()
        self.previous_output: int | None = None
        """The time of the last output of the current reply."""
        self.last_item_at: int | None = None
        self.jobs: dict[tuple[str, ...], ToolCall] = {}
        """The call that started each job which outlived it."""

    def call(self, request: Request, payload: Payload, line: int, at: int | None) -> None:
        # `arguments` is JSON inside a JSON string.
        args = text_field(loose_json(bytes(payload.arguments))) or payload.input or ""
        name = payload.name or payload.type.removesuffix("_call")
        call = self.thread.add_call(request, line, payload.call_id, name, args.encode())
        self.pending[call.id], call.start = call, at
        call.has_begun = self.unattended or name in TOOLS.polling
        self.previous_output, self.last_item_at = None, at
        if "_permissions" in args and _ESCALATED.search(args):  # The first test is much faster.
            self.escalated.add(call)
        polled = _POLLED.search(args) if call.polls else None
        if polled and (job := self.jobs.get(polled.groups())):
            call.is_shell, call.command, call.also_ran = job.is_shell, job.command, job.also_ran
            call.job_id = job.job_id or job.id
        elif name == "exec" and (first := _SCRIPTED_COMMAND.search(args)):
            name_command(call, text_field(loose_json(first[1])) or "")
        call.polls |= name == "exec" and "write_stdin(" in args and "exec_command(" not in args
        if name in _SCRIPT_TOOLS:
            self.script, self.script_has_commands = call, False

    def item(self, payload: Payload, at: int | None) -> None:
        """An `item_completed` event (0.147 and later), which has a call's true end."""
        item = payload.item
        if item is None or at is None:
            return
        call = self.pending.get(item.id)
        began = rounded(payload.started_at_ms)
        end = at if payload.completed_at_ms is None else round(payload.completed_at_ms)
        failed = item.status == "failed" or bool(item.exit_code)
        if call is None:
            in_script = (item.id or "").startswith(SCRIPT_COMMAND)
            if in_script and item.type == "CommandExecution":
                self._script_command(began, end, item.duration)
            if in_script and failed:
                self._failed_in_script(item, end)
        elif item.type == "SubAgentActivity":
            call.agent_id = item.agent_thread_id
        else:
            call.is_error = failed
            if item.status == "declined":
                call.kind = "question"
            self._ended(call, began, end, item.duration)

    def _failed_in_script(self, item: Item, end: int) -> None:
        """A script goes on after one of its calls fails, so list that call separately."""
        if (script := self.script) is None:
            return
        name = (
            f"mcp__{item.server}__{item.tool}"
            if item.tool
            else _INNER_TOOLS.get(item.type, item.type)
        )
        request = next(
            (r for r in reversed(self.thread.session.requests) if script in r.calls), None
        )
        call = self.thread.add_call(request, script.line, item.id, name, b"")
        call.finished = call.is_error = True
        call.output_chars = 0  # The model is given only what the script prints.
        call.place(end - (item.duration.ms() if item.duration else 0), end, "measured")

    def mcp_ended(self, payload: Payload) -> None:
        result = loose_json(bytes(payload.result))
        if (call := self.pending.get(payload.call_id)) and isinstance(result, dict):
            done = result.get("Ok")
            call.is_error = "Err" in result or (
                isinstance(done, dict) and bool(done.get("isError"))
            )

    def command_ended(self, payload: Payload, at: int | None) -> None:
        """An `exec_command_end` event (seen in 0.118)."""
        if (call := self.pending.get(payload.call_id)) and at is not None:
            call.is_error = bool(payload.exit_code)
            self._ended(call, call.start if call in self.escalated else None, at, payload.duration)

    def output(self, payload: Payload, line: int, at: int | None) -> ToolCall:
        call = self.pending.pop(payload.call_id, None) or self.thread.add_call(
            None, line, payload.call_id, None, b""
        )
        content = payload.output.content if isinstance(payload.output, Output) else payload.output
        text = text_of(content) or bytes(payload.tools).decode()
        header = text[:400].partition("\nOutput:")[0]
        metadata = _METADATA.search(text[-80:]) if text.startswith("{") else None
        failed = metadata[1] != "0" if metadata else _FAILED.search(header) is not None
        self.thread.add_result(call, text, bool(call.is_error) or failed)
        # The header has a random id and a time, which would hide that two results are the same.
        call.result_digest = digest(text[len(header) :] or text)
        if running := _STILL_RUNNING.search(header):
            self.jobs[running.groups()] = call
        # The stated time of an interrupted call includes the wait for its approval.
        was_aborted = _ABORTED.match(text) is not None and not self.unattended
        if text.startswith(_REJECTED) or (was_aborted and call in self.escalated):
            call.kind = "question"
        if call.duration is None or call.kind == "question":
            wall = None if was_aborted else _WALL_TIME.search(header)
            seconds = metadata[2] if metadata else wall[1] if wall else None
            self._place_by_output(call, at, round(float(seconds) * 1000) if seconds else None)
        if call.name == "spawn_agent" and not call.is_error:
            call.agent_id = call.agent_id or call.id
        if call in self.thread.asked:
            _read_answers(self.thread.asked.pop(call), loose_json(text))
        self.previous_end, self.previous_output = call.end, at
        return call

    def _ended(self, call: ToolCall, began: int | None, end: int, length: Duration | None) -> None:
        start = began if length is None else self._true_start(began, end, length)
        known = [time for time in (call.start, start) if time is not None]
        call.place(min(max(known, default=end), end), end, "measured")

    def _true_start(self, began: int | None, end: int, length: Duration) -> int:
        """An item's own start includes the wait for approval; its duration does not."""
        start = end - length.ms() - _UNTIMED_START_MS
        if began is not None and start - began >= _SHORTEST_APPROVAL_MS:
            self.thread.session.approvals.append((began, start))
        return start

    def _script_command(self, began: int | None, end: int, length: Duration | None) -> None:
        """In code mode a command belongs to the script that is running."""
        script = self.script
        if script is None or script.finished or length is None:
            return
        approvals = self.thread.session.approvals
        before = len(approvals)
        start = self._true_start(began, end, length)
        if len(approvals) > before:
            if self.script_has_commands:
                script.precision = "upperBound"
            else:
                script.start = start
        self.script_has_commands = True

    def _place_by_output(self, call: ToolCall, at: int | None, wall: int | None) -> None:
        start, holds_approval = call.start, call.precision == "upperBound"
        if call.kind == "question":
            call.place(start, at, "inferred")
        elif wall is None or start is None or at is None or holds_approval:
            call.place(start, at, "upperBound")
            call.may_wait = not self.unattended
        elif (ready := self._ready_for_late_start(start, at, wall)) is not None:
            call.place(at - wall, at, "inferred")
            if at - wall - ready >= _SHORTEST_APPROVAL_MS and not self.unattended:
                session = self.thread.session
                waits = session.approvals if call in self.escalated else session.likely_approvals
                waits.append((ready, at - wall))
        elif call.name in _PARALLEL_TOOLS or call.name in _SCRIPT_TOOLS:
            call.place(start, min(at, start + wall + _UNTIMED_START_MS), "inferred")
        else:  # Other tools run one at a time, so this one began when the previous call ended.
            before = self.previous_end
            if before is not None and start < before <= at - wall + _UNTIMED_START_MS:
                start = before
            call.place(start, min(at, start + wall), "inferred")

    def _ready_for_late_start(self, called: int, at: int, wall: int) -> int | None:
        """The earliest time at which the call could have started, or None if it did not start late.

        It starts late after an approval, or after the call before it. A late output alone proves
        nothing, since an earlier output or a reply that still streams can hold it back.
        """
        ready = max(called, self.previous_output or self.last_item_at or 0)
        if at - wall - called < _SHORTEST_APPROVAL_MS or at - ready <= _HELD_BACK_MS:
            return None
        return None if self.unattended and self.previous_output is None else ready


def _read_answers(questions: list[Question], output: object) -> None:
    answers = output.get("answers") if isinstance(output, dict) else None
    if isinstance(answers, dict) and len(answers) == len(questions):
        given = [a.get("answers") if isinstance(a, dict) else None for a in answers.values()]
        picks = [
            ", ".join(map(str, labels)) if isinstance(labels, list) else "" for labels in given
        ]
        for question, pick in zip(questions, picks, strict=True):
            # The answers come as a map in no fixed order, so a label outranks its position.
            question.answer = next((p for p in picks if p in question.options), pick) or None
