"""OpenTelemetry GenAI spans in OTLP JSON, as the collector's file exporter writes them."""

from pathlib import Path
from typing import Any

from turnclock.analyzer.readers.base import Format, Head
from turnclock.analyzer.readers.otel.grouping import SpanReader
from turnclock.analyzer.readers.otel.thread import NAME


def _sniff(record: dict[str, Any], path: Path) -> Head | None:
    if "resourceSpans" not in record:
        return None
    try:
        return Head(
            is_export=record["resourceSpans"][0]["scopeSpans"][0]["scope"]["name"] == "turnclock"
        )
    except (LookupError, TypeError):
        return Head()


OTEL = Format(NAME, _sniff, SpanReader)
