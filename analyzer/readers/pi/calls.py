"""The tools of pi and its forks: which they are, when they ran and how they ended."""

import re

import msgspec

from turnclock.analyzer.model.session import Question, ToolCall
from turnclock.analyzer.readers.agent import Tools
from turnclock.analyzer.readers.fields import text_of
from turnclock.analyzer.readers.pi.records import Message
from turnclock.analyzer.sources.untyped import loose_json, text_field

TOOLS = Tools(
    questions=("AskUserQuestion", "ask"),
    subagents=("task", "sessions_spawn", "subagent"),
    polling=("wait", "process"),
    shells=("bash", "Bash", "exec", "powershell", "shell", "local_shell"),
    reading=("read", "Read", "grep", "Grep", "find", "glob", "Glob", "ls", "Ls"),
    editing=("edit", "Edit", "write", "Write", "apply_patch"),
    files=("read", "Read", "edit", "Edit", "write", "Write", "ls", "Ls"),
    timeout=("timeout", 1000),
)
# OpenClaw writes this in place of a lost result, but only at the next prompt, so its time is wrong.
STAND_IN = "[openclaw] missing tool result"
_OUTCOME, _OUTCOME_BYTES = re.compile(rb'"(?:status|ok)":'), 2000
_FAILED = (
    "error",
    "failed",
    "failure",
    "timeout",
    "timed_out",
    "blocked",
    "denied",
    "forbidden",
    "unavailable",
)


def place_call(
    call: ToolCall, message: Message, at: int | None, before: int | None, is_alone: bool
) -> None:
    """`before` is the previous result's time. `is_alone` says that its reply made no other call."""
    start = call.start if message.startedAt is None else round(message.startedAt)
    if message.durationMs is not None:
        length = round(message.durationMs)
        # Results of a parallel batch all carry the slowest call's time. A call that fits
        # behind the result before it ran after that one.
        ran_later = before is not None and at is not None and before + length <= at
        if message.startedAt is None and at is not None and (start is None or ran_later):
            start = at - length
        call.place(start, None if start is None else start + length, "measured")
    elif message.startedAt is not None:
        call.place(start, at, "measured")
    else:
        call.place(start, at, "inferred" if is_alone else "upperBound")
        call.firm = True


def says_it_failed(details: msgspec.Raw) -> bool:
    """OpenClaw's tools report most failures in their details, and leave `isError` false."""
    if not details or not _OUTCOME.search(details, 0, _OUTCOME_BYTES):
        return False
    if not isinstance(said := loose_json(bytes(details)), dict):
        return False
    return (
        said.get("ok") is False
        or text_field(said, "status") in _FAILED
        or bool(said.get("exitCode"))
    )


def answer_to(message: Message, question: Question) -> str | None:
    details = loose_json(bytes(message.details))
    if isinstance(details, dict) and "answer" in details:
        return text_field(details, "answer")
    if message.isError:
        return None
    text = text_of(message.content)
    if isinstance(answers := loose_json(text), dict):
        return text_field(answers, question.question)
    named = [label for label in question.options if label in text]
    return max(named, key=len) if named else text or None
