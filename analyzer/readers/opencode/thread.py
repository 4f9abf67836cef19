"""OpenCode's messages as requests and calls. A message's place stands for a line number."""

from collections import deque
from statistics import median

from turnclock.analyzer.model.session import Hook, Request, Session, StopReason, ToolCall
from turnclock.analyzer.readers.agent import Tools
from turnclock.analyzer.readers.fields import rounded
from turnclock.analyzer.readers.opencode.records import Info, Message, Part
from turnclock.analyzer.readers.thread import (
    TITLE_REQUEST,
    Thread,
    cut_off,
    drop_calls_that_never_ran,
    fail,
    hidden_retries,
    unknown_usage,
    version_numbers,
)
from turnclock.analyzer.sources.untyped import text_field

NAME, SECOND = "opencode", "opencode-2"
TOOLS = Tools(
    questions=("question",),
    approvals=("plan_exit",),
    subagents=("task", "subagent"),
    shells=("bash", "shell"),
    reading=("read", "grep", "glob", "list"),
    editing=("edit", "write", "apply_patch"),
    files=(
        "read",
        "list",
        "edit",
        "multiedit",
        "write",
        "patch",
        "apply_patch",
        "todowrite",
        "skill",
    ),
    fetching=("webfetch", "websearch"),
    timeout=("timeout", 1),
    default_timeout_ms=120_000,
)
STOPS: dict[str | None, StopReason] = {
    "tool-calls": "toolUse",
    "length": "length",
    "error": "error",
    "content-filter": "error",
}
_RETRIES = hidden_retries("OpenCode does not log HTTP errors that it retried")
# A stream that ends without a finish reason gets one of these, and zeros for its usage.
_NO_REASON = ("unknown", "other")
_SILENT = "(no output)"
_REJECTED = "The user rejected permission"
# A step's end is written within 50 ms of its last tool's, unless the reply was still streaming.
_STREAM_RAN_ON_MS = 250
_ID_TIME_BITS = 36
# Until a session shows its own pace, a model is taken to write arguments at 50 tokens a second.
_MS_PER_ARGUMENT_BYTE = 5
_CALLS_FOR_PACE = 15
_KEEPS_STARTS_SINCE = (1, 18, 26)
_LONGEST_SNAPSHOT_MS = 60_000


