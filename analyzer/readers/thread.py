"""Building one thread's `Session` from a log's records. Every reader shares this."""

import re
from collections.abc import Container, Iterable

from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from turnclock.analyzer.model.codes import (
    FAMILY_FIGURES,
    MISSING_START,
    TIME_FIGURES,
    UNCLOSED,
    UNLOGGED_TITLE,
)
from turnclock.analyzer.model.session import (
    BlindSpot,
    Compaction,
    Damage,
    Ending,
    Failure,
    Prompt,
    Question,
    Request,
    Session,
    ToolCall,
    Usage,
    all_input,
)
from turnclock.analyzer.readers.agent import Tools
from turnclock.analyzer.readers.excerpts import error_text, is_notice, typed_text
from turnclock.analyzer.readers.providers import classify, is_interrupt
from turnclock.analyzer.sources.arguments import shell_line
from turnclock.analyzer.sources.commands import command_of
from turnclock.analyzer.sources.untyped import loose_json, text_field

TOTALS_TOLERANCE = 0.02
_LONGEST_TIMEOUT = 10**10
_LONGEST_FETCH_MS = 60_000
# Nobody sends the same words twice within this time.
_SAME_PROMPT_MS = 100
# The first is Claude Code's last line, the second is pi's, and the others are a whole result.
_INTERRUPTED_CALL = re.compile(
    r"(?:\[Request interrupted by user[\w ]*\]|\n\nCommand aborted"
    r"|\A(?:Command|Operation|Tool execution) aborted)\s*\Z"
)
_TIMED_OUT = re.compile(r"Command timed out after \d|terminated command after exceeding timeout")
_ENDING_CHARS = 300
NOT_CLOSED = Damage(
    UNCLOSED,
    None,
    "the recording is not whole: its server lost data, was killed or is still running",
)
PARTLY_REPLAYED = BlindSpot(
    "partly-replayed",
    (*FAMILY_FIGURES, "wallMs", "activeMs"),
    "the saved session had compactions, subagents or cut replies, which a rerun does not play",
)
TITLE_REQUEST = BlindSpot(
    UNLOGGED_TITLE, ("totalTokens", "costUsd"), "the request for the session's title is not logged"
)


