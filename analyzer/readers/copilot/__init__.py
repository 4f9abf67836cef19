"""GitHub Copilot CLI's `events.jsonl`, in which subagents' events lie between the main thread's."""

from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from turnclock.analyzer.model.clock import epoch_ms
from turnclock.analyzer.model.errors import UnreadableLog
from turnclock.analyzer.model.session import Request, Session
from turnclock.analyzer.model.settings import Permissions, Settings
from turnclock.analyzer.readers.agent import Agent, Head, Home, JsonLines
from turnclock.analyzer.readers.chain import Chain
from turnclock.analyzer.readers.copilot import telemetry
from turnclock.analyzer.readers.copilot.records import Event
from turnclock.analyzer.readers.copilot.sums import Sums
from turnclock.analyzer.readers.copilot.thread import NAME, TOOLS, CopilotThread
from turnclock.analyzer.readers.joined import Joined
from turnclock.analyzer.readers.thread import missing_start
from turnclock.analyzer.sources.untyped import text_field

_KINDS = (
    *("session.start", "session.usage_record", "session.error", "session.compaction_complete"),
    *("user.message", "assistant.message", "assistant.turn_start", "assistant.turn_end"),
    *("tool.execution_start", "tool.execution_complete", "permission.completed"),
)


class LogReader:
    decode = msgspec.json.Decoder(Event).decode

    def __init__(self, path: Path, head: Head, whole_text: bool) -> None:
        self.main = CopilotThread(whole_text, None)
        self.subagents: dict[str, CopilotThread] = {}
        self.began_at: int | None = None
        self.sums, self.chain = Sums(), Chain()

    def knows(self, record: dict[str, Any]) -> bool:
        return text_field(record, "type") in _KINDS

    def feed(self, event: Event, line: int) -> None:
        main, data, at = self.main, event.data, epoch_ms(event.timestamp)
        session = main.session
        self.chain.link(event.id, event.parentId, line, at)
        if event.type == "session.start":
            session.id, session.agent_version = data.sessionId, data.copilotVersion
            session.cwd = data.context.cwd if data.context else None
            main.model = data.selectedModel
            self.began_at = epoch_ms(data.startTime)
            main.logs_approvals = not (data.copilotVersion or "").startswith(("0.", "unknown"))
        elif event.type == "session.title_changed":
            session.title = data.title
        elif event.type == "session.shutdown":
            self.sums.shutdown(data.modelMetrics or {}, self._outputs(), line)
        elif event.type == "session.resume":
            self.sums.process_began = line
        elif event.type == "subagent.started" and (launch := main.running.get(data.toolCallId)):
            launch.agent_id = event.agentId or launch.id
            if not event.agentId:  # Such a version logs nothing else before the first reply.
                self._thread(launch.id).touch(at)
        else:
            thread = self._thread(event.agentId or data.parentToolCallId)
            # A fork begins with its parent's events, under their old times.
            thread.copying = at is not None and self.began_at is not None and at < self.began_at
            thread.feed(event, line, at)

    def sessions(self) -> list[Session]:
        session = self.main.finish()
        session.subagents = [t.finish() for t in self.subagents.values() if t.session.requests]
        session.may_hold_subagents = True
        requests = [request for thread in session.family() for request in thread.requests]
        # Older versions give tokens only as one sum for each process, with the subagents' in it.
        if not any(request.usage or request.copied for request in requests):
            self.sums.add_to(session, self._outputs())
        if session.id is None:
            session.damage.append(missing_start("it has no session.start event"))
        else:
            session.gaps = self.chain.gaps()
        return [session]

    def _outputs(self) -> dict[Request, int]:
        threads = (self.main, *self.subagents.values())
        return {request: count for thread in threads for request, count in thread.outputs.items()}

    def _thread(self, agent_id: str | None) -> CopilotThread:
        if agent_id and agent_id not in self.subagents:
            self.subagents[agent_id] = CopilotThread(self.main.whole_text, self.main.model)
            self.subagents[agent_id].session.id = agent_id
        return self.subagents[agent_id] if agent_id else self.main


def _opens(event: Event) -> str | None:
    return event.data.sessionId if event.type == "session.start" else None


def _sniff(record: dict[str, Any], path: Path) -> Head | None:
    if record.get("ephemeral") is True and "data" in record:
        raise UnreadableLog(
            "is Copilot CLI's stdout stream, which has no token counts; "
            "its log is in ~/.copilot/session-state"
        )
    if text_field(record, "type") in _KINDS and "data" in record and "parentId" in record:
        return Head(text_field(record, "data", "sessionId"))
    return None


def _sniff_spans(record: dict[str, Any], path: Path) -> Head | None:
    is_span = record.get("type") == "span" and isinstance(record.get("startTime"), list)
    return Head(is_telemetry=True) if is_span else None


AGENT = Agent(
    NAME,
    (
        JsonLines(
            name=NAME, sniff=_sniff, reader=partial(Joined, LogReader, _opens), mark="session.start"
        ),
        JsonLines(name="copilot-spans", sniff=_sniff_spans, reader=telemetry.SpanFileReader),
    ),
    TOOLS,
    programs=("copilot",),
    aliases=("copilot-cli", telemetry.NAME),
    telemetry=telemetry.RULES,
    telltale=r'"type":"(session\.start|assistant\.turn_start)"',
    homes=(Home(".copilot", "session-state", "COPILOT_HOME"),),
    settings=Settings(
        instructions="AGENTS.md",
        permissions=Permissions(
            allow="Start copilot with {rules}.",
            command="--allow-tool 'shell({command}:*)'",
            edits="--allow-tool write",
        ),
        reasoning="a lower --reasoning-effort",
        compact="/compact",
        clear="/clear",
        list_context="/context",
        mcp_servers="/mcp",
        switch_model="/model",
        install="npm install -g @github/copilot@{version}",
    ),
)
