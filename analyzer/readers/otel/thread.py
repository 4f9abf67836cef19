"""One thread's spans as requests and calls.

`turnclock.*` attributes, written by `turnclock export`, carry what the conventions do not name.
"""

from collections.abc import Container
from functools import cached_property
from itertools import pairwise
from typing import TypeVar, get_args

import msgspec

from turnclock.analyzer.model.session import (
    BlindSpot,
    CallKind,
    Damage,
    Ending,
    Hook,
    Interval,
    Origin,
    Precision,
    Request,
    Session,
    Span,
    StopReason,
    Usage,
)
from turnclock.analyzer.readers.agent import Tools
from turnclock.analyzer.readers.observing import FAILURE, INTERRUPTED, fail_by, has_failed
from turnclock.analyzer.readers.otel.dialects import (
    ASIDE,
    CALLS_MADE,
    FINISH,
    HAS_TEXT,
    ONE_ATTEMPT,
    OUTPUT_CHARS,
    ROLE,
    result_of,
)
from turnclock.analyzer.readers.providers import ANTHROPIC_STOPS
from turnclock.analyzer.readers.thread import Thread, fail, hidden_retries, missing_start, tier_of
from turnclock.analyzer.sources.otlp import Signal
from turnclock.analyzer.sources.untyped import loose_json

NAME = "otel"
TOOLS = Tools(
    polling=("wait", "process"),
    shells=("bash", "Bash", "shell", "exec_command", "run_shell_command"),
)
_Choice = TypeVar("_Choice")
_BLOCKED = """error failed content_filter content_filtered guardrail_intervened safety recitation
    language spii blocklist prohibited_content malformed_function_call unexpected_tool_call
    too_many_tool_calls no_image image_safety image_recitation image_prohibited_content image_other
    malformed_model_output malformed_tool_use""".split()
"""The finish reasons with which OpenAI, Google and Bedrock refuse a reply, or throw it away."""
_STOPS: dict[str | None, StopReason] = {
    **ANTHROPIC_STOPS,
    **dict.fromkeys(("stop", "completed"), "stop"),
    **dict.fromkeys(("tool_call", "tool_calls", "function_call"), "toolUse"),
    **dict.fromkeys(_BLOCKED, "error"),
    "length": "length",
    "aborted": "aborted",
}
_RANKS: dict[str | None, int] = {"agent": 1, "chain": 1, "extra": 2, "request": 3, "call": 4}
_RETRIES = hidden_retries(
    "one span can hold attempts that the client library retried; trace its HTTP client too"
)
_NO_TOOLS = BlindSpot(
    "hidden-calls",
    ("toolCalls", "toolErrors", "toolWallMs", "outputChars"),
    "replies asked for tools, but there are no execute_tool spans",
)


class Node:
    """A span in its trace."""

    def __init__(self, span: Signal) -> None:
        self.span, self.role = span, span.text(ROLE)
        self.is_session = span.text("turnclock.span") == "session"
        # turnclock's export numbers its spans, because some of them have no true time.
        self.position = span.count("turnclock.order") or 0, span.start or 0
        self.children: list[Node] = []
        self.attempts: list[Node] = []

    def tree(self, stop_at: Container[str | None] = ()) -> list["Node"]:
        """This span and those below it, without what lies below a span of the given roles."""
        nodes = [self]
        for node in nodes:
            nodes += node.children if node is self or node.role not in stop_at else ()
        return nodes

    @cached_property
    def is_wrapper(self) -> bool:
        """It does no work of its own, and the agents within it take turns."""
        below = self.tree(stop_at=("agent",))[1:]
        agents = sorted((n.span.start or 0, n.span.end or 0) for n in below if n.role == "agent")
        overlap = any(first[1] > second[0] for first, second in pairwise(agents))
        return not overlap and not any(node.role in ("request", "call") for node in below)


