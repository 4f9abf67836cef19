"""OpenCode's database, read into the form of its exports.

OpenCode 2 has tables of its own. It copies the old sessions into them and leaves the old tables,
which say more of what they hold. So a session is its old messages and then the new ones.
"""

import re
import sqlite3
from collections import defaultdict
from pathlib import Path

import msgspec
from msgspec import Raw

from turnclock.analyzer.model.errors import UnreadableLog
from turnclock.analyzer.readers.agent import Head
from turnclock.analyzer.readers.opencode.records import Export, Info
from turnclock.analyzer.sources import database

_MESSAGES_OF = {"session_v2": "session_message", "session": "message"}
_SESSIONS, _MESSAGES = tuple(_MESSAGES_OF), tuple(_MESSAGES_OF.values())
_TABLES = (*_SESSIONS, *_MESSAGES, "part", "session_part")
_OF_SESSIONS = r"(?s)(?=.*\bdirectory\b)(?=.*\btitle\b)(?=.*\btime_created\b)"
_OF_MESSAGES = r"(?s)(?=.*\bsession_id\b)(?=.*\bdata\b)"
"""The columns by which a table of sessions or of messages is known, whatever its exact name."""
_UNKNOWN = "is OpenCode's database in a layout that is not known; upgrade turnclock"


def heads(path: Path) -> list[Head]:
    with database.opened(path, _TABLES) as db:
        tables = database.tables_in(db)
        of_sessions = {name for name, sql in tables.items() if re.match(_OF_SESSIONS, sql)}
        of_messages = {
            n for n, sql in tables.items() if "message" in n and re.match(_OF_MESSAGES, sql)
        }
        if "session_message" not in tables and not any(
            n.startswith("session") for n in of_sessions
        ):
            return []
        is_known = all(_MESSAGES_OF.get(name) in tables for name in of_sessions)
        if not (is_known and of_sessions and of_messages.issubset(_MESSAGES)):
            raise UnreadableLog(_UNKNOWN)
        parents = {
            own: parent
            for table in of_sessions
            for own, parent in db.execute(f"SELECT id, parent_id FROM {table}")
        }
        times = " UNION ALL ".join(
            f"SELECT session_id, time_created FROM {name}" for name in _MESSAGES if name in tables
        )
        query = f"SELECT session_id, CAST(max(time_created) AS INT) FROM ({times}) GROUP BY 1"
        latest = dict(db.execute(query))
    if not latest.keys() <= parents.keys():  # Their sessions must be in a table of another form.
        raise UnreadableLog(_UNKNOWN)
    return [
        Head(str(own), parents[own] and str(parents[own]), changed_at=at)
        for own, at in latest.items()
    ]


def exported(path: Path, head: Head) -> Export:
    with database.opened(path, _TABLES) as db:
        tables = database.tables_in(db)

        def rows(table: str, order: str, key: str = "session_id") -> list[sqlite3.Row]:
            query = f"SELECT * FROM {table} WHERE {key} = ? ORDER BY {order}"
            return db.execute(query, (head.id,)).fetchall() if table in tables else []

        own = [row for table in _SESSIONS for row in rows(table, "id", key="id")]
        old, new = rows("message", "time_created, id"), rows("session_message", "seq")
        parts, unfinished = defaultdict(list), defaultdict(list)
        for row in rows("part", "id"):
            parts[row["message_id"]].append(_with(row["data"], id=str(row["id"])))
        for row in rows("session_part", "ordinal"):  # A reply is kept here while it streams.
            unfinished[row["message_id"]].append(_with(row["data"]))
    messages = [
        Raw(msgspec.json.encode({"info": _with(row["data"]), "parts": parts[row["id"]]}))
        for row in old
    ]
    copied = {row[key] for row in old for key in ("id", "time_created")}
    for row in (row for row in new if copied.isdisjoint((row["id"], row["time_created"]))):
        content = {"content": unfinished[row["id"]]} if row["id"] in unfinished else {}
        messages.append(_with(row["data"], type=str(row["type"]), **content))
    try:
        columns = {key: own[0][key] for key in ("title", "directory", "version")}
        ids = {"id": head.id, "parentID": head.parent_id}
        info = msgspec.convert(columns | ids | {"time": {"created": own[0]["time_created"]}}, Info)
    except (msgspec.DecodeError, LookupError) as error:
        raise UnreadableLog(f"has a session whose row is invalid ({error})") from error
    return Export(info, messages)


def _with(data: object, **fields: object) -> Raw:
    """A row's JSON object with further fields. It is parsed, and judged, only when it is read."""
    text = data if isinstance(data, bytes) else str(data).encode()
    return Raw(text.rstrip()[:-1] + b"," + msgspec.json.encode(fields)[1:] if fields else text)
