"""How Claude Code's saved logs are recognised, and which files belong to them."""

import re
from pathlib import Path
from typing import Any

from turnclock.analyzer.model.errors import NotASession
from turnclock.analyzer.readers.agent import Head, JsonLines, Search
from turnclock.analyzer.readers.claude import log
from turnclock.analyzer.readers.claude.model_calls import side_files
from turnclock.analyzer.sources.untyped import text_field

UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def is_message(record: dict[str, Any]) -> bool:
    return record.get("type") in ("user", "assistant") and isinstance(record.get("message"), dict)


def _sniff_log(record: dict[str, Any], path: Path) -> Head | None:
    if record.get("agentId") == "model-calls":
        raise NotASession("is a Claude Code side file, read along with its session")
    if not is_message(record) or ("session_id" in record and "sessionId" not in record):
        return None
    session_id, agent_id = text_field(record, "sessionId"), text_field(record, "agentId")
    if record.get("isSidechain") and agent_id:
        # A warm-up has the prompt "Warmup" in 2.0.76, and no prompt in 2.0.42.
        unprompted = record["type"] == "assistant" and record.get("parentUuid") is None
        if unprompted or record["message"].get("content") == "Warmup":
            raise NotASession("is a Claude Code warm-up call, not a session")
        return Head(agent_id, session_id or "")
    # The first record of a fork can still carry the parent's id.
    named = UUID.match(path.name)
    return Head(named[0] if named else session_id)


def _relatives(path: Path, head: Head) -> list[Search]:
    folders = {path.name.partition(".")[0], *filter(UUID.fullmatch, [head.id or ""])}
    nested = [(path.parent / name / "subagents", "**/agent-*.jsonl*") for name in sorted(folders)]
    return [(path.parent, "agent-*.jsonl*"), *nested]


LOG = JsonLines(
    name=log.NAME,
    sniff=_sniff_log,
    reader=log.LogReader,
    mark="assistant",
    relatives=_relatives,
    side_files=side_files,
    carried=('"permissionMode":', '"customTitle":', '"stop_hook_summary"'),
)
