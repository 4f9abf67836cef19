"""Gemini CLI: its saved logs and its stdout stream."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from turnclock.analyzer.readers.base import Format, Head, text_field
from turnclock.analyzer.readers.gemini import log, stream
from turnclock.analyzer.readers.joined import Joined


def _sniff_log(record: dict[str, Any], path: Path) -> Head | None:
    if "startTime" in record and ("projectHash" in record or "messages" in record):
        # A subagent's file lies in a folder named after its parent.
        parent = path.absolute().parent.name if record.get("kind") == "subagent" else None
        return Head(text_field(record, "sessionId"), parent) if "sessionId" in record else None
    return Head() if record.get("type") == "gemini" and "timestamp" in record else None


def _sniff_stream(record: dict[str, Any], path: Path) -> Head | None:
    opening = record.get("type") == "init" and "session_id" in record
    if opening or (record.get("type") == "tool_use" and "tool_id" in record):
        return Head(text_field(record, "session_id"))
    return None


def _relatives(path: Path, head: Head) -> Iterable[Path]:
    return (path.parent / head.id).glob("*.json*") if head.id and head.id.isprintable() else ()


GEMINI_LOG = Format(log.NAME, _sniff_log, log.LogReader, _relatives, "gemini")
GEMINI_STREAM = Format(
    stream.NAME, _sniff_stream, partial(Joined, stream.StreamReader, stream.opens), mark="init"
)
