"""The session log that a server writes from the requests it sees, one thread per conversation."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from turnclock.analyzer.model.errors import os_cause
from turnclock.analyzer.model.session import Usage
from turnclock.analyzer.readers.excerpts import without_additions
from turnclock.analyzer.readers.providers import FINISHING_TOOLS, FINISHING_WORD
from turnclock.analyzer.sources.arguments import shell_line
from turnclock.analyzer.wording.units import counted
from turnclock.live.conversation.log import LogWriter
from turnclock.live.conversation.messages import Reply, Text, ToolResult
from turnclock.live.servers.conversations import Conversations
from turnclock.live.servers.exchange import Exchange
from turnclock.live.servers.protocols.base import Asked, WireProtocol
from turnclock.live.system.secrets import keys_in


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
        self._conversations = Conversations()
        self._handed_in: Reply | None = None
        """The main conversation's last reply, if that handed in the work."""
        self._lock = threading.Lock()

    def close(self) -> None:
        """A log without a request is removed, since it would read as a damaged one."""
        with self._writing():
            if self.requests and not self.problem() and not self._log.file.closed:
                self._log.thread = 0
                if self._handed_in:
                    self._log.hand_in(self._handed_in)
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
            if not asked.is_for_a_title:
                self._write(asked, exchange, reply)
            elif not (self._scripted or (reply.error and reply.error.status)):  # It was billed.
                self._log.thread = 0
                self._log.title(reply)
            self.requests += 1

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """A full disk must not break the program whose requests are logged."""
        with self._lock:
            try:
                yield
            except OSError as error:
                self._failure = error

    def _write(self, asked: Asked, exchange: Exchange, reply: Reply) -> None:
        conversation, news = self._conversations.of(asked), asked.news
        self._log.thread = conversation.number
        results = [part for part in news if isinstance(part, ToolResult)]
        for result in results:
            if call := conversation.answered_by(result):
                self._log.result(call, result.output, None, exchange.start)
        # Text beside results is a reminder that the agent added.
        if not (results or conversation.is_retried_by(asked)) and (news or conversation.length < 0):
            texts = (part.text for part in reversed(news) if isinstance(part, Text))
            typed = (text for text in texts if without_additions(text).strip())
            self._log.prompt(next(typed, ""), exchange.start)
        self._log.reply(reply, exchange.protocol.API)
        self._conversations.note(conversation, asked, reply)
        if conversation.number == 0:
            self._handed_in = reply if _hands_in(reply) else None


def _hands_in(reply: Reply) -> bool:
    if reply.error or len(reply.calls) != 1:
        return False
    call = reply.calls[0]
    return call.name in FINISHING_TOOLS or FINISHING_WORD in shell_line(call.input)
