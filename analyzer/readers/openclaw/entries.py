"""A session of OpenClaw's database as pi's entries.

The transcript leaves out the attempts that were retried, and when each call began and ended. The
runtime's own events have those, for two weeks, and they become further entries.
"""

import sqlite3
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from turnclock.analyzer.model.clock import epoch_ms, iso_time
from turnclock.analyzer.readers.agent import Head
from turnclock.analyzer.readers.fields import Fields, Time
from turnclock.analyzer.sources import database
from turnclock.analyzer.sources.files import unzstd
from turnclock.analyzer.sources.untyped import loose_json, text_field

_TRANSCRIPT = "transcript_events"
_TABLES = (_TRANSCRIPT, "trajectory_runtime_events")
_CUSTOM_TYPES = {
    "prompt.submitted": "openclaw.run_start",
    "model.completed": "openclaw.run_end",
    "tool.call": "tool_execution_start",
    "tool.result": "tool_execution_end",
}


class _Data(Fields):
    toolCallId: str | None = None
    stopReason: str | None = None
    promptError: Any = None
    messagesSnapshot: list[msgspec.Raw] | None = None


class _Event(Fields):
    type: str
    ts: Time
    data: _Data = msgspec.field(default_factory=_Data)
    modelId: str | None = None


def heads(path: Path) -> list[Head]:
    with database.opened(path, _TABLES) as db:
        if _TRANSCRIPT not in database.tables_in(db):
            return []
        query = f"SELECT DISTINCT session_id FROM {_TRANSCRIPT} ORDER BY 1"
        return [Head(str(row[0])) for row in db.execute(query)]


def entries(path: Path, head: Head) -> Iterator[tuple[int, bytes | None]]:
    """Each entry with the number of its row, or of the row before it. None is a damaged row."""
    with database.opened(path, _TABLES) as db:
        tables = database.tables_in(db)
        rows, events = (
            db.execute(f"SELECT * FROM {table} WHERE session_id = ? ORDER BY seq", (head.id,))
            if table in tables
            else ()
            for table in _TABLES
        )
        added = deque(entry for row in events if (entry := _added(row)))
        number = 0
        for row in rows:
            written = dict(row).get("created_at")
            while number and added and isinstance(written, int) and added[0][0] <= written:
                yield number, added.popleft()[1]
            number += 1
            yield number, _entry(row)
        yield from ((number, entry) for _, entry in added)


def _entry(row: sqlite3.Row) -> bytes | None:
    """Newer versions keep a large entry under zstd, in a column of its own."""
    columns = dict(row)
    if isinstance(packed := columns.get("event_zstd"), bytes):
        return unzstd(packed)
    return text.encode() if isinstance(text := columns.get("event_json"), str) else None


def _added(row: sqlite3.Row) -> tuple[int, bytes] | None:
    """The entry that an event of the runtime stands for, with its time."""
    with suppress(msgspec.DecodeError):
        event = msgspec.json.decode(_entry(row) or b"", type=_Event)
        if (name := _CUSTOM_TYPES.get(event.type)) and (at := epoch_ms(event.ts)):
            entry = {"type": "custom", "timestamp": iso_time(at), "customType": name}
            failed = {"message": _failure(event)} if event.data.stopReason == "error" else {}
            data = {"toolCallId": event.data.toolCallId}
            return at, msgspec.json.encode({**entry, "data": data, **failed})
    return None


def _failure(event: _Event) -> object:
    """The failed reply ends the event's copy of the conversation, unless that was cut for size."""
    for last in (event.data.messagesSnapshot or [])[-1:]:
        if text_field(loose_json(bytes(last)), "stopReason") == "error":
            return last
    cause = text_field(event.data.promptError)
    return {"model": event.modelId, "stopReason": "error", "errorMessage": cause}