class SpanThread(Thread):
    def __init__(self, whole_text: bool, name: str) -> None:
        super().__init__(NAME, TOOLS, whole_text)
        self.session.content_is_optional = True
        self.session.id = name
        self.exported = self.hides_retries = False

    def build(self, nodes: list[Node], launchers: set[Node]) -> Session:
        for node in sorted(nodes, key=lambda node: (node.position, _RANKS.get(node.role, 0))):
            if node.role in ("agent", "chain"):
                self._turn(node.span)
            elif node.role == "request" and node.span.flag(ASIDE):
                self.session.side_usages += filter(None, [_usage(node.span)])
            elif node.role == "request":
                request = self._request(node.span, [attempt.span for attempt in node.attempts])
                # The Vercel AI SDK keeps a request's span open while its calls run.
                starts = (own.span.start or 0 for own in node.children if own.role == "call")
                if 0 < (last_start := max(starts, default=0)) < (request.end or 0):
                    request.place(request.start, last_start, "inferred")
            elif node.role == "call":
                self._call(node.span, node in launchers)
            elif node.role == "extra":
                self._extra(node.span)
        if not self.exported and any("turnclock.order" in node.span.attributes for node in nodes):
            self.session.damage.append(missing_start("the export's session span is not there"))
        if not self.exported:
            self._settle_endings()
            self._add_blind_spots()
        return self.session

    def _settle_endings(self) -> None:
        """A turn whose span ended without an error is complete, even with no finish reason."""
        for prompt, last in {request.prompt: request for request in self.session.requests}.items():
            if prompt and prompt.closed_at is not None and last.stop in (None, "toolUse"):
                prompt.ending = prompt.ending or "completed"

    def _add_blind_spots(self) -> None:
        session = self.session
        session.blind_spots += [_RETRIES] if self.hides_retries else []
        for request in session.requests:
            if request.stop == "toolUse" and not request.calls:
                request.has_text = request.has_text or None  # Its call may just be untraced.
        if not session.calls and any(request.stop == "toolUse" for request in session.requests):
            session.blind_spots.append(_NO_TOOLS)

    def _turn(self, span: Signal) -> None:
        start, end = _times(span)
        prompt = self.add_prompt(span.line, start)
        prompt.closed_at = end
        prompt.ending = _one_of(span, "turnclock.ending", get_args(Ending))
        prompt.ending = prompt.ending or _ending(span)

    def _request(self, span: Signal, attempts: list[Signal]) -> Request:
        self.hides_retries |= not (attempts or span.flag(ONE_ATTEMPT))
        attempts.sort(key=lambda attempt: attempt.start or 0)
        for attempt in attempts[:-1]:
            failed = self.add_request(attempt.line)
            failed.place(attempt.start, attempt.end, "measured")
            failed.key, failed.model = attempt.id, _model(span)
            fail_by(failed, attempt)
        request = self.add_request(span.line)
        resent = span.count("http.request.resend_count") and not attempts
        _place(request, span, "upperBound" if resent else "measured")
        retried_ms = (attempts[-1].start or 0) - (span.start or 0) if len(attempts) > 1 else 0
        if retried_ms:
            request.place(attempts[-1].start, span.end, "measured")
        request.key, request.model = span.id, _model(span)
        request.response_id = span.text("gen_ai.response.id")
        if usage := _usage(span):
            usage.cost = span.number("turnclock.cost")
            request.use(usage)
        if (first := span.number("gen_ai.response.time_to_first_chunk")) is not None:
            since_span = round(first * 1000)
            request.first_token_ms = (
                since_span - retried_ms if since_span > retried_ms else since_span
            )
        self._outcome(request, span)
        return request

    def _outcome(self, request: Request, span: Signal) -> None:
        reasons, calls = span.attributes.get(FINISH), span.count(CALLS_MADE)
        reason = str(reasons[0]).lower() if isinstance(reasons, list) and reasons else ""
        reason = reason.removeprefix("finishreason.").replace("-", "_")
        request.stop, request.paused = _STOPS.get(reason), reason == "pause_turn"
        if calls is not None and request.stop in (None, "stop"):
            request.stop = "toolUse" if calls else "stop"
        if has_failed(span):
            fail_by(request, span)
        elif request.stop == "error":
            fail(request, reason, failure="other")
        # Without content, only a reply of no tokens is known to be empty.
        request.has_text = span.flag(HAS_TEXT)
        if request.has_text is None and request.usage and request.usage.output == 0:
            request.has_text = False

    def _call(self, span: Signal, launches: bool) -> None:
        call_id, name = span.text("gen_ai.tool.call.id") or span.id, span.text("gen_ai.tool.name")
        args = (
            span.text("gen_ai.tool.call.arguments", "input.value", "ai.toolCall.args") or ""
        ).encode()
        request = None if span.attributes.get("turnclock.no_request") else self.last
        call = self.add_call(request, span.line, call_id, name, args)
        if command := span.text("turnclock.command"):
            call.is_shell, call.command = True, command
        if others := span.text("turnclock.also_ran"):
            call.also_ran = tuple(others.split(","))
        _place(call, span, "measured")
        call.may_wait = bool(span.attributes.get("turnclock.has_pauses"))
        if (most := span.count("turnclock.at_most_ms")) and call.precision == "upperBound":
            call.may_wait = True
        elif most is not None:
            call.bounds = span.count("turnclock.at_least_ms") or 0, most
        call.kind = _one_of(span, "turnclock.kind", get_args(CallKind)) or call.kind
        if launches:
            call.kind = "subagent"
        if (result := result_of(span)) is not None:
            self.add_result(call, result, has_failed(span))
        elif not span.attributes.get("turnclock.unfinished"):
            call.finished, call.is_error = True, has_failed(span)
            call.output_chars = span.count(OUTPUT_CHARS)

    def _extra(self, span: Signal) -> None:
        kind, session = span.text("turnclock.span"), self.session
        start, end = _times(span)
        is_estimate = span.text("turnclock.precision") == "inferred"
        waits: dict[str | None, list[Interval]] = {
            "user": session.likely_approvals if is_estimate else session.approvals,
            "retry": session.backoffs,
            "background": session.background,
        }
        if kind == "compaction":
            _place(self.add_compaction(span.line), span, "measured")
        elif kind == "hook":
            session.hooks.append(Hook(span.line, event=span.text("turnclock.event") or "unknown"))
            _place(session.hooks[-1], span, "measured")
        elif kind in waits and start is not None and end is not None:
            waits[kind].append((start, end))
        elif kind == "session":
            self.exported, session.has_telemetry = True, bool(span.flag("turnclock.telemetry"))
            session.first_at, session.last_at = start, end
            session.origin = _one_of(span, "turnclock.origin", get_args(Origin))
            session.lists_every_request = not span.attributes.get("turnclock.some_requests")
            session.blind_spots += _listed(span.text("turnclock.blind_spots"), BlindSpot)
            session.family_cost = span.number("turnclock.cost_with_subagents")
            session.cost_is_estimate = bool(span.attributes.get("turnclock.cost_estimated"))
            session.damage += _listed(span.text("turnclock.warnings"), Damage)
            if usage := _usage(span, "turnclock.usage"):
                session.usage_sums = [usage]


