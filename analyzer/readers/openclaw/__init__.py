"""OpenClaw's database, whose rows are pi's entries. Its older JSONL files are read as pi's."""

from pathlib import Path

from turnclock.analyzer.model.session import Damage, Session
from turnclock.analyzer.model.settings import Settings
from turnclock.analyzer.readers.agent import Agent, Database, Head, Home
from turnclock.analyzer.readers.openclaw.entries import entries, heads
from turnclock.analyzer.readers.pi.calls import TOOLS
from turnclock.analyzer.readers.pi.reader import PiReader
from turnclock.analyzer.sources.database import side_files
from turnclock.analyzer.sources.records import Intake

NAME = "openclaw"
_FILES = "agents/*/agent/openclaw-agent.sqlite"


def _read(path: Path, head: Head, whole_text: bool) -> Session:
    """A row's place in its session stands for a line number."""
    reader = PiReader(path, head, whole_text)
    intake = Intake(reader)
    for number, entry in entries(path, head):
        if entry:
            intake.take(entry, number)
        else:
            intake.lose(Damage("unreadable-line", number, "a row that cannot be unpacked"))
    session, *others = reader.sessions()
    session.format, session.id = NAME, head.id
    session.subagents += others
    session.damage += intake.damage()
    return session


def _export(path: Path, head: Head) -> list[bytes]:
    return [(entry or b"unreadable") + b"\n" for _, entry in entries(path, head)]


AGENT = Agent(
    NAME,
    (Database(name=NAME, heads=heads, read=_read, export=_export, side_files=side_files),),
    TOOLS,
    log_names=r"openclaw-agent\.sqlite$",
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
