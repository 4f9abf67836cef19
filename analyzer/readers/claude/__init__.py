"""Claude Code: its saved logs and its stdout stream."""

import re
from collections.abc import Iterable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from turnclock.analyzer.model.errors import NotASession
from turnclock.analyzer.readers.base import Format, Head, text_field
from turnclock.analyzer.readers.claude import log, stream
from turnclock.analyzer.readers.joined import Joined

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def may_be_left_empty(path: Path) -> bool:
    """2.0 leaves empty files named like sessions beside a run that went well."""
    return bool(_UUID.match(path.name))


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


def _relatives(path: Path, head: Head) -> Iterable[Path]:
    folders = {path.name.partition(".")[0], *filter(_UUID.fullmatch, [head.id or ""])}
    nested = ((path.parent / name / "subagents").rglob("agent-*.jsonl*") for name in folders)
    return chain(path.parent.glob("agent-*.jsonl*"), *nested)


CLAUDE_LOG = Format(log.NAME, _sniff_log, log.LogReader, _relatives, "assistant")
CLAUDE_STREAM = Format(
    stream.NAME, _sniff_stream, partial(Joined, stream.StreamReader, stream.opens), mark="assistant"
)
