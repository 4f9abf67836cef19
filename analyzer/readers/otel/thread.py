"""One thread's spans as requests and calls.

`turnclock.*` attributes, written by `turnclock export`, carry what the conventions do not name.
"""

from typing import TypeVar, get_args

import msgspec

from turnclock.analyzer.model.session import (
    BlindSpot,
    CallKind,
    Damage,
    Ending,
    Failure,
    Origin,
    Precision,
    Request,
    Session,
    Span,
    StopReason,
    Usage,
)
from turnclock.analyzer.readers.agent import Keep, Tools
from turnclock.analyzer.readers.otel.records import GenAiSpan
from turnclock.analyzer.readers.providers import ANTHROPIC_STOPS
from turnclock.analyzer.readers.thread import Thread, fail, hidden_retries
from turnclock.analyzer.sources.untyped import loose_json, text_field

NAME = "otel"
TOOLS = Tools(polling=("wait", "process"))
_Choice = TypeVar("_Choice")
_STOPS: dict[str | None, StopReason] = {
    **ANTHROPIC_STOPS,
    **dict.fromkeys(("stop", "completed"), "stop"),
    **dict.fromkeys(("tool_call", "tool_calls", "function_call"), "toolUse"),
    **dict.fromkeys(("error", "content_filter"), "error"),
    "length": "length",
    "aborted": "aborted",
}
_INTERRUPTS = ("CancelledError", "KeyboardInterrupt")
_RETRIES = hidden_retries("one span can hold attempts that the client library retried")
_NO_TOOLS = BlindSpot(
    "hidden-calls",
    ("toolCalls", "toolErrors", "toolWallMs", "outputChars"),
    "replies asked for tools, but there are no execute_tool spans",
)


class SpanThread(Thread):
    def __init__(self, keep: Keep, name: str) -> None:
        super().__init__(NAME, TOOLS, keep)
        self.session.id = name
        self.exported = False

    def build(self, spans: list[GenAiSpan], launchers: set[GenAiSpan]) -> Session:
        rank = {"other": 0, "agent": 1, "extra": 2, "request": 3, "call": 4}
        spans.sort(key=lambda s: (s.position, rank[s.role]))
        for span in spans:
            if span.role == "agent":
                self._turn(span)
            elif span.role == "request":
                self._request(span)
            elif span.role == "call":
                self._call(span, span in launchers)
            elif span.role == "extra":
                self._extra(span)
        if not self.exported:
            self._add_blind_spots()
        return self.session

    def _add_blind_spots(self) -> None:
        session = self.session
        session.blind_spots.append(_RETRIES)
        for request in session.requests:
            if request.stop == "toolUse" and not request.calls:
                request.has_text = request.has_text or None  # Its call may just be untraced.
        if not session.calls and any(request.stop == "toolUse" for request in session.requests):
            session.blind_spots.append(_NO_TOOLS)

    def _turn(self, span: GenAiSpan) -> None:
        start, end = _times(span)
        prompt = self.add_prompt(span.line, start)
        prompt.closed_at = end
        prompt.ending = _one_of(span, "turnclock.ending", get_args(Ending))
        prompt.ending = prompt.ending or ("error" if span.error else None)

    def _request(self, span: GenAiSpan) -> None:
        request = self.add_request(span.line)
        resent = span.count("http.request.resend_count")
        _place(request, span, "upperBound" if resent else "measured")
        request.key, request.model = span.id, _model(span)
        reasons = span.attributes.get("gen_ai.response.finish_reasons")
        reason = span.text("anthropic.message.stop_reason", "gen_ai.response.finish_reasons")
        reason = reason or (str(reasons[0]) if isinstance(reasons, list) and reasons else "")
        request.stop, request.paused = _STOPS.get(reason.lower()), reason == "pause_turn"
        request.response_id = span.text("gen_ai.response.id")
        if span.error and any(name in span.error for name in _INTERRUPTS):
            request.stop = "aborted"
        elif span.error or request.stop == "error":
            stated = _one_of(span, "turnclock.failure", get_args(Failure))
            fail(request, span.error, span.count("http.response.status_code"), stated)
        if usage := _usage(span):
            request.use(usage)
        if (first := span.number("gen_ai.response.time_to_first_chunk")) is not None:
            request.first_token_ms = round(first * 1000)
        self._read_output(request, span)

    def _read_output(self, request: Request, span: GenAiSpan) -> None:
        """Content is opt-in. Without it, only a reply of no tokens is known to be empty."""
        messages = loose_json(span.text("gen_ai.output.messages") or "null")
        if isinstance(stated := span.attributes.get("turnclock.has_text"), bool):
            request.has_text = stated
        elif isinstance(messages, list):
            for message in messages:
                parts = message.get("parts") if isinstance(message, dict) else None
                for part in parts if isinstance(parts, list) else ():
                    if text_field(part, "type") == "text":
                        self.add_text(request, text_field(part, "content"))
        elif not (request.usage and request.usage.output == 0):
            request.has_text = None

    def _call(self, span: GenAiSpan, launches: bool) -> None:
        call_id, name = span.text("gen_ai.tool.call.id") or span.id, span.text("gen_ai.tool.name")
        args = (span.text("gen_ai.tool.call.arguments") or "").encode()
        request = None if span.attributes.get("turnclock.no_request") else self.last
        call = self.add_call(request, span.line, call_id, name, args)
        _place(call, span, "measured")
        call.kind = _one_of(span, "turnclock.kind", get_args(CallKind)) or call.kind
        if launches:
            call.kind = "subagent"
        if (result := span.text("gen_ai.tool.call.result")) is not None:
            self.add_result(call, result, span.error is not None)
        elif not span.attributes.get("turnclock.unfinished"):
            call.finished, call.is_error = True, span.error is not None
            call.output_chars = span.count("turnclock.output_chars")

    def _extra(self, span: GenAiSpan) -> None:
        kind, session = span.text("turnclock.span"), self.session
        start, end = _times(span)
        if kind == "compaction":
            _place(self.add_compaction(span.line), span, "measured")
        elif kind in ("user", "retry") and start is not None and end is not None:
            (session.approvals if kind == "user" else session.backoffs).append((start, end))
        elif kind == "session":
            self.exported = True
            session.first_at, session.last_at = start, end
            session.origin = _one_of(span, "turnclock.origin", get_args(Origin))
            session.lists_every_request = not span.attributes.get("turnclock.some_requests")
            session.blind_spots += _listed(span.text("turnclock.blind_spots"), BlindSpot)
            session.family_cost = span.number("turnclock.cost_with_subagents")
            session.cost_is_estimate = bool(span.attributes.get("turnclock.cost_estimated"))
            session.damage += _listed(span.text("turnclock.warnings"), Damage)
            if usage := _usage(span, "turnclock.usage"):
                session.usage_sums = [usage]


