"""Copilot CLI's own telemetry, as 1.0.102 sends it or writes it to a file."""

from typing import Any

import msgspec

from turnclock.analyzer.readers.agent import Launch, Switches
from turnclock.analyzer.readers.fields import Fields, Tokens
from turnclock.analyzer.readers.otel import SignalReader
from turnclock.analyzer.readers.otel.agent_traces import trace_rules
from turnclock.analyzer.readers.otel.dialects import ONE_ATTEMPT
from turnclock.analyzer.readers.switching import diverted, standard_switches
from turnclock.analyzer.sources.otlp import Signal

NAME = "copilot-telemetry"
_FILE = "COPILOT_OTEL_FILE_EXPORTER_PATH"
_Time = tuple[Tokens, Tokens]
"""Seconds and nanoseconds."""


def _switches(url: str, launch: Launch) -> Switches:
    ours = standard_switches(url, launch)
    ours.variables |= {_FILE: None, "COPILOT_OTEL_EXPORTER_TYPE": None, "OTEL_SERVICE_NAME": None}
    if launch.environment.get(_FILE):
        ours.clash(diverted(_FILE))
    return ours


RULES = trace_rules(NAME, "github-copilot", _switches, lambda span: {ONE_ATTEMPT: True})


class _Status(Fields):
    code: int = 0
    message: str = ""


class _Resource(Fields):
    attributes: dict[str, Any] = msgspec.field(default_factory=dict)


class _Line(_Resource):
    type: str = ""
    name: str = ""
    traceId: str = ""
    spanId: str = ""
    parentSpanId: str | None = None
    startTime: _Time = (0, 0)
    endTime: _Time = (0, 0)
    status: _Status = msgspec.field(default_factory=_Status)
    resource: _Resource = msgspec.field(default_factory=_Resource)


class SpanFileReader(SignalReader):
    """The file has one span or metric on each line, in a form of its own."""

    decode: Any = msgspec.json.Decoder(_Line).decode

    def knows(self, record: dict[str, Any]) -> bool:
        return record.get("type") == "span"

    def feed(self, record: Any, line: int) -> None:
        if record.type == "span":
            start, end = (
                seconds * 1000 + round(nanos / 1e6) or None
                for seconds, nanos in (record.startTime, record.endTime)
            )
            sender = record.resource.attributes
            span = Signal(record.name, start, end, record.attributes, sender, line, is_span=True)
            span.trace, span.id, span.parent_id = record.traceId, record.spanId, record.parentSpanId
            span.error = record.status.message if record.status.code == 2 else None
            self.add([span])
