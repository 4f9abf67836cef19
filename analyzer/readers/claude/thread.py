"""One Claude Code thread: which records make a request, and when it began and ended."""

from collections import Counter

from msgspec.structs import replace

from turnclock.analyzer.model.session import (
    Precision,
    Request,
    Session,
    StopReason,
    Usage,
    all_input,
)
from turnclock.analyzer.readers.api_usage import ApiUsage
from turnclock.analyzer.readers.claude.background import NOTIFICATION
from turnclock.analyzer.readers.claude.calls import TOOLS, Calls
from turnclock.analyzer.readers.claude.hooks import PROMPT_SUBMITTED, STOP, Hooks
from turnclock.analyzer.readers.claude.records import CompactMetadata, Entry, Message
from turnclock.analyzer.readers.excerpts import is_notice
from turnclock.analyzer.readers.fields import text_of
from turnclock.analyzer.readers.providers import ANTHROPIC_STOPS, classify
from turnclock.analyzer.readers.thread import Thread, cut_off, fail

CUT_OFF = "Your response above was cut off"
_NOTES: dict[str, StopReason] = {
    "[Your previous response had no visible output": "stop",
    CUT_OFF: "error",
    "Output token limit hit": "length",
}
_COMMANDS = ("<command-name>", "<command-message>", "<bash-input>")
_NOT_TYPED = (
    "<local-command-",
    "<bash-stdout>",
    "<bash-stderr>",
    NOTIFICATION,
    "<teammate-message",
    "Caveat: The messages below",
)
INTERRUPT = "[Request interrupted by user"
OWN_WORDS = (*_NOTES, *_NOT_TYPED, *_COMMANDS, INTERRUPT)
"""How the messages begin that Claude Code itself writes in the user's role."""
_BLOCKED = ("Operation stopped by hook", "UserPromptSubmit operation blocked by hook")
# A prompt and its request are stamped within moments, in either order.
_PROMPT_LAG_MS = 250
# A record that comes later than this after a lost one does not show when the reply ended.
_LONGEST_BLOCK_MS = 60_000
_LONGEST_COMPACTION_MS = 300_000
# A token averages about four bytes. An output count that would need over ten is a placeholder.
_MOST_BYTES_PER_TOKEN = 10
# A token is at least one byte. In real logs the markup of a block adds up to 53 more tokens.
_FRAMING_TOKENS = 100


