"""The session log that a server writes from the requests it sees, one thread per conversation."""

import threading
from dataclasses import dataclass, field
from pathlib import Path

from turnclock.analyzer.model.session import Usage
from turnclock.live.conversation.log import LogWriter
from turnclock.live.conversation.messages import Reply, Text, ToolResult, ToolUse
from turnclock.live.servers.exchange import Exchange
from turnclock.live.servers.protocols.base import MALFORMED_REQUEST, Asked
from turnclock.live.system.secrets import Scrubber


@dataclass(slots=True)
class _Conversation:
    number: int
    opening: str
    length: int = -1
    """The number of messages in its last request."""
    was_answered: bool = False
    ids: set[str | None] = field(default_factory=set)
    """The ids of its replies and calls."""
    waiting: dict[str, ToolUse] = field(default_factory=dict)


class ServerLog:
    def __init__(self, path: Path, keep_text: bool, scripted: bool, replayed: bool = False) -> None:
        self._log = LogWriter(path, keep_text=keep_text)
        self.now, self.requests = self._log.now, 0
        self._facts = {"scripted": scripted, "replayed": replayed}
        self._conversations: list[_Conversation] = []
        self._lock = threading.Lock()

    def close(self) -> None:
        """A log without a request is removed, since it would read as a damaged one."""
        with self._lock:
            self._log.close()
            if not self.requests:
                self._log.path.unlink(missing_ok=True)

    def add(self, exchange: Exchange, usage: Usage | None = None) -> None:
        """`usage` is for a server that knows it even if the client did not ask for it."""
        asked = exchange.asked()
        reply = exchange.reply(asked.model)
        reply.usage = usage if usage and reply.error is None else reply.usage
        with self._lock:
            if self._log.file.closed:
                return
            known = self._log.scrub.keys
            sent = (key for own in exchange.keys for key in Scrubber({"OPENAI_API_KEY": own}).keys)
            known += [key for key in sent if key not in known]
            if not self.requests:
                self._log.header(
                    None, **self._facts, server=exchange.protocol.API, at=exchange.start
                )
            self.requests += 1
            conversation = self._conversation(asked)
            self._log.thread = conversation.number
            self._write(conversation, asked, exchange, reply)

    def _conversation(self, asked: Asked) -> _Conversation:
        """Finds the conversation that a request continues, or starts a new one.

        The ids of replies and calls are the best evidence. Without them, the first prompt and the
        number of messages decide.
        """
        newest = self._conversations[::-1]
        if asked is MALFORMED_REQUEST and newest:
            return newest[0]
        opening, length = asked.first_prompt, len(asked.messages)
        answered = (part.call_id for part in asked.news if isinstance(part, ToolResult))
        ids = {asked.follows, *answered} - {None}
        alike = [c for c in newest if c.opening == opening]
        candidates = [
            *(c for c in newest if ids & c.ids),
            *(c for c in alike if c.length == length and not c.was_answered),
            *(c for c in alike if c.length < length),
        ]
        if not candidates:
            self._conversations.append(_Conversation(len(newest), opening))
        return candidates[0] if candidates else self._conversations[-1]

    def _write(
        self, conversation: _Conversation, asked: Asked, exchange: Exchange, reply: Reply
    ) -> None:
        news, length = asked.news, len(asked.messages)
        is_retry = length == conversation.length and not conversation.was_answered
        results = [part for part in news if isinstance(part, ToolResult)]
        for result in results:
            if call := conversation.waiting.pop(result.call_id, None):
                self._log.result(call, result.output, None, exchange.start)
        # Text beside results is a reminder that the agent added.
        if not results and not is_retry and (news or conversation.length < 0):
            typed = [part.text for part in news if isinstance(part, Text)]
            self._log.prompt(typed[-1] if typed else "", exchange.start)
        self._log.reply(reply, exchange.protocol.API)
        conversation.length = length
        conversation.was_answered = reply.error is None and (bool(reply.parts) or reply.unread)
        conversation.waiting |= {call.id: call for call in reply.calls}
        conversation.ids |= {reply.id, *(call.id for call in reply.calls)}
