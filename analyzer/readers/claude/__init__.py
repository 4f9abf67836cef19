"""Claude Code: its saved logs and its stdout stream."""

import re
from functools import partial
from pathlib import Path
from typing import Any

from turnclock.analyzer.model.errors import NotASession
from turnclock.analyzer.model.settings import Permissions, Settings
from turnclock.analyzer.readers.agent import Agent, Head, Home, JsonLines, Running, Search
from turnclock.analyzer.readers.claude import calls, log, stream, telemetry
from turnclock.analyzer.readers.claude.model_calls import side_files
from turnclock.analyzer.readers.claude.published import published
from turnclock.analyzer.readers.claude.status_line import STATUS_LINE
from turnclock.analyzer.readers.joined import Joined
from turnclock.analyzer.sources.untyped import text_field

__all__ = ["AGENT", "STATUS_LINE"]

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def _is_message(record: dict[str, Any]) -> bool:
    return record.get("type") in ("user", "assistant") and isinstance(record.get("message"), dict)


def _sniff_log(record: dict[str, Any], path: Path) -> Head | None:
    if record.get("agentId") == "model-calls":
        raise NotASession("is a Claude Code side file, read along with its session")
    if not _is_message(record) or ("session_id" in record and "sessionId" not in record):
        return None
    session_id, agent_id = text_field(record, "sessionId"), text_field(record, "agentId")
    if record.get("isSidechain") and agent_id:
        # A warm-up has the prompt "Warmup" in 2.0.76, and no prompt in 2.0.42.
        unprompted = record["type"] == "assistant" and record.get("parentUuid") is None
        if unprompted or record["message"].get("content") == "Warmup":
            raise NotASession("is a Claude Code warm-up call, not a session")
        return Head(agent_id, session_id or "")
    # The first record of a fork can still carry the parent's id.
    named = _UUID.match(path.name)
    return Head(named[0] if named else session_id)


def _sniff_stream(record: dict[str, Any], path: Path) -> Head | None:
    opening = record.get("type") == "system" and record.get("subtype") == "init"
    if (opening or _is_message(record)) and "session_id" in record and "sessionId" not in record:
        return Head(text_field(record, "session_id"))
    return None


def _relatives(path: Path, head: Head) -> list[Search]:
    folders = {path.name.partition(".")[0], *filter(_UUID.fullmatch, [head.id or ""])}
    nested = [(path.parent / name / "subagents", "**/agent-*.jsonl*") for name in sorted(folders)]
    return [(path.parent, "agent-*.jsonl*"), *nested]


AGENT = Agent(
    log.NAME,
    (
        JsonLines(
            name=log.NAME,
            sniff=_sniff_log,
            reader=log.LogReader,
            mark="assistant",
            relatives=_relatives,
            side_files=side_files,
            carried=('"permissionMode":', '"customTitle":'),
        ),
        JsonLines(
            name=stream.NAME,
            sniff=_sniff_stream,
            reader=partial(Joined, stream.StreamReader, stream.opens),
            mark="assistant",
            is_stream=True,
        ),
    ),
    calls.TOOLS,
    programs=("claude", "claude-code"),
    telemetry=telemetry.RULES,
    telltale=r'"(parentUuid|parent_tool_use_id)":|"subtype":"init"',
    homes=(Home(".claude", "projects", "CLAUDE_CONFIG_DIR"),),
    settings=Settings(
        instructions="CLAUDE.md",
        permissions=Permissions(
            allow="Add {rules} to permissions.allow in .claude/settings.json.",
            command="Bash({command} *)",
            exact_command="Bash({command})",
            edits="Edit(/**)",
            mcp="{tool}",
            tools=(("WebSearch", "WebSearch"), ("WebFetch", "WebFetch(domain:<a site you trust>)")),
        ),
        reasoning="a lower level with /effort",
        cache_lifetime='`"promptCacheTtl": "1h"` in ~/.claude/settings.json',
        tools_up_front="ENABLE_TOOL_SEARCH=false",
        output_limit="CLAUDE_CODE_MAX_OUTPUT_TOKENS",
        timeout="API_TIMEOUT_MS",
        fallback="--fallback-model",
        # Claude Code compacts about 33k tokens before its window is full.
        compact_at_120k='`"autoCompactWindow": 150000` in ~/.claude/settings.json',
        clear="/clear",
        list_context="/context",
        mcp_servers="/mcp",
        switch_model="/model",
        install="claude install {version}",
        hooks='In .claude/settings.json, add `"async": true` to the {event} hooks '
        "whose result the agent does not need.",
    ),
    running=Running(published, session_variables=("CLAUDE_CODE_SESSION_ID",)),
    skills=Home(".claude", "skills", "CLAUDE_CONFIG_DIR"),
    status_line=STATUS_LINE,
    aliases=("claude", telemetry.NAME),
    empty_names=_UUID.pattern,  # 2.0 leaves empty files that are named like sessions.
    output_folders=("tool-results", "file-history"),
)