class ClaudeThread(Thread):
    def __init__(self, format_name: str, whole_text: bool) -> None:
        super().__init__(format_name, TOOLS, whole_text)
        self.hooks = Hooks(self.session)
        self.calls = Calls(self, self.hooks)
        self.marked = False
        """The log has `api-request` records (2.1.358), so every attempt shows."""
        self.opened: Request | None = None
        """The request of the last `api-request` record, until its reply begins."""
        self.overtaken: Request | None = None
        """The request that is taken to have failed only because `opened` followed it."""
        self.noted_cut: Request | None = None
        """The reply that a note has said was cut off, until the error behind it is logged."""
        self.replying = False
        """The last thing seen was a block of a reply."""
        self.ends_in_thought = False
        """The last block was thinking, and no sign that the agent went idle has followed."""
        self.asks_again = False
        """The agent is about to retry, or to pass the model a complaint or a notification."""
        self.inputs: list[int] = []
        """Times at which the next request could have started."""
        self.progressed_at = 0
        """The time of the last progress record about a call."""
        self.replies: dict[str, Request] = {}
        self.billed_apart: dict[Request, list[Usage]] = {}
        """What a reply spent on an advisor or a compaction, on top of its own usage."""
        self.unconfirmed: dict[Request, int] = {}
        """Replies with no `stop_reason` on any record, and their size in bytes."""
        self.framing: Counter[Request] = Counter()
        """The most tokens that each of those replies can have beyond its visible bytes."""

    def ready(self, at: int | None) -> None:
        if at is not None:
            self.inputs.append(at)

    def request_sent(self, line: int, at: int | None) -> None:
        self.marked = self.calls.logs_starts = True
        self.asks_again, self.overtaken = False, self.opened
        if unanswered := self.opened or self._broken_off():
            self._end(unanswered, "error", at, "upperBound")
            fail(unanswered, None)
        self.opened = self.add_request(line)
        self.opened.start, self.replying = at, False

    def assistant(self, entry: Entry, message: Message, line: int, at: int | None) -> None:
        if message.model == "<synthetic>":
            if entry.isApiErrorMessage:
                self.failure(
                    text_of(message.content),
                    line,
                    at,
                    entry.streamCutCause is not None,
                    entry.apiErrorStatus,
                )
            return
        request, early = self.replies.get(message.id or ""), None
        if request is None or (not self.replying and self._is_another(request, message)):
            early = self._take_back_request_after(at) if self.overtaken else None
            request = self._attempt(line, at)
            request.line, request.model, request.key = line, message.model, message.id
            request.response_id = message.id
            request.copied = entry.requestSessionId not in (None, entry.sessionId)
            self.unconfirmed[request] = 0
            if message.id:
                self.replies[message.id] = request
        elif at is not None and (request.end is None or at > request.end):
            request.place(request.start, at, request.precision)
        self.replying, self.asks_again, request.lost_part = True, False, False
        size = self._blocks(request, message, line, at)
        if message.stop_reason or entry.isAbortedMidStream:
            self.unconfirmed.pop(request, None)
            self._stop(request, "aborted" if entry.isAbortedMidStream else message.stop_reason)
        elif request in self.unconfirmed:
            self.unconfirmed[request] += size
            for block in message.content if isinstance(message.content, list) else ():
                # The thinking that is shown is a summary. The signature holds all of it, encrypted.
                self.framing[request] += _FRAMING_TOKENS + len(block.signature)
        if usage := message.usage:
            # Every block repeats the reply's usage, early ones with too low an output count.
            if request.usage is None or (request.usage.output or 0) < (usage.output_tokens or 0):
                _set_usage(request, usage, entry.costUSD)
            if usage.iterations:
                self.billed_apart[request] = [
                    step.neutral(step.model or request.model)
                    for step in usage.iterations
                    if step.type not in (None, "message")
                ]
        if early:
            self.request_sent(early.line, early.start)

    def _is_another(self, known: Request, message: Message) -> bool:
        """Whether a block starts a new reply although its id is that of a known one.

        A relay may give every reply the same id. Blocks of one reply also have the same input size.
        """
        usage = message.usage
        context = all_input(usage.neutral(None)) if usage and not usage.iterations else None
        if context and known.context:
            return context != known.context
        return known.prompt is not self.prompt

    def user(self, entry: Entry, message: Message, line: int, at: int | None) -> None:
        self.calls.set_mode(entry)
        has_results = False
        if isinstance(message.content, list):
            for block in message.content:
                if block.type == "tool_result":
                    has_results = True
                    if self.calls.result(block, entry, line, at):
                        self.ready(at)
                        self.replying &= block.tool_use_id in self.calls.early
        if not has_results:
            self._user_text(entry, text_of(message.content), line, at)
            self.ready(at)

    def lost_record(self, at: int | None) -> None:
        """A record is missing before this time. If it followed thinking, it held the reply."""
        last = self.last
        if last and self.replying and self.ends_in_thought and not (last.has_text or last.calls):
            last.has_text, last.lost_part, self.ends_in_thought = None, True, False
            if at is not None and last.end is not None and at - last.end < _LONGEST_BLOCK_MS:
                last.place(last.start, max(at, last.end), "inferred")

    def failure(
        self,
        error: str | None,
        line: int,
        at: int | None,
        cut: bool = False,
        status: int | None = None,
    ) -> None:
        request = self.opened or (self.last if cut else self._broken_off())
        if request is None:
            request = self._attempt(line, at)
        self._end(request, "error", at)
        fail(request, error, status)
        request.line, self.asks_again, self.noted_cut = line, False, None
        self.ready(at)

    def retry(self, error: str | None, line: int, at: int | None, delay_ms: float | None) -> None:
        """A broken stream gets a note and then this error, unlike a request that was refused."""
        was_noted = self.last is not None and self.last is self.noted_cut
        self.failure(error, line, at, cut=was_noted and classify(error)[1] is None)
        self.asks_again = True
        if at is not None and delay_ms is not None:
            self.ready(at + round(delay_ms))

    def compaction(self, details: CompactMetadata | None, line: int, at: int | None) -> None:
        details, last = details or CompactMetadata(), self.last
        compaction = self.add_compaction(line)
        compaction.context = details.preTokens
        length = details.durationMs or details.duration_ms
        if length is not None and at is not None:
            compaction.place(at - round(length), at, "measured")
        elif details.trigger == "manual" or (self.replying and not (last and last.calls)):
            compaction.place(None, at, "unknown")
        elif self.inputs and not (last and any(not call.finished for call in last.calls)):
            compaction.place(max(self.inputs), at, "inferred")
        else:  # The results before it are lost, so it is dated by the last sign of their calls.
            start = max([*self.inputs, self.progressed_at, (last and last.end) or 0])
            is_near = at is not None and at - start < _LONGEST_COMPACTION_MS
            compaction.place(start if is_near else None, at, "inferred")
        if last:
            self.calls.end_without_results(last)
        if self.opened:  # A request that gets a compaction for an answer was too long.
            fail(self.opened, None, failure="context-overflow")
            self._end(self.opened, "error", compaction.start, "upperBound")
        self.ready(at)

    def turn_over(self, at: int | None) -> None:
        """The agent went idle. A second empty reply in a row leaves only its start marker."""
        self.ends_in_thought = self.asks_again = False
        previous = self.session.requests[-2:-1]
        if self.opened and previous and previous[0].is_empty_stop:
            self._end(self.opened, "stop", at, "inferred")

    def empty_reply(self, line: int, at: int | None) -> None:
        self._end(self._attempt(line, at), "stop", at, "inferred")

    def finish(self) -> Session:
        session, last = self.session.copy(), self.last
        for request in [request for request in self.unconfirmed if request is not last]:
            self._confirm(request, self.unconfirmed.pop(request), self.framing.pop(request, 0))
        if last and last in self.unconfirmed:  # More of this reply may follow, so it stays open.
            session.requests[-1] = replace(last)
            self._confirm(session.requests[-1], self.unconfirmed[last], self.framing[last])
        self.calls.settle(session)
        session.side_usages += [usage for own in self.billed_apart.values() for usage in own]
        session.stops_mid_turn = self.asks_again
        # Each block of a reply is a line of its own, so a log may end after the thinking.
        if self.replying and self.ends_in_thought and session.requests[-1].is_empty_stop:
            session.stops_mid_turn = True
            runs_stop_hooks = any(hook.event == STOP for hook in session.hooks)
            if session.requests[-1].stop == "toolUse" or runs_stop_hooks:
                session.requests[-1] = replace(session.requests[-1], stop=None)
        return session

    def _confirm(self, request: Request, size: int, framing: int) -> None:
        """Before 2.1.358 a finished reply often has no stop reason, nor its final output count."""
        if request.stop is None and (request.calls or not self.marked):
            request.stop = "toolUse" if request.calls else "stop"
        if request.usage and (request.usage.output or 0) * _MOST_BYTES_PER_TOKEN < size:
            request.usage = replace(request.usage, output=None)
            request.most_output = size + framing

    def _attempt(self, line: int, at: int | None) -> Request:
        """The request that a record at this time answers."""
        previous, request, self.opened = self.last, self.opened, None
        if request:
            request.place(request.start, at, "measured")
        else:
            start = previous.end if previous else None
            for time in self.inputs:
                if at is not None and time <= at and (start is None or time > start):
                    start = time
            request = self.add_request(line)
            request.place(start, at, "inferred")
        self.inputs.clear()
        return request

    def _broken_off(self) -> Request | None:
        last = self.last
        return last if last and self.replying and last.stop is None and not last.calls else None

    def _end(
        self, request: Request, stop: StopReason, at: int | None, how: Precision | None = None
    ) -> None:
        request.stop = stop
        how = how or ("measured" if self.marked else "inferred")
        request.place(request.start, request.end if at is None else at, how)
        self.opened, self.replying = None, False

    def _stop(self, request: Request, reason: str | None) -> None:
        request.stop = "aborted" if reason == "aborted" else ANTHROPIC_STOPS.get(reason)
        request.paused = reason == "pause_turn"
        if request.stop == "error":
            fail(request, reason, failure="other")

    def _blocks(self, request: Request, message: Message, line: int, at: int | None) -> int:
        if isinstance(message.content, str):
            self.add_text(request, message.content)
            return len(message.content)
        size = 0
        if message.content is None and not request.has_text:
            request.has_text = None
        for block in message.content or ():
            self.ends_in_thought = block.type.endswith("thinking")
            if block.type == "tool_use":
                self.ready(self.calls.call(request, block, line, at))
                size += len(block.input)
            elif block.text is None:
                size += len(block.thinking)
            elif block.text != "(no content)":  # How 2.0.76 writes white space.
                self.add_text(request, block.text)
                size += len(block.text)
        return size

    def _user_text(self, entry: Entry, text: str, line: int, at: int | None) -> None:
        automatic = entry.origin is not None and entry.origin.kind not in (None, "human")
        early = None
        if text.startswith(INTERRUPT):
            early = self._take_back_request_after(at)
            self._interrupt(at)
        elif text.startswith(_BLOCKED) and self.prompt:
            self.hooks.note(PROMPT_SUBMITTED, self.prompt, line, self.prompt, self.prompt.at, at)
            self.abort_turn(at)
        elif entry.isMeta:
            self._note(text, line, at)
        elif automatic or entry.isCompactSummary or text.startswith(_NOT_TYPED) or is_notice(text):
            self.replying = False
        else:
            early = self._take_back_request_after(at and at - _PROMPT_LAG_MS)
            self._prompt(text, line, at)
        if early:
            self.request_sent(early.line, early.start)

    def _prompt(self, text: str, line: int, at: int | None) -> None:
        if self.opened and self.prompt:
            # An interrupt before the first token has no record, and so no time.
            self.opened.stop = self.prompt.ending = "aborted"
        self.add_prompt(line, at, text).command = text.startswith(_COMMANDS)
        self.opened, self.replying, self.asks_again = None, False, False
        self._date_manual_compaction(at)

    def _take_back_request_after(self, at: int | None) -> Request | None:
        """An `api-request` can be written ahead of the prompt or the quick reply before it.

        It then looked like a retry, so the request before it is open again.
        """
        early, requests = self.opened, self.session.requests
        if early is None or at is None or early.start is None or early.start <= at:
            return None
        requests.pop()
        self.last, self.opened = next(reversed(requests), None), self.overtaken
        if self.opened:
            self.opened.stop = self.opened.failure = None
            self.opened.place(self.opened.start, None, "unknown")
        return early

    def _interrupt(self, at: int | None) -> None:
        if request := self.opened or self._broken_off():
            self._end(request, "aborted", at)
        self.abort_turn(at)
        self.asks_again = False

    def _note(self, text: str, line: int, at: int | None) -> None:
        """2.1.358 tells the model what was wrong with its reply, at the moment the reply ends."""
        stop = next((stop for note, stop in _NOTES.items() if text.startswith(note)), None)
        if stop is None:
            return
        self.asks_again = True
        answered = self.replying or (stop != "stop" and not self.opened)
        request = self.last if answered and self.last else self._attempt(line, at)
        self._end(request, stop, at)
        if stop == "error":
            cut_off(request)
            self.noted_cut = request

    def _date_manual_compaction(self, at: int | None) -> None:
        """The /compact command is written after the boundary, with the time it was typed."""
        for compaction in self.session.compactions[-1:]:
            end = compaction.end
            if compaction.start is None and at is not None and end is not None and at < end:
                compaction.place(at, end, "inferred")


def _set_usage(request: Request, usage: ApiUsage, cost: float | None) -> None:
    neutral = usage.neutral(request.model)
    neutral.cost = cost
    request.use(neutral)
    if usage.iterations and len(usage.iterations) > 1:  # The top level is their sum.
        steps = [s.neutral(None) for s in usage.iterations if s.type in (None, "message")]
        request.context = max(map(all_input, steps), default=None)
