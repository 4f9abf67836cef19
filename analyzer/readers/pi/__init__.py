"""pi session files (versions 1 to 3) and `pi --mode json`.

WordPress Studio, OpenClaw, oh-my-pi and turnclock's live mode write this format too.
"""

from pathlib import Path
from typing import Any

from turnclock.analyzer.model.errors import NotASession, UnreadableLog
from turnclock.analyzer.model.settings import Settings
from turnclock.analyzer.readers.agent import Agent, Head, Home, JsonLines, Running, Search
from turnclock.analyzer.readers.pi.calls import TOOLS
from turnclock.analyzer.readers.pi.reader import PiReader
from turnclock.analyzer.sources.untyped import text_field

_DEEPEST_FOLDER = 4


def _sniff(record: dict[str, Any], path: Path) -> Head | None:
    kind = text_field(record, "type")
    if kind == "session" and (text_field(record, "id") or "timestamp" in record):
        if ".checkpoint." in path.name and _original(path).exists():
            raise NotASession("is an OpenClaw checkpoint of the session beside it")
        return Head(text_field(record, "id"), _parent_id(path))
    if "timestamp" in record and (
        kind == "turn.started" or text_field(record, "message", "type") == "agent_start"
    ):
        raise UnreadableLog("is WordPress Studio's stdout stream; its log is in ~/.studio/sessions")
    if kind in ("message", "message_end") and text_field(record, "message", "role"):
        return Head()
    return None


def _original(path: Path) -> Path:
    return path.with_name(path.name.partition(".checkpoint.")[0] + ".jsonl")


def _neighbours(path: Path) -> list[Path]:
    return [_original(path), *(Path(f"{folder}.jsonl") for folder in _session_folders(path))]


def _session_folders(path: Path) -> list[Path]:
    return [folder for folder in path.parents[:_DEEPEST_FOLDER] if "_" in folder.name]


def _parent_id(path: Path) -> str | None:
    """oh-my-pi keeps subagents' logs, at any depth, in a folder named like `<time>_<id>.jsonl`."""
    owners = (folder for folder in _session_folders(path) if Path(f"{folder}.jsonl").exists())
    return next((folder.name.partition("_")[2] for folder in reversed(list(owners))), None)


def _relatives(path: Path, head: Head) -> list[Search]:
    return [(path.parent / path.name.partition(".jsonl")[0], "**/*.jsonl*")]


AGENT = Agent(
    "pi",
    (
        JsonLines(
            name="pi",
            sniff=_sniff,
            reader=PiReader,
            mark="session",
            relatives=_relatives,
            neighbours=_neighbours,
            carried=('"model_change"',),
        ),
    ),
    TOOLS,
    telltale=r'"type":"session",|"role":"(assistant|toolResult)".{0,9999}"(stopReason|toolCallId)"',
    homes=(
        Home(".pi/agent", "sessions", "PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR"),
        Home(".studio", "sessions"),
        Home(".omp/agent", "sessions"),
        Home(".openclaw", "agents/*/sessions", "OPENCLAW_STATE_DIR"),
        Home("", ".openclaw-*/agents/*/sessions", "OPENCLAW_HOME"),
    ),
    programs=("pi", "omp", "pi-coding-agent"),
    common_programs=("studio",),
    log_options=("--session", "--session-dir"),
    settings=Settings(
        instructions="AGENTS.md",
        reasoning="a lower level with --thinking",
        cache_lifetime="PI_CACHE_RETENTION=long",
        compact="/compact",
        clear="/new",
        switch_model="/model",
    ),
    running=Running(session_variables=("PI_SESSION_ID",)),
    aliases=("pi-stream",),
)
