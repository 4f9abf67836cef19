"""OpenCode: its database, and what `opencode export` prints."""

from pathlib import Path
from typing import Any

import msgspec

from turnclock.analyzer.model.errors import UnreadableLog
from turnclock.analyzer.model.session import Session
from turnclock.analyzer.model.settings import Permissions, Settings
from turnclock.analyzer.readers.agent import Agent, Database, Head, Home, JsonLines, Reader, Search
from turnclock.analyzer.readers.documents import DocumentReader
from turnclock.analyzer.readers.opencode import database, telemetry
from turnclock.analyzer.readers.opencode.records import Export, Message
from turnclock.analyzer.readers.opencode.second import SecondThread
from turnclock.analyzer.readers.opencode.thread import NAME, SECOND, TOOLS
from turnclock.analyzer.sources.database import side_files
from turnclock.analyzer.sources.records import invalid_record
from turnclock.analyzer.sources.untyped import text_field


def _session(export: Export, whole_text: bool) -> Session:
    thread = SecondThread(export.info, whole_text)
    for line, raw in enumerate(export.messages, 1):
        try:
            message = msgspec.json.decode(raw, type=Message)
        except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
            thread.session.damage.append(invalid_record(line, error))
        else:
            thread.message(message, line)
    return thread.finish()


def _read(path: Path, head: Head, whole_text: bool) -> Session:
    return _session(database.exported(path, head), whole_text)


def _export(path: Path, head: Head) -> list[bytes]:
    return [msgspec.json.encode(database.exported(path, head)) + b"\n"]


def _export_reader(path: Path, head: Head, whole_text: bool) -> Reader:
    return DocumentReader(Export, lambda export: _session(export, whole_text))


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
        Database(
            name=NAME, heads=database.heads, read=_read, export=_export, side_files=side_files
        ),
        # An export counts as a stream, so that the database wins if both hold a session.
        JsonLines(
            name="opencode-export",
            sniff=_sniff,
            reader=_export_reader,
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
    log_names=r"opencode.*\.db$",
    output_folders=("tool-output",),
)
