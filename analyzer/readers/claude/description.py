"""All that the rest of turnclock knows of Claude Code."""

from functools import partial
from pathlib import Path
from typing import Any

from turnclock.analyzer.model.settings import Permissions, Settings
from turnclock.analyzer.readers.agent import Agent, Head, Home, JsonLines, Running
from turnclock.analyzer.readers.claude import calls, log, stream, telemetry
from turnclock.analyzer.readers.claude.published import published
from turnclock.analyzer.readers.claude.saved import LOG, UUID, is_message
from turnclock.analyzer.readers.claude.status_line import STATUS_LINE
from turnclock.analyzer.readers.joined import Joined
from turnclock.analyzer.sources.untyped import text_field


def _sniff_stream(record: dict[str, Any], path: Path) -> Head | None:
    opening = record.get("type") == "system" and record.get("subtype") == "init"
    if (opening or is_message(record)) and "session_id" in record and "sessionId" not in record:
        return Head(text_field(record, "session_id"))
    return None


AGENT = Agent(
    log.NAME,
    (
        LOG,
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
    empty_names=UUID.pattern,  # 2.0 leaves empty files that are named like sessions.
    output_folders=("tool-results", "file-history"),
)