def _ending(span: Signal) -> Ending | None:
    if not has_failed(span):
        return None
    return "aborted" if span.text(FAILURE) == INTERRUPTED else "error"


def _one_of(span: Signal, key: str, choices: tuple[_Choice, ...]) -> _Choice | None:
    return next((choice for choice in choices if choice == span.text(key)), None)


def _times(span: Signal) -> tuple[int | None, int | None]:
    """OTLP requires both times, so an export says which of them it had to make up."""
    unknown = span.text("turnclock.unknown_times") or ""
    return None if "start" in unknown else span.start, None if "end" in unknown else span.end


def _place(target: Span, span: Signal, default: Precision) -> None:
    target.place(
        *_times(span), _one_of(span, "turnclock.precision", get_args(Precision)) or default
    )


def _model(span: Signal) -> str | None:
    return span.text("gen_ai.response.model", "gen_ai.request.model")


def _usage(span: Signal, prefix: str = "gen_ai.usage") -> Usage | None:
    total = span.count(f"{prefix}.input_tokens")
    if total is None:
        return None
    read = span.count(f"{prefix}.cache_read.input_tokens") or 0
    written = span.count(f"{prefix}.cache_write.input_tokens") or 0
    output = span.count(f"{prefix}.output_tokens")
    # The conventions count cached tokens inside the input. Some instrumentations do not.
    uncached = total - read - written if total >= read + written else total
    for_an_hour = span.count("anthropic.usage.cache_creation.ephemeral_1h_input_tokens") or 0
    usage = Usage(uncached, output, read, written, min(for_an_hour, written), _model(span))
    usage.reasoning = span.count(f"{prefix}.reasoning.output_tokens")
    usage.tier = tier_of(span.text("openai.response.service_tier"))
    return usage


def _listed(text: str | None, shape: type[_Choice]) -> list[_Choice]:
    listed = loose_json(text or "[]")
    try:
        return [msgspec.convert(item, shape) for item in msgspec.convert(listed, list)]
    except msgspec.ValidationError:
        return []
