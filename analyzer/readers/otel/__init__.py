"""OpenTelemetry GenAI spans in OTLP JSON, as the collector's file exporter writes them."""

from pathlib import Path
from typing import Any

from turnclock.analyzer.readers.agent import Agent, Head, JsonLines
from turnclock.analyzer.readers.otel.grouping import SpanReader
from turnclock.analyzer.readers.otel.thread import NAME, TOOLS


def _sniff(record: dict[str, Any], path: Path) -> Head | None:
    if "resourceSpans" not in record:
        return None
    try:
        return Head(
            is_export=record["resourceSpans"][0]["scopeSpans"][0]["scope"]["name"] == "turnclock"
        )
    except (LookupError, TypeError):
        return Head()


AGENT = Agent(
    NAME, (JsonLines(name=NAME, sniff=_sniff, reader=SpanReader),), TOOLS, aliases=("otlp",)
)
