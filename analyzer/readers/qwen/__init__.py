"""Qwen Code. A subagent's times are in its parent's log, and its messages in a file of its own."""

from collections import defaultdict
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from turnclock.analyzer.model.clock import epoch_ms
from turnclock.analyzer.model.errors import NotASession, UnreadableLog
from turnclock.analyzer.model.session import Gap, Session
from turnclock.analyzer.model.settings import Permissions, Settings
from turnclock.analyzer.readers.agent import Agent, Head, Home, JsonLines
from turnclock.analyzer.readers.chain import Chain
from turnclock.analyzer.readers.joined import Joined
from turnclock.analyzer.readers.qwen import telemetry
from turnclock.analyzer.readers.qwen.records import Entry, agent_in
from turnclock.analyzer.readers.qwen.thread import NAME, TOOLS, QwenThread
from turnclock.analyzer.readers.thread import missing_start
from turnclock.analyzer.sources.listing import globbed
from turnclock.analyzer.sources.records import Intake
from turnclock.analyzer.sources.untyped import text_field

_Lines = list[tuple[Entry, int]]


class _Entries:
    decode = msgspec.json.Decoder(Entry).decode

    def __init__(self) -> None:
        self.lines: _Lines = []

    def knows(self, record: dict[str, Any]) -> bool:
        kinds = ("user", "assistant", "tool_result", "ui_telemetry", "chat_compression")
        return text_field(record, "type") in kinds or text_field(record, "subtype") in kinds

    def feed(self, entry: Entry, line: int) -> None:
        self.lines.append((entry, line))


class LogReader(_Entries):
    def __init__(self, path: Path, head: Head, whole_text: bool) -> None:
        super().__init__()
        self.path, self.whole_text = path, whole_text

    def sessions(self) -> list[Session]:
        by_agent: dict[str | None, _Lines] = defaultdict(list)
        for entry, line in self.lines:
            event = entry.systemPayload.uiEvent
            by_agent[agent_in(event.prompt_id) if event else None].append((entry, line))
        session = self._thread(by_agent.pop(None, []))
        session.may_hold_subagents = True
        for first, line in self.lines[:1]:
            session.id, session.cwd = first.sessionId, first.cwd
            session.agent_version = first.version
            if first.parentUuid:
                sign = "its first record follows one that is not there"
                session.damage.append(missing_start(sign, line))
            session.gaps = _gaps(self.lines)[bool(first.parentUuid) :]
        files = {
            path.name.partition(".")[0].removeprefix("agent-"): path
            for path in _subagent_files(self.path)
        }
        for agent_id, events in by_agent.items():
            self._add_other(session, agent_id or "", events, files.get(agent_id or ""))
        return [session]

    def _add_other(
        self, session: Session, agent_id: str, events: _Lines, file: Path | None
    ) -> None:
        launch = next((c for c in session.calls if c.id and agent_id.endswith(c.id)), None)
        own = _Entries()
        intake = Intake(own)
        if file:
            with suppress(UnreadableLog):
                intake.read(file)
        # Its messages point at the line of its first event, since reports name only the main file.
        lines = events + [(entry, events[0][1]) for entry, _ in own.lines]
        thread = self._thread(sorted(lines, key=lambda pair: epoch_ms(pair[0].timestamp) or 0))
        if launch is None and file is None:  # It is a helper, such as the one that keeps memories.
            session.side_usages += [r.usage for r in thread.requests if r.usage and not r.copied]
            return
        for request in () if own.lines else thread.requests:
            request.has_text, thread.stops_mid_turn, thread.content_is_optional = None, False, True
        if launch:
            launch.agent_id = agent_id
        thread.id, thread.damage = agent_id, thread.damage + intake.damage()
        thread.gaps = _gaps(lines[len(events) :])
        session.subagents.append(thread)

    def _thread(self, lines: _Lines) -> Session:
        thread = QwenThread(self.whole_text)
        known = {None, *(entry.uuid for entry, _ in (*self.lines, *lines))}
        for entry, line in lines:
            thread.feed(entry, line, entry.parentUuid not in known)
        return thread.finish()


def _gaps(lines: _Lines) -> list[Gap]:
    chain = Chain()
    for entry, line in lines:
        chain.link(entry.uuid, entry.parentUuid, line, epoch_ms(entry.timestamp))
    return chain.gaps()


def _subagent_files(log: Path) -> list[Path]:
    """In a recording they lie beside the log."""
    chats = log.absolute().parent
    project = chats.parent.parent if chats.name == "archive" else chats.parent
    own = project / "subagents" / log.name.partition(".")[0]
    return globbed(own if own.is_dir() else chats, "agent-*.jsonl*")


def _opens(entry: Entry) -> str | None:
    return entry.sessionId if entry.parentUuid is None else None


def _sniff(record: dict[str, Any], path: Path) -> Head | None:
    if "qwen_code_version" in record:
        raise UnreadableLog(
            "is Qwen Code's stdout stream, which has no times; its log is in ~/.qwen/projects"
        )
    message = record.get("message")
    is_qwens = "systemPayload" in record or (isinstance(message, dict) and "parts" in message)
    if not is_qwens or "sessionId" not in record:
        return None
    if record.get("isSidechain"):
        raise NotASession("is a Qwen Code subagent's file, read along with its session")
    return Head(text_field(record, "sessionId"))


AGENT = Agent(
    NAME,
    (
        JsonLines(
            name=NAME,
            sniff=_sniff,
            reader=partial(Joined, LogReader, _opens),
            side_files=_subagent_files,
        ),
    ),
    TOOLS,
    programs=("qwen",),
    aliases=("qwen", telemetry.NAME),
    telemetry=telemetry.RULES,
    telltale=r'"systemPayload":',
    homes=(Home(".qwen", "projects", "QWEN_HOME"), Home(".qwen", "projects", "QWEN_RUNTIME_DIR")),
    settings=Settings(
        instructions="QWEN.md",
        permissions=Permissions(
            allow="Add {rules} to permissions.allow in .qwen/settings.json.",
            command="Bash({command} *)",
            exact_command="Bash({command})",
            edits="Edit(/**)",
            mcp="{tool}",
        ),
        compact="/compress",
        clear="/clear",
        list_context="/context",
        mcp_servers="/mcp",
        switch_model="/model",
        install="npm install -g @qwen-code/qwen-code@{version}",
    ),
)