class Thread:
    """Builds one `Session` in log order."""

    def __init__(self, format_name: str, tools: Tools, whole_text: bool) -> None:
        """With `whole_text`, the session keeps the prompts, the replies and the results."""
        self.session = Session(format_name)
        self.tools, self.whole_text = tools, whole_text
        self.asked: dict[ToolCall, list[Question]] = {}
        """The questions of each call that has no answer so far."""
        self.prompt: Prompt | None = None
        self.prompt_text = ""
        self.prompt_at: int | None = None
        self.last: Request | None = None
        self.began_at: int | None = None
        """Set by formats in which a fork copies its parent's records with their old times."""
        self._compacted = False
        self._blank_calls: dict[str | None, ToolCall] = {}

    def touch(self, at: int | None) -> None:
        """Note that the log shows something at this time."""
        if at is not None:
            session = self.session
            if session.first_at is None or at < session.first_at:
                session.first_at = at
            if session.last_at is None or at > session.last_at:
                session.last_at = at

    def is_copy(self, at: int | None) -> bool:
        return self.began_at is not None and at is not None and at < self.began_at

    def add_prompt(self, line: int, at: int | None, text: str = "") -> Prompt:
        if self.prompt and self.repeats_prompt(at, text):
            return self.prompt
        self.prompt = Prompt(line, at, len(text))
        self.set_prompt_text(self.prompt, at, text)
        self.session.prompts.append(self.prompt)
        return self.prompt

    def set_prompt_text(self, prompt: Prompt, at: int | None, text: str) -> None:
        prompt.text = typed_text(text) if text else None
        prompt.whole = text if self.whole_text else None
        self.prompt_text, self.prompt_at = text, at

    def repeats_prompt(self, at: int | None, text: str) -> bool:
        """Whether the log has written the last prompt a second time."""
        if not text or text != self.prompt_text or at is None or self.prompt_at is None:
            return False
        is_answered = self.last is not None and self.last.prompt is self.prompt
        return not is_answered and abs(at - self.prompt_at) < _SAME_PROMPT_MS

    def add_typed(self, line: int, at: int | None, text: str) -> Prompt | None:
        """Adds a message in the user's role as a prompt, unless nobody typed it."""
        return None if is_notice(text) else self.add_prompt(line, at, text)

    def set_ending(self, ending: Ending | None) -> None:
        """Records how the current turn ended. With None, its last request decides."""
        if self.prompt:
            self.prompt.ending = ending

    def abort_turn(self, at: int | None) -> None:
        if self.prompt:
            self.prompt.closed_at, self.prompt.ending = at, "aborted"

    def add_request(self, line: int) -> Request:
        # A log that begins in mid-turn still has that turn.
        request = self.last = Request(line, self.prompt or self.add_prompt(line, None))
        if self._compacted:
            request.after_compaction, self._compacted = True, False
        self.session.requests.append(request)
        return request

    def add_text(self, request: Request, text: str | None) -> None:
        if text and not text.isspace():
            request.has_text = True
            if self.whole_text:
                request.texts += (text,)

    def add_call(
        self, request: Request | None, line: int, call_id: str | None, name: str | None, args: bytes
    ) -> ToolCall:
        """`args` is JSON, or the plain text that some tools take."""
        call = replace(self._blank_calls.get(name) or self._blank_call(name))
        call.line, call.prompt = line, self.prompt or self.add_prompt(line, None)
        call.id, call.args = call_id, args
        if call.kind == "question" and name in self.tools.questions:
            self._add_questions(call, args)
        if args and call.is_shell:
            parsed = loose_json(args)
            name_command(call, shell_line(parsed))
            _limit_call(call, parsed, self.tools)
        if request:
            request.calls.append(call)
        self.session.calls.append(call)
        return call

    def _blank_call(self, name: str | None) -> ToolCall:
        """A call with all that follows from its tool's name."""
        call = self._blank_calls[name] = ToolCall(0, name=name or "unknown")
        tools = self.tools
        if name in tools.questions or name in tools.approvals:
            call.kind = "question"
        elif name in tools.subagents:
            call.kind = "subagent"
        call.polls, call.is_shell = name in tools.polling, name in tools.shells
        call.reads_only, call.loads_tools = name in tools.reading, name in tools.loading
        call.edits = name in tools.editing
        call.effort = "file" if name in tools.files else "quick" if call.reads_only else None
        call.usual_limit_ms = _LONGEST_FETCH_MS if name in tools.fetching else None
        return call

    def add_result(self, call: ToolCall, text: str, is_error: bool) -> None:
        # An interrupt is no failure, although agents mark its result as an error.
        is_error = is_error and not _INTERRUPTED_CALL.search(text[-_ENDING_CHARS:])
        call.finished, call.is_error = True, is_error
        call.output_chars, call.result_digest = len(text), digest(text)
        ends = text[:_ENDING_CHARS] + text[-_ENDING_CHARS:] if call.is_shell else ""
        if " time" in ends and _TIMED_OUT.search(ends):
            self.ran_into_timeout(call)
        if is_error:
            call.error = error_text(text)
        if self.whole_text:
            call.result = text

    def ran_into_timeout(self, call: ToolCall) -> None:
        call.ran_ms = call.timeout_ms or self.tools.default_timeout_ms

    def _add_questions(self, call: ToolCall, args: bytes) -> None:
        parsed = loose_json(args)
        asked = parsed.get("questions", [parsed]) if isinstance(parsed, dict) else []
        self.asked[call] = [
            Question(call, item["question"], labels_of(item.get("options")))
            for item in (asked if isinstance(asked, list) else [])
            if isinstance(item, dict) and isinstance(item.get("question"), str)
        ]
        self.session.questions += self.asked[call]

    def add_compaction(self, line: int) -> Compaction:
        self._compacted = True
        self.session.compactions.append(Compaction(line, self.prompt))
        return self.session.compactions[-1]


