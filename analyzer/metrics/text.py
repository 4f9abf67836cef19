"""The short pieces of conversation that reports show. All of them are masked here, and then cut.

Only the title is ever stored.
"""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from turnclock.analyzer.metrics.turns import turns_of
from turnclock.analyzer.model.codes import ARGUMENT, CUT_TEXTS
from turnclock.analyzer.model.session import Request, Session, ToolCall
from turnclock.analyzer.model.table import Columns, packed
from turnclock.analyzer.sources.arguments import ARGUMENT_CHARS, argument_of
from turnclock.analyzer.sources.secrets import masked
from turnclock.analyzer.wording.clip import clipped

if TYPE_CHECKING:
    from turnclock.analyzer.model.record import Record

_SUMMARY_CHARS = 80
START_CHARS = 200
_ERROR_CHARS = 400


def add_text(record: "Record", session: Session) -> None:
    typed = [turn.prompt.text for turn in turns_of(session) if turn.is_real]
    cut = [_too_long({"prompt": (text, START_CHARS)}) for text in typed]
    record["turns"] |= packed({"prompt": list(map(start_of, typed)), CUT_TEXTS: cut})
    record["requests"] |= packed(request_text(session.requests))
    record["toolEvents"] |= packed(call_text(session.calls))
    record["questions"] = [
        {
            "question": masked(q.question),
            "options": list(map(masked, q.options)),
            "answer": q.answer and masked(q.answer),
        }
        for q in session.questions
    ]
    for subagent in zip(record["subagents"], session.subagents, strict=True):
        add_text(*subagent)


def start_of(text: str | None) -> str | None:
    return text and masked(text[: 2 * START_CHARS])[:START_CHARS]


def title_of(session: Session) -> str | None:
    """A local command such as /clear names a session only if nothing else was typed."""
    typed = sorted((p for p in session.prompts if p.text), key=lambda prompt: prompt.command)
    own = " ".join((session.title or "").split())
    return start_of(own or (typed[0].text if typed else None))


def request_text(requests: Iterable[Request]) -> Columns:
    return {"errorMessage": [request.error and masked(request.error) for request in requests]}


def call_text(calls: Sequence[ToolCall]) -> Columns:
    unmasked = list(map(argument_of, calls))
    arguments = [argument and masked(argument) for argument in unmasked]
    return {
        CUT_TEXTS: [
            _too_long(
                {ARGUMENT: (argument, ARGUMENT_CHARS), "errorMessage": (call.error, _ERROR_CHARS)}
            )
            for argument, call in zip(unmasked, calls, strict=True)
        ],
        ARGUMENT: arguments,
        "summary": [argument and _summary(argument) for argument in arguments],
        "errorMessage": [call.error and _ends_of(masked(call.error)) for call in calls],
    }


def _too_long(texts: dict[str, tuple[str | None, int]]) -> list[str]:
    return [name for name, (text, most) in texts.items() if len(text or "") > most]


def _summary(argument: str) -> str:
    return clipped(" ".join(argument.split()), _SUMMARY_CHARS)


def _ends_of(error: str) -> str:
    half = _ERROR_CHARS // 2
    return error if len(error) <= _ERROR_CHARS else f"{error[:half]} … {error[-half:]}"
