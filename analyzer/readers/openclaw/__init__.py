"""OpenClaw's database, whose rows are pi's entries. Its older JSONL files are read as pi's."""

import sqlite3
from pathlib import Path

from turnclock.analyzer.model.session import Damage, Session
from turnclock.analyzer.model.settings import Settings
from turnclock.analyzer.readers.agent import Agent, Database, Head, Home
from turnclock.analyzer.readers.pi.calls import TOOLS
from turnclock.analyzer.readers.pi.reader import PiReader
from turnclock.analyzer.sources import database
from turnclock.analyzer.sources.files import unzstd
from turnclock.analyzer.sources.records import Intake

NAME = "openclaw"
_TABLES = ("transcript_events",)
_FILES = "agents/*/agent/openclaw-agent.sqlite"


def _heads(path: Path) -> list[Head]:
    query = "SELECT DISTINCT session_id FROM transcript_events ORDER BY 1"
    return [Head(str(row[0])) for row in database.rows_if_any(path, _TABLES, query)]


def _read(path: Path, head: Head, whole_text: bool) -> Session:
    """A row's place in its session stands for a line number."""
    reader = PiReader(path, head, whole_text)
    intake = Intake(reader)
    with database.opened(path, _TABLES) as db:
        rows = db.execute(
            "SELECT * FROM transcript_events WHERE session_id = ? ORDER BY seq", (head.id,)
        )
        for number, row in enumerate(rows, 1):
            if entry := _entry(row):
                intake.take(entry, number)
            else:
                intake.lose(Damage("unreadable-line", number, "a row that cannot be unpacked"))
    session, *others = reader.sessions()
    session.format, session.id = NAME, head.id
    session.subagents += others
    session.damage += intake.damage()
    return session


def _entry(row: sqlite3.Row) -> bytes | None:
    """Newer versions keep a large entry under zstd, in a column of its own."""
    columns = dict(row)
    if isinstance(packed := columns.get("event_zstd"), bytes):
        return unzstd(packed)
    return text.encode() if isinstance(text := columns.get("event_json"), str) else None


AGENT = Agent(
    NAME,
    (Database(name=NAME, heads=_heads, read=_read, side_files=database.side_files),),
    TOOLS,
    programs=("openclaw",),
    homes=(
        Home(".openclaw", _FILES, "OPENCLAW_STATE_DIR"),
        Home("", f".openclaw*/{_FILES}", "OPENCLAW_HOME"),
    ),
    settings=Settings(
        instructions="AGENTS.md",
        reasoning="a lower level with /think",
        compact="/compact",
        clear="/new",
        list_context="/context",
        switch_model="/model",
    ),
)