def _one_of(span: GenAiSpan, key: str, choices: tuple[_Choice, ...]) -> _Choice | None:
    return next((choice for choice in choices if choice == span.text(key)), None)


def _times(span: GenAiSpan) -> tuple[int | None, int | None]:
    """OTLP requires both times, so an export says which of them it had to make up."""
    unknown = span.text("turnclock.unknown_times") or ""
    return None if "start" in unknown else span.start, None if "end" in unknown else span.end


def _place(target: Span, span: GenAiSpan, default: Precision) -> None:
    target.place(
        *_times(span), _one_of(span, "turnclock.precision", get_args(Precision)) or default
    )


def _model(span: GenAiSpan) -> str | None:
    return span.text("gen_ai.response.model", "gen_ai.request.model")


def _usage(span: GenAiSpan, prefix: str = "gen_ai.usage") -> Usage | None:
    total = span.count(f"{prefix}.input_tokens", f"{prefix}.prompt_tokens")
    if total is None:
        return None
    read = span.count(f"{prefix}.cache_read.input_tokens") or 0
    written = span.count(*(f"{prefix}.cache_{n}.input_tokens" for n in ("write", "creation"))) or 0
    output = span.count(f"{prefix}.output_tokens", f"{prefix}.completion_tokens")
    # The conventions count cached tokens inside the input. Some instrumentations do not.
    uncached = total - read - written if total >= read + written else total
    for_an_hour = span.count("anthropic.usage.cache_creation.ephemeral_1h_input_tokens") or 0
    return Usage(uncached, output, read, written, min(for_an_hour, written), _model(span))


def _listed(text: str | None, shape: type[_Choice]) -> list[_Choice]:
    listed = loose_json(text or "[]")
    try:
        return [msgspec.convert(item, shape) for item in msgspec.convert(listed, list)]
    except msgspec.ValidationError:
        return []
