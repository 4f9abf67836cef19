"""Gemini CLI's own telemetry, as 0.72 sends it. Events give attempts, and spans give calls."""

from collections import Counter, defaultdict
from pathlib import Path

from turnclock.analyzer.model.session import StopReason, ToolCall, Usage
from turnclock.analyzer.readers.agent import Launch, Observed, Switches, Telemetry
from turnclock.analyzer.readers.fields import inclusive_usage
from turnclock.analyzer.readers.gemini.log import TOOLS
from turnclock.analyzer.readers.observing import ObservedThread, fail_by, has_failed
from turnclock.analyzer.readers.switching import gemini_switches
from turnclock.analyzer.readers.thread import fail
from turnclock.analyzer.sources.otlp import Signal

NAME = "gemini-telemetry"
_EXIT = "plan.approval_mode_duration"  # It is sent as the process exits.
_EVENTS = (_EXIT, "user_prompt", "api_request", "api_response", "api_error", "tool_call")
_DROPPED = ("chat.content_retry", "chat.content_retry_failure")
_SPANS = ("llm_call", "tool_call", "schedule_tool_calls", "agent_call")
_STOPS: dict[str, StopReason] = {
    "stop": "stop",
    "length": "length",
    "content_filter": "error",
    "error": "error",
}
# Nothing labels a wait for approval; it is only a gap before the call. Without a prompt that gap
# stayed under 0.3 s in the recordings, and nobody reads and answers a prompt within a second.
_SHORTEST_APPROVAL_MS = 1000


def _owns(signal: Signal) -> bool:
    return (
        signal.name.startswith("gemini_cli.") or signal.resource.get("service.name") == "gemini-cli"
    )


def _is_used(signal: Signal) -> bool:
    return signal.name in _SPANS if signal.is_span else _kind(signal) in (*_EVENTS, *_DROPPED)


def _kind(signal: Signal) -> str:
    return signal.name.removeprefix("gemini_cli.")


def _read(signals: list[Signal]) -> list[Observed]:
    threads: dict[str, _GeminiTelemetry] = {}
    latest: dict[str, _GeminiTelemetry] = {}
    spans = {signal.id: signal for signal in signals if signal.is_span}
    # A subagent's requests carry its id, and its calls hang below the same `agent_call` span.
    below = {s.parent_id: _prompt_owner(s) for s in spans.values() if s.name == "llm_call"}
    subagents = {s.id: below.get(s.id) for s in spans.values() if s.name == "agent_call"}
    for signal in signals:
        root = signal.text("session.id", "gen_ai.conversation.id") or str(
            signal.resource.get("session.id")
        )
        batch = spans.get(signal.parent_id or "")
        name = subagents.get(batch.parent_id or "") if batch else None
        if signal.text("role") == "subagent" or _prompt_owner(signal) in threads:
            name = _prompt_owner(signal)
        if _kind(signal) in _DROPPED and root in latest:  # It names no prompt.
            name = latest[root].session.id
        if (name := name or root) not in threads:
            threads[name] = _GeminiTelemetry(name, signal)
            threads[name].observed.parent_id = None if name == root else root
        threads[name].feed(signal, batch)
        if _kind(signal) == "api_response":
            latest[root] = threads[name]
    observed = [thread.close() for thread in threads.values()]
    # Spans and events travel apart, so an attempt's span can prove that its events were lost.
    unended = Counter(_prompt_owner(span) for span in spans.values() if span.name == "llm_call")
    unended.subtract(_prompt_owner(s) for s in signals if _kind(s) in ("api_response", "api_error"))
    for thread in observed:
        thread.is_whole &= unended[thread.session.id] <= 0
    return observed


def _prompt_owner(signal: Signal) -> str | None:
    """A prompt's id begins with the id of its thread."""
    return (signal.text("prompt_id", "gen_ai.prompt.name") or "").partition("#")[0] or None


