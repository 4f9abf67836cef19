"""The session log that a server writes from the requests it sees, one thread per conversation."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from turnclock.analyzer.model.errors import os_cause
from turnclock.analyzer.model.session import Usage
from turnclock.analyzer.wording.units import counted
from turnclock.live.conversation.log import LogWriter
from turnclock.live.conversation.messages import Reply, Text, ToolResult, ToolUse
from turnclock.live.servers.exchange import Exchange
from turnclock.live.servers.protocols.base import MALFORMED_REQUEST, Asked, WireProtocol
from turnclock.live.system.secrets import keys_in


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
    """The log ends with a closing entry only if every request that arrived is in it.

    So a server that is killed, or whose disk is full, leaves a log that does not pass for whole.
    """

    def __init__(
        self,
        path: Path,
        keep_text: bool,
        scripted: bool,
        facts: Mapping[str, object] | None = None,
        masks: bool = True,
    ) -> None:
        self._log = LogWriter(path, keep_text=keep_text, masks=masks)
        self.now, self.requests = self._log.now, 0
        self._scripted, self._facts = scripted, facts or {}
        self._arrived = 0
        self._failure: OSError | None = None
        self._conversations: list[_Conversation] = []
        self._lock = threading.Lock()

    def close(self) -> None:
        """A log without a request is removed, since it would read as a damaged one."""
        with self._writing():
            if self.requests and not self.problem() and not self._log.file.closed:
                self._log.thread = 0
                self._log.mark("closed")
        with self._lock:
            self._log.close()
            if not self._arrived:
                self._log.path.unlink(missing_ok=True)

    def problem(self) -> str | None:
        if self._failure:
            return f"{self._log.path} is not whole: {os_cause(self._failure)}"
        if lost := self._arrived - self.requests:
            return f"{self._log.path} lacks {counted(lost, 'request')} that did not arrive whole"
        return None

    def expect(self, protocol: WireProtocol) -> int:
        """Notes that a request has begun to arrive, and returns the time."""
        start = self.now()
        with self._writing():
            self._arrived += 1
            if self._arrived == 1:
                facts = {**self._facts, "server": protocol.API, "closes": True}
                self._log.header(None, self._scripted, start, **facts)
        return start

    def add(self, exchange: Exchange, usage: Usage | None = None) -> None:
        """`usage` is for a server that knows it even if the client did not ask for it."""
        asked = exchange.asked()
        reply = exchange.reply(asked.model)
        reply.usage = usage if usage and reply.error is None else reply.usage
        with self._writing():
            if self._log.file.closed:
                return
            known = self._log.scrub.keys
            sent = (key for own in exchange.keys for key in keys_in({"OPENAI_API_KEY": own}))
            known += [key for key in sent if key not in known]
            conversation = self._conversation(asked)
            self._log.thread = conversation.number
            self._write(conversation, asked, exchange, reply)
            self.requests += 1

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """A full disk must not break the program whose requests are logged."""
        with self._lock:
            try:
                yield
            except OSError as error:
                self._failure = error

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
