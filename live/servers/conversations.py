"""Which conversation a request belongs to, in constant time and memory."""

import re
from dataclasses import dataclass, field

from cachetools import LRUCache

from turnclock.analyzer.readers.excerpts import first_wording
from turnclock.live.conversation.messages import Reply, ToolResult, ToolUse
from turnclock.live.servers.protocols.base import BY_PLACE, MALFORMED_REQUEST, Asked

# A conversation that has been idle while this many others went on continues as a new one.
_MOST_OPENINGS, _MOST_IDS = 2000, 5000
_MOST_ALIKE = 100
"""So many conversations with the same first prompt are told apart."""


@dataclass(slots=True, eq=False)
class Conversation:
    number: int
    length: int = -1
    """The number of messages in its last request."""
    was_answered: bool = False
    waiting: dict[str, ToolUse] = field(default_factory=dict)
    """Its calls that have no result yet, without their input."""

    def is_retried_by(self, asked: Asked) -> bool:
        return len(asked.messages) == self.length and not self.was_answered

    def answered_by(self, result: ToolResult) -> ToolUse | None:
        return self.waiting.pop(_bare(result.call_id), None)


class Conversations:
    def __init__(self) -> None:
        self._count = 0
        self._latest: Conversation | None = None
        self._by_id = LRUCache[str, Conversation](_MOST_IDS)
        self._by_opening = LRUCache[int, list[Conversation]](_MOST_OPENINGS)

    def of(self, asked: Asked) -> Conversation:
        """The conversation that a request continues, or a new one.

        The ids of replies and calls are the best evidence. Without them, the first prompt and the
        number of messages decide.
        """
        if asked is MALFORMED_REQUEST and self._latest:
            return self._latest
        answered = (part.call_id for part in asked.news if isinstance(part, ToolResult))
        for name in map(_bare, filter(None, (asked.conversation, asked.follows, *answered))):
            if name in self._by_id:
                return self._by_id[name]
        if not asked.conversation and (found := self._alike(asked)):
            return found
        self._count += 1
        return Conversation(self._count - 1)

    def note(self, conversation: Conversation, asked: Asked, reply: Reply) -> None:
        self._latest = conversation
        conversation.length = len(asked.messages)
        conversation.was_answered = reply.error is None and (bool(reply.parts) or reply.unread)
        conversation.waiting |= {_bare(c.id): ToolUse(c.id, c.name, None) for c in reply.calls}
        calls = (call.id for call in reply.calls if not call.id.startswith(BY_PLACE))
        for name in filter(None, (asked.conversation, reply.id, *calls)):
            self._by_id[_bare(name)] = conversation
        opening = _opening(asked)
        others = [own for own in self._by_opening.get(opening, ()) if own is not conversation]
        self._by_opening[opening] = [conversation, *others][:_MOST_ALIKE]

    def _alike(self, asked: Asked) -> Conversation | None:
        alike = self._by_opening.get(_opening(asked), ())
        retried = (own for own in alike if own.is_retried_by(asked))
        shorter = (own for own in alike if own.length < len(asked.messages))
        return next(retried, None) or next(shorter, None)


def _opening(asked: Asked) -> int:
    return hash(first_wording(asked.first_prompt))


def _bare(name: str) -> str:
    """Some clients, such as OpenClaw, send an id back with only its letters and digits."""
    return re.sub(r"[\W_]", "", name)
