"""What the readers of telemetry share: failures, and a builder for a thread."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from typing import Any

from turnclock.analyzer.model.session import (
    Compaction,
    Prompt,
    Request,
    Session,
    Span,
    ToolCall,
    Usage,
)
from turnclock.analyzer.readers.agent import Observed, Tools
from turnclock.analyzer.readers.providers import FAILURES, classify
from turnclock.analyzer.readers.thread import Thread, fail
from turnclock.analyzer.sources.otlp import Signal

FAILURE = "turnclock.failure"
STATUS = "http.response.status_code"
INTERRUPTED = "aborted"
_RETRIED = ("rate-limit", "overloaded", "server", "timeout", "connection", "other")
_INTERRUPTS = (
    r"(?i)CancelledError|KeyboardInterrupt|AbortError|(request|operation) was aborted"
    r"|API call aborted"
)


def error_text(signal: Signal) -> str | None:
    text = signal.error or signal.text("error.message", "error", "error.type")
    status = signal.count(STATUS)
    if signal.error is not None and status and status != 200:
        return f"{status} {text or ''}".strip()
    return text


def failure_facts(signal: Signal) -> dict[str, Any]:
    """What a signal's error text says, as attributes that can be stored in its place."""
    if signal.text(FAILURE) or (signal.error is None and error_text(signal) is None):
        return {}
    words = f"{error_text(signal) or ''} {signal.text('error.type') or ''}"
    if re.search(_INTERRUPTS, words):
        return {FAILURE: INTERRUPTED}
    failure, status = classify(words, signal.count(STATUS, "status_code", "http.status_code"))
    return {FAILURE: failure} | ({STATUS: status} if status else {})


def has_failed(signal: Signal) -> bool:
    return FAILURE in signal.attributes


def fail_by(request: Request, signal: Signal) -> None:
    if signal.text(FAILURE) == INTERRUPTED:
        request.stop = "aborted"
    else:
        fail(request, error_text(signal), signal.count(STATUS), FAILURES.get(signal.text(FAILURE)))


class ObservedThread(Thread):
    """Builds a thread from telemetry, whose parts come in no fixed order and hold no text."""

    def __init__(self, format_name: str, tools: Tools, thread_id: str, first: Signal) -> None:
        super().__init__(format_name, tools, whole_text=False)
        self.session.id, self.session.path, self.session.has_telemetry = thread_id, first.path, True
        self.observed = Observed(self.session)
        self.prompt = Prompt(first.line, None)  # `finish` replaces it with the real turns.

    def add_turn(self, signal: Signal) -> Prompt:
        prompt = Prompt(signal.line, signal.start, signal.count("prompt_length") or 0)
        self.session.prompts.append(prompt)
        return prompt

    def add_summary(self, signal: Signal, usage: Usage) -> None:
        """Adds a request that summarised the conversation, from the event that ends it."""
        compaction = Compaction(signal.line, usage=usage)
        compaction.place(signal.began("duration_ms"), signal.end, "measured")
        self.session.compactions.append(compaction)

    def add_attempt(self, signal: Signal, start: int | None, model: str | None) -> Request:
        request = self.add_request(signal.line)
        request.start, request.model, request.has_text = start, model, None
        return request

    def add_run(
        self, signal: Signal, call_id: str | None, name: str | None, start: int | None, failed: bool
    ) -> ToolCall:
        """Adds a call that ran from `start` to the signal's end."""
        call = self.add_call(None, signal.line, call_id, name, b"")
        call.place(start, signal.end, "measured")
        call.finished, call.is_error = True, failed
        return call

    def finish(self) -> Observed:
        """Puts everything in order of time: each span in its turn, and each call in its request."""
        session = self.session
        for spans in (session.requests, session.calls, session.compactions):
            spans.sort(key=time_of)
        place_in_turns(session, [*session.requests, *session.calls, *session.compactions])
        if not self.observed.parent_id and session.prompts and session.prompts[0].at is None:
            self.observed.has_start = False  # The first prompt is missing, and perhaps more.
        self.observed.may_go_on = any(r.failure in _RETRIED for r in session.requests[-1:])
        replies = [request for request in session.requests if request.stop != "error"]
        for call in session.calls:
            if index := bisect_right(replies, time_of(call), key=time_of):
                replies[index - 1].calls.append(call)
        for request in session.requests:
            request.key = request.response_id or session.id
            if request.calls and request.stop == "stop":
                request.stop = "toolUse"
        for compaction in session.compactions:
            later = bisect_right(session.requests, time_of(compaction), key=time_of)
            for request in session.requests[later : later + 1]:
                request.after_compaction = True
        return self.observed


def time_of(span: Span) -> int:
    return span.start or span.end or 0


def place_in_turns(session: Session, spans: Iterable[Span]) -> None:
    """Gives each span the latest prompt before it. A span before all prompts starts a turn."""
    for span in sorted(spans, key=time_of):
        index = bisect_right(session.prompts, time_of(span), key=lambda prompt: prompt.at or 0)
        if not index:
            session.prompts.insert(0, Prompt(span.line, None))
        span.prompt = session.prompts[max(0, index - 1)]
