"""The messages of OpenCode 2, each of which is one attempt with its own times."""

from msgspec.structs import replace

from turnclock.analyzer.model.session import Compaction, Ending, Request
from turnclock.analyzer.readers.fields import rounded
from turnclock.analyzer.readers.opencode.records import Info, Message, Part, Times
from turnclock.analyzer.readers.opencode.thread import SECOND, STOPS, OpenCodeThread
from turnclock.analyzer.readers.thread import fail, unknown_usage

_ENDINGS: dict[str | None, Ending] = {"failed": "error", "interrupted": "aborted"}


class SecondThread(OpenCodeThread):
    """A session that began in OpenCode 1 has messages of both kinds."""

    def __init__(self, info: Info, whole_text: bool) -> None:
        super().__init__(info, whole_text)
        self.compacting: Compaction | None = None
        """An automatic compaction has no end of its own. The turn goes on as soon as it is done."""

    def message(self, message: Message, line: int) -> None:
        if message.type is None:
            super().message(message, line)
            return
        session, at = self.session, rounded(message.time.created)
        self.moves_starts = False
        if message.model:
            message.modelID, message.providerID = message.model.id, message.model.providerID
        if self.compacting:
            self.compacting.place(self.compacting.start, at, "inferred")
            self.compacting = None
        if message.type == "user":
            if prompt := self.add_typed(line, at, message.text or ""):
                prompt.copied = self.is_copy(at)
        elif message.type == "assistant":
            session.format = SECOND
            self._attempt(message, line, at)
        elif message.type == "compaction":
            compaction = self.add_compaction(line)
            compaction.start = at
            if message.tokens:
                compaction.usage = message.tokens.neutral(message, message.cost)
            self.compacting = compaction if message.reason == "auto" else None
        elif message.type == "idle" and self.prompt:
            self.prompt.closed_at, self.prompt.ending = at, _ENDINGS.get(message.outcome)
            session.stops_mid_turn = False
        else:
            session.damage += [unknown_usage(message.type, line)] if message.tokens else []
            return
        self.touch(at)

    def _attempt(self, message: Message, line: int, start: int | None) -> None:
        request, times = self.add_request(line), message.time
        request.model, request.copied = message.modelID, self.is_copy(start)
        self.set_ending(None)
        for part in message.content:
            if part.type == "tool":
                self._call(request, part, message)
            elif part.type == "text":
                self.add_text(request, part.text)
        if times.streamed or not request.calls:
            request.place(start, rounded(times.streamed or times.completed), "measured")
        else:  # The message is completed only after its calls.
            request.place(start, max(call.start or 0 for call in request.calls), "inferred")
        if message.tokens:
            request.use(message.tokens.neutral(message, message.cost))
        if message.error and message.error.type == "aborted":
            request.stop = "aborted"
        elif message.error:
            fail(request, message.error.message, message.error.status)
        elif message.finish or request.calls:
            request.stop = STOPS.get(message.finish, "toolUse" if request.calls else "stop")
        self.session.stops_mid_turn = bool(message.retry)

    def _call(self, request: Request, part: Part, message: Message) -> None:
        ran = Times(start=part.time.ran or part.time.created, end=part.time.completed)
        state = replace(part.state, time=ran)
        self.call(request, replace(part, callID=part.id, tool=part.name, state=state), message)
