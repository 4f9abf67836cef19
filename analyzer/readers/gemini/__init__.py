"""Gemini CLI: its saved logs and its stdout stream."""

from functools import partial
from glob import escape
from os.path import abspath
from pathlib import Path
from typing import Any

from turnclock.analyzer.model.settings import Permissions, Settings
from turnclock.analyzer.readers.agent import Agent, Head, Home, JsonLines, Search
from turnclock.analyzer.readers.gemini import log, stream, telemetry
from turnclock.analyzer.readers.joined import Joined
from turnclock.analyzer.sources.untyped import text_field


def _sniff_log(record: dict[str, Any], path: Path) -> Head | None:
    if "startTime" in record and ("projectHash" in record or "messages" in record):
        # A subagent's file lies in a folder named after its parent.
        parent = Path(abspath(path)).parent.name if record.get("kind") == "subagent" else None
        # Early versions name it like a session, and put it beside its parent under the same id.
        if parent is not None and (parent == "chats" or path.name.startswith("session-")):
            return Head(path.name, text_field(record, "sessionId"))
        return Head(text_field(record, "sessionId"), parent) if "sessionId" in record else None
    return Head() if record.get("type") == "gemini" and "timestamp" in record else None


def _sniff_stream(record: dict[str, Any], path: Path) -> Head | None:
    opening = record.get("type") == "init" and "session_id" in record
    if opening or (record.get("type") == "tool_use" and "tool_id" in record):
        return Head(text_field(record, "session_id"))
    return None


def _relatives(path: Path, head: Head) -> list[Search]:
    if not head.id or not head.id.isprintable():
        return []
    return [
        (path.parent / head.id, "*.json*"),
        (path.parent, f"session-*-{escape(head.id[:8])}.json*"),
    ]


AGENT = Agent(
    log.NAME,
    (
        JsonLines(
            name=log.NAME,
            sniff=_sniff_log,
            reader=log.LogReader,
            mark="gemini",
            relatives=_relatives,
        ),
        JsonLines(
            name=stream.NAME,
            sniff=_sniff_stream,
            reader=partial(Joined, stream.StreamReader, stream.opens),
            mark="init",
            is_stream=True,
        ),
    ),
    log.TOOLS,
    settings=Settings(
        instructions="GEMINI.md",
        permissions=Permissions(
            allow="Add {rules} to tools.allowed in .gemini/settings.json.",
            command="run_shell_command({command})",
            edits='"replace", "write_file"',
            tools=(("google_web_search", "google_web_search"),),
        ),
        reasoning="a lower thinkingConfig in modelConfigs",
        compact="/compress",
        clear="/clear",
        mcp_servers="/mcp",
        switch_model="/model",
        install="npm install -g @google/gemini-cli@{version}",
    ),
    aliases=(telemetry.NAME,),
    programs=("gemini", "gemini-cli"),
    telemetry=telemetry.RULES,
    telltale=r'"projectHash":|"type":"(gemini|init)"|"tool_id":',
    homes=(Home("", ".gemini/tmp", "GEMINI_CLI_HOME"),),
    log_names=r"session-.*\.json",
    output_folders=("tool-outputs",),
    project_in_path=r"([^/\\]+)[/\\]chats[/\\]",
)
