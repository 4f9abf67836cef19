"""The telemetry of agents that send ordinary traces, which are read like any other."""

from collections.abc import Callable
from typing import Any

from turnclock.analyzer.model.session import Session
from turnclock.analyzer.readers.agent import Launch, Observed, Switches, Telemetry
from turnclock.analyzer.readers.otel import dialects
from turnclock.analyzer.readers.otel.grouping import traced_sessions
from turnclock.analyzer.sources.otlp import Signal

PARENT = "turnclock.parent"
"""The id of a subagent's parent, where its spans do not lie below those of the parent."""
_TEXTS = (
    *("gen_ai.input.messages", "gen_ai.output.messages", "ai.prompt.messages", "ai.response.text"),
    *("gen_ai.tool.call.arguments", "gen_ai.tool.call.result"),
    *("ai.toolCall.args", "ai.toolCall.result"),
)


def trace_rules(
    format_name: str,
    service: str,
    switches: Callable[[str, Launch], Switches],
    facts: Callable[[Signal], dict[str, Any]],
    is_used: Callable[[Signal], bool] = lambda span: True,
) -> Telemetry:
    """`facts` adds to the dialect's own, and `is_used` chooses among the spans that have a role."""

    def read(spans: list[Signal]) -> list[Observed]:
        parents = {
            s.text("gen_ai.conversation.id"): s.text(PARENT) for s in spans if s.text(PARENT)
        }
        sessions = traced_sessions(spans, whole_text=False)
        return [seen for s in sessions for seen in _observed(s, format_name, parents.get(s.id))]

    return Telemetry(
        switches,
        lambda signal: signal.resource.get("service.name") == service,
        lambda signal: signal.is_span and dialects.role_of(signal) != "other" and is_used(signal),
        read,
        attributes=dialects.ATTRIBUTES,
        text_attributes=frozenset(_TEXTS),
        facts=lambda span: dialects.facts(span) | facts(span),
        has_events=False,
    )


def _observed(thread: Session, format_name: str, parent_id: str | None) -> list[Observed]:
    below, thread.subagents = thread.subagents, []
    thread.format, thread.has_telemetry = format_name, True
    for call in thread.calls:  # A call's span holds any wait for permission.
        call.place(call.start, call.end, "upperBound")
        call.may_wait = call.firm = True
    # A turn's span is sent last. Without it, only a final reply shows that nothing more came.
    last = next(reversed(thread.requests), None)
    is_closed = last is not None and last.prompt is not None and last.prompt.closed_at is not None
    seen = Observed(thread, parent_id, is_whole=is_closed or (last is not None and last.is_final))
    return [seen, *(own for sub in below for own in _observed(sub, format_name, thread.id))]
