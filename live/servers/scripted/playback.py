"""Which reply of a script a request gets."""

import uuid
from collections import deque
from hashlib import sha256

import orjson

from turnclock.analyzer.model.session import Usage
from turnclock.analyzer.readers.providers import ANTHROPIC_STOPS
from turnclock.live.conversation.messages import Reply, Text, Thinking, ToolUse
from turnclock.live.servers.protocols import messages
from turnclock.live.servers.protocols.base import Asked, Json, WireProtocol
from turnclock.live.servers.scripted.history import objections
from turnclock.live.servers.scripted.script import Counts, Script, Step

CHARS_PER_TOKEN = 4
_TITLE = Step(text="A scripted session", usage=Counts())
"""It uses no tokens, so that a run has the totals of its script."""


def signature(thinking: str) -> str:
    return sha256(thinking.encode()).hexdigest()[:32]


def refusal(message: str, status: int = 400) -> Step:
    return Step(status=status, message=message)


class Playback:
    def __init__(self, script: Script, repeat: int, starts_over: bool) -> None:
        """With `starts_over`, a new conversation begins a script again once it has run out."""
        self._script, self._repeat, self._starts_over = script, repeat, starts_over
        self._queues: dict[int, deque[Step]] = {}
        self._first: list[Step] | None = None
        self._conversation: str | None = None
        self._thoughts: dict[str, str] = {}
        self._paused, self._cached = False, 0

    def step(self, protocol: WireProtocol, body: Json, asked: Asked) -> Step:
        if protocol is messages and (
            objection := next(objections(body, self._thoughts, self._paused), None)
        ):
            return refusal(objection)
        if asked.is_for_a_title:
            return _TITLE
        # A prompt that matches no conversation, such as a subagent's, goes on with the first list.
        replies = self._script.replies_for(asked.first_prompt, self._repeat)
        if replies is self._script.replies and self._first and not (self._starts_over and replies):
            replies = self._first
        self._first = self._first or replies
        queue = self._queues.setdefault(id(replies), deque(replies))
        goes_on = asked.follows or (asked.conversation and asked.conversation == self._conversation)
        is_new = not goes_on and all(message.role == "user" for message in asked.messages)
        self._conversation = asked.conversation
        if not queue and self._starts_over and is_new:
            queue.extend(replies)
        return queue.popleft() if queue else refusal("the script has no reply left")

    def reply(self, step: Step, asked: Asked, request_bytes: int) -> Reply:
        reply = Reply(asked.model, 0, id=f"msg_{uuid.uuid4().hex}")
        if step.thinking is not None:
            self._thoughts[signature(step.thinking)] = step.thinking
            reply.parts.append(Thinking(step.thinking, signature(step.thinking)))
        reply.parts += [] if step.text is None else [Text(step.text)]
        reply.parts += [
            ToolUse(f"toolu_{uuid.uuid4().hex[:24]}", c.name, c.input) for c in step.tool_calls
        ]
        reply.raw_stop = step.stop_reason or ("tool_use" if step.tool_calls else "end_turn")
        reply.stop = ANTHROPIC_STOPS.get(reply.raw_stop, "error")
        context = max(1, request_bytes // CHARS_PER_TOKEN)
        reply.usage = self._usage(step, context)
        reply.usage.tier = asked.tier
        if not (step.status or step.fault or asked.is_for_a_title):
            self._cached, self._paused = context, step.stop_reason == "pause_turn"
        return reply

    def _usage(self, step: Step, context: int) -> Usage:
        if counts := step.usage:
            return Usage(counts.input, counts.output, counts.cache_read, counts.cache_write)
        said = len(orjson.dumps(step.model_dump(include={"thinking", "text", "tool_calls"})))
        read = min(self._cached, context - 1)
        return Usage(1, said // CHARS_PER_TOKEN, read, context - 1 - read)
