"""What Claude Code tells the command of its status line, and how it is told to run one."""

import os
from pathlib import Path
from typing import Annotated

import msgspec

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.readers.agent import Head, Home, OwnSession, StatusLine
from turnclock.analyzer.readers.claude.published import published
from turnclock.analyzer.readers.claude.saved import LOG
from turnclock.analyzer.readers.fields import Dollars, Fields

_REFRESH_SECONDS = 2


class _Cost(Fields):
    total_cost_usd: Dollars | None = None


class _Input(Fields):
    transcript_path: Annotated[str, msgspec.Meta(pattern=r"^[^\0]+$")]
    session_id: str | None = None
    cost: _Cost | None = None


def _session_in(data: bytes) -> OwnSession:
    try:
        told = msgspec.json.decode(data.removeprefix(b"\xef\xbb\xbf"), type=_Input)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise TurnclockError(f"standard input is not Claude Code's status JSON: {error}") from error
    log, head = Path(told.transcript_path), Head(told.session_id)
    below = (log.parent / log.stem / "subagents").glob("**/agent-*.jsonl")
    subagents = [(path, Head(path.stem.removeprefix("agent-"), head.id or "")) for path in below]
    # A killed process of the same session has left its status behind, so the latest counts.
    own = (said for said in published(Path.home(), os.environ) if said.session_id == head.id)
    latest = max(own, key=lambda said: said.since or 0, default=None)
    cost = told.cost.total_cost_usd if told.cost else None
    return OwnSession(LOG, [(log, head), *subagents], latest, cost)


def _setting(command: str) -> dict[str, object]:
    """Without an interval, the line would stand still during a slow step."""
    return {"type": "command", "command": command, "refreshInterval": _REFRESH_SECONDS}


STATUS_LINE = StatusLine(
    Home(".claude", "settings.json", "CLAUDE_CONFIG_DIR"), "statusLine", _setting, _session_in
)
