"""OpenTelemetry in OTLP JSON, as `turnclock record` and the collector's file exporter write it."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from turnclock.analyzer.readers.agent import Agent, Head, JsonLines
from turnclock.analyzer.readers.otel.signals import (
    SignalReader,
    names_in,
    observe,
    session_ids_in,
    storable,
)
from turnclock.analyzer.readers.otel.thread import NAME, TOOLS

__all__ = [
    "AGENT",
    "TELEMETRY_FILE",
    "SignalReader",
    "names_in",
    "observe",
    "session_ids_in",
    "storable",
]

TELEMETRY_FILE = "telemetry.jsonl"


def _sniff(record: dict[str, Any], path: Path) -> Head | None:
    if "resourceSpans" not in record and "resourceLogs" not in record:
        return None
    with suppress(LookupError, TypeError):
        if record["resourceSpans"][0]["scopeSpans"][0]["scope"]["name"] == "turnclock":
            return Head(is_export=True)
    return Head(is_telemetry=True)


AGENT: Agent = Agent(
    NAME,
    (JsonLines(name=NAME, sniff=_sniff, reader=SignalReader),),
    TOOLS,
    telltale=r'"resource_?[sS]pans"|"(gen_ai|openinference)\.[\w.]+"',
    aliases=("otlp",),
)