class OpenCodeThread(Thread):
    def __init__(self, info: Info, whole_text: bool) -> None:
        super().__init__(NAME, TOOLS, whole_text)
        session, self.began_at = self.session, rounded(info.time.created)
        session.id, session.agent_version = info.id, info.version
        session.cwd = info.location.directory if info.location else info.directory
        session.title = None if (info.title or "").startswith("New session - ") else info.title
        self.moves_starts = version_numbers(info.version) < _KEEPS_STARTS_SINCE
        self.paces = deque[float](maxlen=_CALLS_FOR_PACE)
        session.blind_spots.append(_RETRIES)
        if session.title and not info.parentID:
            session.blind_spots.append(TITLE_REQUEST)
        self.touch(self.began_at)

    def message(self, message: Message, line: int) -> None:
        info = message.info or message
        at = rounded(info.time.created)
        if info.role == "user":
            typed = [p.text or "" for p in message.parts if p.type == "text" and not p.synthetic]
            if typed and (prompt := self.add_typed(line, at, "\n".join(typed))):
                prompt.copied = self.is_copy(at)
        elif info.summary is True:
            compaction = self.add_compaction(line)
            compaction.place(at, rounded(info.time.completed), "measured")
            compaction.usage = info.tokens.neutral(info, info.cost) if info.tokens else None
        elif info.role == "assistant":
            self._reply(info, message.parts, line, self.is_copy(at))
        self.touch(at)

    def finish(self) -> Session:
        drop_calls_that_never_ran(
            self.session, {call.id for call in self.session.calls if call.start}
        )
        return self.session

    def _reply(self, info: Info, written: list[Part], line: int, is_copy: bool) -> None:
        """Each `step-start` begins an attempt. One that has no `step-finish` was cut off."""
        steps: list[list[Part]] = [[]]
        if info.finish and not any(part.type == "step-finish" for part in written):
            # Some finished messages lack their parts, and then only the message has the usage.
            last = Part("step-finish", reason=info.finish, tokens=info.tokens, cost=info.cost)
            written = [*written, last] if info.error is None else written
        for part in written:
            if part.type == "step-start" and steps[-1]:
                steps.append([])
            steps[-1].append(part)
        start = rounded(info.time.created)
        for parts in steps:
            was_cut = parts is not steps[0] and self.last and self.last.stop == "error"
            request = self.add_request(line)
            request.model, request.copied = info.modelID, is_copy
            end = self._step(request, parts, info)
            if request.stop is None and parts is not steps[-1]:
                cut_off(request)
                continue  # Neither the cut nor the retry's start has a time.
            if request.stop is None:
                end = self._without_finish(request, info, end)
            request.place(start, end, "upperBound" if was_cut else "inferred")
            start = end
        if any(part.snapshot or part.type == "patch" for part in steps[-1]):
            self._snapshot(request, rounded(info.time.completed))

    def _snapshot(self, request: Request, taken: int | None) -> None:
        """In a git project, OpenCode records the state of the files before it completes a step."""
        began = max([span.end or 0 for span in (request, *request.calls)])
        if (
            request.stop in ("stop", "toolUse")
            and taken
            and 0 < taken - began < _LONGEST_SNAPSHOT_MS
        ):
            self.session.hooks.append(Hook(request.line, request.prompt, event="snapshot"))
            self.session.hooks[-1].place(began, taken, "inferred")

    def _step(self, request: Request, parts: list[Part], info: Info) -> int | None:
        """Returns the time at which the reply ended, as far as its parts show."""
        ends: list[float | None] = []
        for part in parts:
            if part.type == "tool":
                ends.append(self.call(request, part, info).start)
            elif part.type in ("text", "reasoning"):
                self.add_text(request, part.text if part.type == "text" else None)
                ends.append(part.time.end)
            elif part.type == "step-finish":
                request.stop = STOPS.get(part.reason, "toolUse" if request.calls else "stop")
                if part.tokens:
                    request.use(part.tokens.neutral(info, part.cost))
                if part.reason in _NO_REASON and request.usage is None and not request.calls:
                    cut_off(request)
                at = _time_in_id(part, info) or rounded(info.time.completed)
                done = max((call.end or 0 for call in request.calls), default=0)
                ends += [at] if at and at - done > _STREAM_RAN_ON_MS else []
            elif part.tokens:
                self.session.damage.append(unknown_usage(part.type, request.line))
        return rounded(max(filter(None, ends), default=None))

    def _without_finish(self, request: Request, info: Info, end: int | None) -> int | None:
        error, completed = info.error, rounded(info.time.completed)
        was_aborted = error is not None and error.name == "MessageAbortedError"
        if was_aborted:
            self.abort_turn(completed)
        if request.calls and (error is None or was_aborted):
            request.stop = "toolUse"
            return end
        if was_aborted:
            request.stop = "aborted"
        elif error:
            fail(request, error.data.message or error.name, error.data.statusCode)
        return completed

    def call(self, request: Request, part: Part, info: Info) -> ToolCall:
        state, metadata = part.state, part.state.metadata
        call = self.add_call(request, request.line, part.callID, part.tool, bytes(state.input))
        call.start = rounded(state.time.start)
        if state.status in ("completed", "error"):
            text = state.text()
            failed = (
                state.status == "error"
                or part.tool == "invalid"
                or bool(metadata and metadata.exit)
            )
            self.add_result(call, text, failed)
            call.place(call.start, rounded(state.time.end), "measured")
            call.may_wait = True
            if self.moves_starts and not part.name:
                self._undo_restamping(call, part, info, text)
            call.kind = "question" if text.startswith(_REJECTED) else call.kind
        if metadata and call.kind == "subagent":
            call.agent_id = text_field(metadata.sessionId or metadata.sessionID)
        answers = metadata.answers if metadata and isinstance(metadata.answers, list) else []
        for question, labels in zip(self.asked.pop(call, ()), answers, strict=False):
            question.answer = (
                ", ".join(map(str, labels)) or None if isinstance(labels, list) else None
            )
        return call

    def _undo_restamping(self, call: ToolCall, part: Part, info: Info, output: str) -> None:
        """Older versions move a command's start each time it prints.

        The part's id says when the model began to write the call, and the calls whose start is
        true show how fast it writes.
        """
        asked, size = _time_in_id(part, info), len(part.state.input)
        if call.start is None or asked is None or asked > call.start or not size:
            return
        if call.is_shell and output not in ("", _SILENT):
            written = asked + round(size * median(self.paces or [_MS_PER_ARGUMENT_BYTE]))
            call.place(min(written, call.start), call.end, "inferred")
        else:
            self.paces.append((call.start - asked) / size)


def _time_in_id(part: Part, info: Info) -> int | None:
    """A part's id holds the low bits of its time. The high bits are those of its message."""
    try:
        low = int(part.id[4:16], 16) >> 12
    except ValueError:
        return None
    created = rounded(info.time.created)
    return created and created + (low - created) % 2**_ID_TIME_BITS
