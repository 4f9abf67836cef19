"""Codex CLI: its saved logs ("rollouts") and its stdout stream."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from turnclock.analyzer.model.clock import epoch_ms
from turnclock.analyzer.model.settings import Permissions, Settings
from turnclock.analyzer.readers.agent import Agent, Head, Home, JsonLines, Running, Search
from turnclock.analyzer.readers.codex import calls, rollout, stream, telemetry, thread
from turnclock.analyzer.readers.codex.attempts import unlogged_failures
from turnclock.analyzer.readers.fields import Time
from turnclock.analyzer.readers.joined import Joined
from turnclock.analyzer.sources.untyped import text_field

_DAY_SECONDS = 86_400
_LOGS = "rollout-*.jsonl*"


def _sniff_log(record: dict[str, Any], path: Path) -> Head | None:
    payload = record.get("payload")
    if record.get("type") == "session_meta" and isinstance(payload, dict):
        spawn = ("source", "subagent", "thread_spawn", "parent_thread_id")
        parent = text_field(payload, "parent_thread_id") or text_field(payload, *spawn)
        return Head(text_field(payload, "id"), parent, began_at=_opened_at(payload))
    if record.get("type") in ("response_item", "event_msg") and isinstance(payload, dict):
        return Head()
    if record.keys() >= {"id", "timestamp", "instructions"} or record.get("record_type") == "state":
        return Head(text_field(record, "id"))
    return None


def _opened_at(meta: dict[str, Any]) -> int | None:
    with suppress(msgspec.ValidationError):
        return epoch_ms(msgspec.convert(meta.get("timestamp"), Time))
    return None


def _sniff_stream(record: dict[str, Any], path: Path) -> Head | None:
    return Head(text_field(record, "thread_id")) if record.get("type") in stream.EVENTS else None


def _relatives(path: Path, head: Head) -> Iterator[Search]:
    """A subagent's file lies in the folder of the day it began, or in the archive."""
    folder = path.absolute().parent
    yield path.parent, _LOGS
    if len(folder.parts) > 4 and re.fullmatch(r"\d{4}/\d\d/\d\d", "/".join(folder.parts[-3:])):
        root, (year, month, day) = folder.parents[2], map(int, folder.parts[-3:])
        last = time.gmtime(path.stat().st_mtime + _DAY_SECONDS)
        for later in range(day + 1, 32):
            yield folder.with_name(f"{later:02}"), _LOGS
        for months in range(year * 12 + month, last.tm_year * 12 + last.tm_mon):
            yield root / f"{months // 12}/{months % 12 + 1:02}", f"*/{_LOGS}"
        yield root.parent / "archived_sessions", _LOGS


AGENT = Agent(
    thread.NAME,
    (
        JsonLines(
            name=thread.NAME,
            sniff=_sniff_log,
            reader=rollout.RolloutReader,
            mark="session_meta",
            relatives=_relatives,
            carried=('"turn_context"', '"task_started"'),
        ),
        JsonLines(
            name=stream.NAME,
            sniff=_sniff_stream,
            reader=partial(Joined, stream.StreamReader, stream.opens),
            mark="thread.started",
            is_stream=True,
        ),
    ),
    calls.TOOLS,
    settings=Settings(
        instructions="AGENTS.md",
        permissions=Permissions(
            allow="Add {rules} to ~/.codex/rules/default.rules.",
            command='prefix_rule(pattern={words}, decision="allow")',
        ),
        reasoning="a lower model_reasoning_effort in ~/.codex/config.toml",
        timeout="a lower stream_idle_timeout_ms for the model provider",
        compact_at_120k="`model_auto_compact_token_limit = 120000` in ~/.codex/config.toml",
        clear="/new",
        mcp_servers="~/.codex/config.toml",
        switch_model="/model",
        install="npm install -g @openai/codex@{version}",
    ),
    running=Running(
        unlogged_failures=unlogged_failures,
        session_variables=("CODEX_SESSION_ID", "CODEX_THREAD_ID"),
        server=r"app-server (daemon|.*--listen (unix|ws))",
    ),
    aliases=(telemetry.NAME,),
    programs=("codex",),
    telemetry=telemetry.RULES,
    telltale=r'"type":"(session_meta|response_item|event_msg|thread\.started|item\.completed)"',
    homes=(
        Home(".codex", "sessions", "CODEX_HOME"),
        Home(".codex", "archived_sessions", "CODEX_HOME"),
    ),
)