class _GeminiTelemetry(ObservedThread):
    def __init__(self, name: str, first: Signal) -> None:
        super().__init__(NAME, TOOLS, name, first)
        self.unanswered = 0
        self.is_retrying = self.has_exited = self.has_broken_off = False
        self.batches: dict[Signal, list[ToolCall]] = defaultdict(list)
        self.results: list[Signal] = []

    def feed(self, signal: Signal, parent: Signal | None) -> None:
        kind, role = _kind(signal), signal.text("role") or "main"
        if signal.is_span:
            if kind == "tool_call":
                self._call(signal, parent)
        elif kind == "user_prompt":
            self.add_turn(signal)
        elif kind == "tool_call":
            self.results.append(signal)
        elif kind in _DROPPED and self.last:
            # It also follows a broken stream, which stays a failure.
            if not self.has_broken_off:
                self.last.stop, self.last.has_text, self.last.failure = "stop", False, None
            self.is_retrying = kind == "chat.content_retry"
        elif kind == _EXIT:
            self.has_exited = True
        elif role not in ("main", "subagent"):
            self._side_call(signal, role)
        elif kind == "api_request":
            self.unanswered += 1
        elif kind in ("api_response", "api_error"):
            self._attempt(signal)

    def close(self) -> Observed:
        if not self.session.calls:  # Some collectors store no spans.
            for event in self.results:
                began, failed = event.began("duration_ms"), event.flag("success") is False
                call = self.add_run(event, None, event.text("function_name"), began, failed)
                call.precision = "upperBound"  # It includes the batch and any wait for approval.
                call.may_wait = True
        observed = self.finish()
        last = self.last
        is_done = last is not None and any(call.name == "complete_task" for call in last.calls)
        if is_done and last and last.prompt:
            last.prompt.ending = "completed"
        observed.is_whole = not self.unanswered and last is not None and (is_done or not last.calls)
        observed.is_whole &= not self.is_retrying and len(self.results) <= len(self.session.calls)
        # A reply does not say whether it made calls, so even a good one may not be the last.
        observed.may_go_on = not (self.has_exited or is_done)
        return observed

    def _attempt(self, signal: Signal) -> None:
        self.unanswered -= 1
        self.is_retrying = self.has_exited = False
        request = self.add_attempt(signal, None, signal.text("model"))
        request.place(signal.began("duration_ms"), signal.end, "measured")
        self.has_broken_off = _kind(signal) == "api_error"
        if self.has_broken_off:
            fail_by(request, signal)
            return
        reasons = signal.attributes.get("finish_reasons")  # There is one for each chunk.
        reason = str(reasons[-1]).lower() if isinstance(reasons, list) and reasons else "stop"
        request.stop = _STOPS.get(reason, "stop")
        if request.stop == "error":
            fail(request, reason, failure="other")
        if usage := _usage(signal):
            request.use(usage)

    def _side_call(self, signal: Signal, role: str) -> None:
        if usage := _usage(signal):
            if role == "utility_compressor":
                self.add_summary(signal, usage)
            else:
                self.session.side_usages.append(usage)

    def _call(self, span: Signal, batch: Signal | None) -> None:
        call_id, name = span.text("gen_ai.tool.call_id"), span.text("gen_ai.tool.name")
        call = self.add_run(span, call_id, name, span.start, has_failed(span))
        if batch is None or batch.start is None or span.start is None:
            return
        # A call may also have waited for an earlier call of its batch.
        ready = max([batch.start, *(other.end or 0 for other in self.batches[batch])])
        self.batches[batch].append(call)
        if call.kind == "question":
            call.place(min(ready, span.start), span.end, "inferred")
        elif span.start - ready >= _SHORTEST_APPROVAL_MS:
            self.session.approvals.append((ready, span.start))


def _usage(signal: Signal) -> Usage | None:
    if not (context := signal.count("input_token_count")):
        return None
    cached = signal.count("cached_content_token_count") or 0
    output = sum(signal.count(f"{kind}_token_count") or 0 for kind in ("output", "thoughts"))
    return inclusive_usage(context, output, cached, model=signal.text("model"))


def _switches(url: str, launch: Launch) -> Switches:
    roots = (Path(launch.environment.get("GEMINI_CLI_HOME") or launch.home), launch.folder)
    return gemini_switches("GEMINI", url, launch, (root / ".gemini" for root in roots))


RULES = Telemetry(
    _switches,
    _owns,
    _is_used,
    _read,
    attributes=frozenset(
        """session.id gen_ai.conversation.id prompt_id gen_ai.prompt.name role model duration_ms
        status_code finish_reasons input_token_count output_token_count thoughts_token_count
        cached_content_token_count gen_ai.tool.name gen_ai.tool.call_id function_name success
        content_length prompt_length""".split()
    ),
    text_attributes=frozenset(
        """prompt request_text response_text function_args gen_ai.input.messages
        gen_ai.output.messages""".split()
    ),
    opening="gemini_cli.config",
)
