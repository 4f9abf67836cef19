"""OpenCode: its database, and what `opencode export` prints."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import msgspec

from turnclock.analyzer.model.errors import UnreadableLog
from turnclock.analyzer.model.session import Session
from turnclock.analyzer.model.settings import Permissions, Settings
from turnclock.analyzer.readers.agent import Agent, Database, Head, Home, JsonLines, Search
from turnclock.analyzer.readers.opencode import telemetry
from turnclock.analyzer.readers.opencode.records import Export, Info, Message, Part
from turnclock.analyzer.readers.opencode.thread import NAME, SECOND, TOOLS, OpenCodeThread
from turnclock.analyzer.sources import database
from turnclock.analyzer.sources.records import invalid_record
from turnclock.analyzer.sources.untyped import text_field

_TABLES = ("session", "message", "part")
_UNDECODABLE = (msgspec.DecodeError, TypeError, RecursionError)


def _heads(path: Path) -> list[Head]:
    used = """SELECT session.id, parent_id, CAST(max(message.time_created) AS INT)
        FROM session JOIN message ON session_id = session.id GROUP BY 1 ORDER BY 1"""
    rows = database.rows_if_any(path, _TABLES, used)
    return [Head(str(own), parent and str(parent), changed_at=at) for own, parent, at in rows]


def _read(path: Path, head: Head, whole_text: bool) -> Session:
    with database.opened(path, _TABLES) as db:
        own = db.execute(
            "SELECT title, directory, version, time_created FROM session WHERE id = ?", (head.id,)
        ).fetchone()
        messages = db.execute(
            "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id",
            (head.id,),
        ).fetchall()
        parts = defaultdict(list)
        for row in db.execute(
            "SELECT id, message_id, data FROM part WHERE session_id = ? ORDER BY id", (head.id,)
        ):
            parts[row["message_id"]].append(row)
    try:
        ids = {"id": head.id, "parentID": head.parent_id}
        info = msgspec.convert({**own, **ids, "time": {"created": own["time_created"]}}, Info)
    except _UNDECODABLE as error:
        raise UnreadableLog(f"has a session whose row is invalid ({error})") from error
    thread = OpenCodeThread(info, whole_text)
    for line, row in enumerate(messages, 1):
        try:
            message = Message(msgspec.json.decode(row["data"], type=Info))
            for part in parts[row["id"]]:
                message.parts.append(msgspec.json.decode(part["data"], type=Part))
                message.parts[-1].id = str(part["id"])
        except _UNDECODABLE as error:
            thread.session.damage.append(invalid_record(line, error))
        else:
            thread.message(message, line)
    return thread.finish()


class ExportReader:
    decode = msgspec.json.Decoder(Export).decode

    def __init__(self, path: Path, head: Head, whole_text: bool) -> None:
        self.whole_text, self.read = whole_text, list[Session]()

    def knows(self, record: dict[str, Any]) -> bool:
        return True

    def feed(self, export: Export, line: int) -> None:
        thread = OpenCodeThread(export.info, self.whole_text)
        for number, raw in enumerate(export.messages, 1):
            try:
                thread.message(msgspec.json.decode(raw, type=Message), number)
            except msgspec.DecodeError as error:
                thread.session.damage.append(invalid_record(number, error))
        self.read.append(thread.finish())

    def sessions(self) -> list[Session]:
        return [session.copy() for session in self.read]


def _sniff(record: dict[str, Any], path: Path) -> Head | None:
    if "sessionID" in record and "part" in record:
        raise UnreadableLog(
            "is OpenCode's stdout stream, which has no prompts or request times; "
            "use `opencode export`"
        )
    own = text_field(record, "info", "id") or ""
    is_export = own.startswith("ses_") and "messages" in record
    return Head(own, text_field(record, "info", "parentID")) if is_export else None


def _relatives(path: Path, head: Head) -> list[Search]:
    return [(path.parent, "ses_*.json*")]


AGENT = Agent(
    NAME,
    (
        Database(name=NAME, heads=_heads, read=_read, side_files=database.side_files),
        # An export counts as a stream, so that the database wins if both hold a session.
        JsonLines(
            name="opencode-export",
            sniff=_sniff,
            reader=ExportReader,
            relatives=_relatives,
            is_stream=True,
            is_document=True,
        ),
    ),
    TOOLS,
    programs=("opencode", "opencode2"),
    aliases=(SECOND, telemetry.NAME),
    telemetry=telemetry.RULES,
    telltale=r'"sessionID":"ses_',
    homes=(
        Home(".local/share", "opencode/opencode*.db", "XDG_DATA_HOME", "OPENCODE_DB", is_file=True),
    ),
    settings=Settings(
        instructions="AGENTS.md",
        permissions=Permissions(
            allow="Merge {rules} into permission in opencode.json.",
            command='"bash": {{"{command} *": "allow"}}',
            exact_command='"bash": {{"{command}": "allow"}}',
            edits='"edit": "allow"',
        ),
        compact="/compact",
        clear="/new",
        switch_model="/models",
        install="opencode upgrade {version}",
        hooks='Set `"snapshot": false` in opencode.json, unless you use /undo to restore files.',
    ),
    output_folders=("tool-output",),
)
