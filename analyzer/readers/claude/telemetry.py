"""Claude Code's own telemetry, as 2.1.358 sends it.

Events end attempts, and spans add their starts.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator

from turnclock.analyzer.model.session import Request, Usage
from turnclock.analyzer.readers.agent import Observed, Telemetry
from turnclock.analyzer.readers.claude.calls import TOOLS
from turnclock.analyzer.readers.claude.log import is_conversation
from turnclock.analyzer.readers.claude.switches import switches
from turnclock.analyzer.readers.observing import ObservedThread, fail_by, has_failed
from turnclock.analyzer.readers.providers import ANTHROPIC_STOPS
from turnclock.analyzer.readers.thread import cut_off, fail, hidden_retries, version_numbers
from turnclock.analyzer.sources.otlp import Signal
from turnclock.analyzer.sources.untyped import text_field

NAME = "claude-code-telemetry"
_ATTEMPT = "gen_ai.request.attempt"
_SEQUENCE = "event.sequence"
_ENDS = ("api_request", "api_error")
_SPANS = ("interaction", "llm_request", "tool", "tool.execution", "tool.blocked_on_user")
_INSIDE_A_CALL = ("tool.execution", "tool.blocked_on_user")
_USED = {*_ENDS, "user_prompt", "assistant_response", "tool_result", *_SPANS}
# An event and the span that it belongs to are stamped by separate reads of the clock.
_CLOCK_SLACK_MS = 50
_LOGS_REPLIES = (2, 1, 358)  # This version is known to send an event for each reply with text.
_RESENT = hidden_retries(
    "Claude Code re-sends a rejected request without telemetry; its log shows that"
)


def _kind(signal: Signal) -> str:
    return signal.name.removeprefix("claude_code.")


def _owns(signal: Signal) -> bool:
    service = str(signal.resource.get("service.name"))
    return signal.name.startswith("claude_code.") or service.startswith("claude-code")


def _read(signals: list[Signal]) -> list[Observed]:
    # A result's event and a call's inner spans do not say which subagent they belong to.
    agents = {s.text("tool_use_id"): s.text("agent_id") for s in signals if _kind(s) == "tool"}
    by_thread: dict[tuple[str, str | None], list[Signal]] = defaultdict(list)
    for signal in signals:
        call_id = signal.text("tool_use_id")
        agent_id = signal.text("agent_id") or (agents.get(call_id) if call_id else None)
        by_thread[signal.text("session.id") or "", agent_id].append(signal)
    threads = [_ClaudeTelemetry(*key, own).build() for key, own in by_thread.items()]
    by_id = {thread.session.id: thread for thread in threads}
    spans = [signal for signal in signals if signal.is_span]
    ids = {None, *(span.id for span in spans)}
    orphans = (s for s in spans if s.parent_id not in ids and _kind(s) in _INSIDE_A_CALL)
    lost = [(span.text("session.id") or "", False) for span in orphans]
    for session_id, is_first in (*_breaks(signals), *lost):
        if thread := by_id.get(session_id):
            thread.note_gap()
            thread.has_start &= not is_first
    return threads


def _breaks(signals: list[Signal]) -> Iterator[tuple[str, bool]]:
    """Each event that follows lost ones: its session, and whether it is that session's first.

    A process numbers its events from 0, and goes on counting when it changes to another session.
    """
    numbered = ((s.start or 0, s.count(_SEQUENCE), s.text("session.id") or "") for s in signals)
    last: dict[str, int] = {}
    for _, number, session_id in sorted((at, n, name) for at, n, name in numbered if n is not None):
        if number and last.get(session_id) != number - 1 and number - 1 not in last.values():
            yield session_id, session_id not in last
        last[session_id] = number


class _ClaudeTelemetry(ObservedThread):
    def __init__(self, session_id: str, agent_id: str | None, signals: list[Signal]) -> None:
        super().__init__(NAME, TOOLS, agent_id or session_id, signals[0])
        self.observed.parent_id = session_id if agent_id else None
        self.session.agent_version = text_field(signals[0].resource, "service.version")
        self.by_kind: dict[str, list[Signal]] = defaultdict(list)
        for signal in signals:
            self.by_kind["end" if _kind(signal) in _ENDS else _kind(signal)].append(signal)
        self.said = {s.text("request_id"): s for s in self.by_kind["assistant_response"]}

    def build(self) -> Observed:
        self._turns()
        self._requests()
        self._calls()
        if any(request.failure == "bad-request" for request in self.session.requests):
            self.session.blind_spots.append(_RESENT)
        observed = self.finish()
        observed.may_go_on = False  # Claude Code sends a request's records only once it is over.
        return observed

    def _turns(self) -> None:
        for signal in self.by_kind["interaction"]:
            prompt = self.add_turn(signal)
            # Nothing marks a local command such as /exit, except that it sets off no request.
            prompt.closed_at, prompt.command = signal.end, True
        closed = max([0, *map(_end_of, self.by_kind["interaction"])])
        for signal in self.by_kind["user_prompt"]:
            if (signal.start or 0) > closed + _CLOCK_SLACK_MS and not signal.text("command_name"):
                self.add_turn(signal)
                self.observed.is_whole = False  # A turn's span is sent when the turn ends.

    def _requests(self) -> None:
        ends = [event for event in self.by_kind["end"] if not self._is_side_call(event)]
        untraced = set(ends)
        for span in filter(_is_conversation, self.by_kind["llm_request"]):
            first = bisect_left(ends, span.start or 0, key=_end_of)
            own = ends[first : bisect_right(ends, _end_of(span) + _CLOCK_SLACK_MS, key=_end_of)]
            own = [event for event in own if event in untraced]
            untraced.difference_update(own)
            self._attempts(span, own)
        for event in ends:
            if event in untraced:  # Without the span, earlier attempts are hidden.
                self._end(self.add_attempt(event, event.began("duration_ms"), None), event, None)
                self.observed.is_whole = False

    def _is_side_call(self, event: Signal) -> bool:
        """Also records a side call, which is no request."""
        if _is_conversation(event):
            return False
        usage = _usage(event)
        if event.text("query_source") == "compact" and usage:
            self.add_summary(event, usage)
            summary, end = self.session.compactions[-1], _end_of(event)
            for span in self.by_kind["llm_request"]:  # Only the span includes its retries.
                if (
                    span.text("query_source_safe") == "compact"
                    and abs(_end_of(span) - end) <= _CLOCK_SLACK_MS
                ):
                    summary.place(span.start, end, "measured")
        elif usage:
            self.session.side_usages.append(usage)
        return True

    def _attempts(self, span: Signal, ends: list[Signal]) -> None:
        """A span covers a request and its retries, and has a mark at the start of each attempt."""
        starts = sorted(at for name, at in span.marks if name == _ATTEMPT) or [span.start or 0]
        for start, following in zip(starts, [*starts[1:], None], strict=True):
            request = self.add_attempt(span, start, span.text("model"))
            until = following or _end_of(span) + _CLOCK_SLACK_MS
            event = next((event for event in ends if start < _end_of(event) <= until), None)
            if following is None:
                self._end(request, event or span, span)
            elif event:
                self._end(request, event, None)
            else:  # A retried HTTP error has no record, so its backoff cannot be told from it.
                request.place(start, following, "upperBound")
            if following is not None and request.stop != "error":
                fail(request, None)

    def _end(self, request: Request, end: Signal, span: Signal | None) -> None:
        request.place(request.start, end.end, "measured")
        request.model = end.text("model") or request.model
        if usage := _usage(end):
            request.use(usage)
        # After an error inside a stream, one event covers two attempts and times the first.
        if abs((end.began("duration_ms") or 0) - (request.start or 0)) <= 2 * _CLOCK_SLACK_MS:
            request.first_token_ms = end.count("ttft_ms")
        if has_failed(end):
            fail_by(request, end)
        elif end.text("request_status") == "cancelled":
            request.stop = "aborted"
        elif end.text("request_status") == "failed":
            cut_off(request)
        elif span and (reason := span.text("stop_reason")):
            request.response_id = span.text("gen_ai.response.id")
            request.paused = reason == "pause_turn"
            request.stop = ANTHROPIC_STOPS.get(reason)
            request.has_text = self._has_text(request, end)
        else:
            request.stop = "stop"

    def _has_text(self, request: Request, end: Signal) -> bool | None:
        """Telemetry can show that a reply had no text, but not that its text was not blank."""
        version = version_numbers(self.session.agent_version)
        logs_replies = bool(self.said) or version >= _LOGS_REPLIES
        is_silent = logs_replies and not end.is_span and end.text("request_id") not in self.said
        return False if is_silent and request.stop == "stop" else None

    def _calls(self) -> None:
        waits = {s.text("tool_use_id"): s for s in self.by_kind["tool.blocked_on_user"]}
        runs = {s.text("tool_use_id"): s for s in self.by_kind["tool.execution"]}
        results = {s.text("tool_use_id") or str(id(s)): s for s in self.by_kind["tool_result"]}
        spans = {s.text("tool_use_id") or s.id: s for s in self.by_kind["tool"]}
        self.observed.is_whole &= not self.by_kind["llm_request"] or results.keys() <= runs.keys()
        for call_id, signal in (results | spans).items():
            run, wait = runs.get(call_id, signal), waits.get(call_id)
            start = run.start if run.is_span else run.began("duration_ms")
            call = self.add_run(
                run, call_id, signal.text("tool_name"), start, run.flag("success") is False
            )
            by_user = wait is not None and (wait.text("source") or "").startswith("user")
            if wait and by_user and wait.text("decision") == "reject":
                call.kind, call.is_error = "question", True
            if call.kind == "question":
                call.place(signal.start if signal.is_span else None, signal.end, "measured")
            elif wait and by_user and wait.start and wait.end:
                self.session.approvals.append((wait.start, wait.end))


def _end_of(signal: Signal) -> int:
    return signal.end or 0


def _is_conversation(signal: Signal) -> bool:
    return is_conversation(signal.text("query_source", "query_source_safe"))


def _usage(signal: Signal) -> Usage | None:
    if (uncached := signal.count("input_tokens")) is None:
        return None
    written = signal.count("cache_creation_tokens") or 0
    return Usage(
        uncached,
        signal.count("output_tokens"),
        signal.count("cache_read_tokens") or 0,
        written,
        written if signal.text("cache_ttl") == "1h" else 0,
        signal.text("model"),
        signal.number("cost_usd") or None,
    )


RULES = Telemetry(
    switches,
    _owns,
    lambda signal: _kind(signal) in _USED or _SEQUENCE in signal.attributes,
    _read,
    attributes=frozenset(
        """session.id agent_id request_id gen_ai.response.id tool_use_id model query_source
        query_source_safe duration_ms ttft_ms input_tokens output_tokens cache_read_tokens
        cache_creation_tokens cache_ttl cost_usd stop_reason request_status status_code success
        tool_name decision source command_name prompt_length response_length
        tool_result_size_bytes event.sequence""".split()
    ),
    text_attributes=frozenset(
        "prompt prompt_text user_prompt response tool_input tool_parameters full_command".split()
    ),
)