def name_command(call: ToolCall, line: str) -> None:
    call.is_shell = True
    call.command, call.also_ran, call.reads_only, call.effort = command_of(line)


def _limit_call(call: ToolCall, args: object, tools: Tools) -> None:
    key, unit_ms = tools.timeout
    given = args.get(key) if isinstance(args, dict) else None
    if isinstance(given, str):  # Models write the number as a string too.
        given = loose_json(given)
    if type(given) in (int, float) and given and 0 < given < _LONGEST_TIMEOUT:
        call.timeout_ms = round(given * unit_ms)
    else:
        call.usual_limit_ms = tools.default_timeout_ms


def missing_start(sign: str, line: int | None = 1) -> Damage:
    return Damage(MISSING_START, line, f"the start of the log is missing: {sign}")


def unknown_usage(kind: str, line: int) -> Damage:
    return Damage(
        "unknown-usage",
        line,
        f"a record of the unknown type {kind[:40]!r} carries usage; upgrade turnclock",
    )


def disagreeing_totals(logged: int, usages: Iterable[Usage | None]) -> list[Damage]:
    """A warning if the total that a log states is not the sum of the usage that was found."""
    found = sum(all_input(usage) + (usage.output or 0) for usage in usages if usage)
    if abs(logged - found) <= TOTALS_TOLERANCE * logged or not logged:
        return []
    message = f"the log's own total is {logged:,} tokens, but its records add up to {found:,}"
    return [Damage("totals-disagree", None, message)]


def first_model(session: Session) -> str | None:
    return next((request.model for request in session.requests if request.model), None)


def version_numbers(version: str | None) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d{1,6}", version or "")))


def tier_of(*names: str | None) -> str | None:
    for name in names:
        if name not in (None, "standard", "default", "auto"):
            return name
    return None


def left_recording(request: int) -> BlindSpot:
    """A call that fails at once takes no time. This keeps that from being taken for a saving."""
    message = f"the rerun left its recording at request {request}, where a call failed that had not"
    return BlindSpot("left-recording", ("wallMs", "activeMs", "toolWallMs", "outputChars"), message)


def no_times(message: str, *more_figures: str) -> BlindSpot:
    return BlindSpot("no-times", (*TIME_FIGURES, *more_figures), message)


def hidden_retries(message: str) -> BlindSpot:
    return BlindSpot("hidden-retries", ("requests", "failedRequests", "retriedRequests"), message)


def fail(
    request: Request, error: str | None, status: int | None = None, failure: Failure | None = None
) -> None:
    """Marks the request as failed. Unless `failure` is given, it is read from status and text.

    An error that only reports the user's interrupt marks it as aborted.
    """
    told, request.status = classify(error, status)
    if failure is None and request.status is None and is_interrupt(error):
        request.stop = "aborted"
    else:
        request.stop, request.error, request.failure = "error", error, failure or told


def cut_off(request: Request) -> None:
    fail(request, "the stream was cut off", failure="connection")


def abort(request: Request, cause: str | None) -> None:
    """Marks the request as interrupted, unless the agent itself gave up on a silent model."""
    request.stop = "aborted"
    if cause and classify(cause)[0] == "timeout":
        fail(request, cause)


def digest(text: str) -> int:
    """Equal texts give equal numbers, in every process."""
    return xxh3_64_intdigest(text.encode())


def drop_calls_that_never_ran(session: Session, started: Container[str | None] = ()) -> None:
    """A failed or aborted reply can list calls that the agent then did not make."""
    unrun = {
        call
        for request in session.requests
        if request.stop in ("error", "aborted")
        for call in request.calls
        if not call.finished and call.id not in started
    }
    if unrun:
        session.calls = [call for call in session.calls if call not in unrun]
        session.questions = [q for q in session.questions if q.call not in unrun]


def labels_of(options: object) -> list[str]:
    listed = options if isinstance(options, list) else []
    labels = (text_field(option) or text_field(option, "label") for option in listed)
    return [label for label in labels if label is not None]
