"""Codex CLI: its saved logs ("rollouts") and its stdout stream."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from turnclock.analyzer.readers.base import Format, Head, text_field
from turnclock.analyzer.readers.codex import rollout, stream, thread
from turnclock.analyzer.readers.joined import Joined

_DAY_SECONDS = 86_400


def _sniff_log(record: dict[str, Any], path: Path) -> Head | None:
    payload = record.get("payload")
    if record.get("type") == "session_meta" and isinstance(payload, dict):
        spawn = ("source", "subagent", "thread_spawn", "parent_thread_id")
        parent = text_field(payload, "parent_thread_id") or text_field(payload, *spawn)
        return Head(text_field(payload, "id"), parent)
    if record.get("type") in ("response_item", "event_msg") and isinstance(payload, dict):
        return Head()
    if record.keys() >= {"id", "timestamp", "instructions"} or record.get("record_type") == "state":
        return Head(text_field(record, "id"))
    return None


def _sniff_stream(record: dict[str, Any], path: Path) -> Head | None:
    return Head(text_field(record, "thread_id")) if record.get("type") in stream.EVENTS else None


def _relatives(path: Path, head: Head) -> Iterator[Path]:
    """A subagent's file lies in the folder of the day it began, or in the archive."""
    folder = path.absolute().parent
    yield from path.parent.glob("rollout-*.jsonl*")
    first_day = folder.parts[-3:]
    if len(folder.parts) > 4 and all(part.isdigit() for part in first_day):
        root = folder.parents[2]
        last_write = time.gmtime(path.stat().st_mtime + _DAY_SECONDS)
        last_day = tuple(time.strftime("%Y %m %d", last_write).split())
        for day in root.glob("[0-9]*/[0-9]*/[0-9]*"):
            if first_day < day.parts[-3:] <= last_day:
                yield from day.glob("rollout-*.jsonl*")
        yield from (root.parent / "archived_sessions").glob("rollout-*.jsonl*")


CODEX_LOG = Format(thread.NAME, _sniff_log, rollout.RolloutReader, _relatives, "session_meta")
CODEX_STREAM = Format(
    stream.NAME,
    _sniff_stream,
    partial(Joined, stream.StreamReader, stream.opens),
    mark="thread.started",
)
