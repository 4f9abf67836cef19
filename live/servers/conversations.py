"""Which conversation a request belongs to, in constant time and memory."""

import re
from collections import deque
from dataclasses import dataclass, field

from cachetools import LRUCache

from turnclock.analyzer.readers.excerpts import typed_text
from turnclock.live.conversation.messages import Reply, ToolResult, ToolUse, is_retried
from turnclock.live.servers.protocols.base import MALFORMED_REQUEST, Asked

# A conversation that has been idle while this many others went on continues as a new one.
_MOST_OPENINGS, _MOST_IDS = 2000, 5000
_MOST_ALIKE = 100
"""So many conversations with the same first prompt, or that wait for a retry, are told apart."""
_OPENING_WORDS = 30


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
        self._failed = deque[tuple[str, Conversation]](maxlen=_MOST_ALIKE)
        """Conversations whose last attempt may be retried, each with the start of its prompt."""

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
        if not asked.conversation and (found := self._alike(asked) or self._reworded(asked)):
            return found
        self._count += 1
        return Conversation(self._count - 1)

    def note(self, conversation: Conversation, asked: Asked, reply: Reply) -> None:
        self._latest, error = conversation, reply.error
        conversation.length = len(asked.messages)
        conversation.was_answered = error is None and (bool(reply.parts) or reply.unread)
        conversation.waiting |= {_bare(c.id): ToolUse(c.id, c.name, None) for c in reply.calls}
        # Gemini's calls often have no id, and their name does not tell conversations apart.
        calls = (call.id for call in reply.calls if call.id != call.name)
        for name in filter(None, (asked.conversation, reply.id, *calls)):
            self._by_id[_bare(name)] = conversation
        opening = hash(asked.first_prompt)
        others = [own for own in self._by_opening.get(opening, ()) if own is not conversation]
        self._by_opening[opening] = [conversation, *others][:_MOST_ALIKE]
        if error and (error.status is None or is_retried(error.status)):
            words = (typed_text(asked.first_prompt) or "").split()
            self._failed.appendleft((" ".join(words[:_OPENING_WORDS]), conversation))

    def _alike(self, asked: Asked) -> Conversation | None:
        alike = self._by_opening.get(hash(asked.first_prompt), ())
        retried = (own for own in alike if own.is_retried_by(asked))
        shorter = (own for own in alike if own.length < len(asked.messages))
        return next(retried, None) or next(shorter, None)

    def _reworded(self, asked: Asked) -> Conversation | None:
        """OpenClaw puts words of its own around the prompt when it tries again."""
        failed = [(typed, own) for typed, own in self._failed if typed and own.is_retried_by(asked)]
        words = " ".join(asked.first_prompt.split()) if failed else ""
        return next((own for typed, own in failed if f" {typed} " in f" {words} "), None)


def _bare(name: str) -> str:
    """OpenClaw sends a call's id back with only its letters and digits."""
    return re.sub(r"[\W_]", "", name)
