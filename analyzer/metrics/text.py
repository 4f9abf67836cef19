"""The short pieces of conversation that some reports show. They are never stored."""

from collections.abc import Iterable, Sequence

from turnclock.analyzer.metrics.turns import turns_of
from turnclock.analyzer.model.record import Record
from turnclock.analyzer.model.report import ARGUMENT
from turnclock.analyzer.model.session import Request, Session, ToolCall
from turnclock.analyzer.model.table import Columns, packed
from turnclock.analyzer.sources.arguments import argument_of

_SUMMARY_CHARS = 80


def add_text(record: Record, session: Session) -> None:
    prompts = [turn.prompt.text for turn in turns_of(session) if turn.is_real]
    record["turns"] |= packed({"prompt": prompts})
    record["requests"] |= packed(request_text(session.requests))
    record["toolEvents"] |= packed(call_text(session.calls))
    record["questions"] = [
        {"question": q.question, "options": q.options, "answer": q.answer}
        for q in session.questions
    ]
    for subagent in zip(record["subagents"], session.subagents, strict=True):
        add_text(*subagent)


def request_text(requests: Iterable[Request]) -> Columns:
    return {"errorMessage": [request.error for request in requests]}


def call_text(calls: Sequence[ToolCall]) -> Columns:
    arguments = list(map(argument_of, calls))
    return {
        ARGUMENT: arguments,
        "summary": [argument and _summary(argument) for argument in arguments],
        "errorMessage": [call.error for call in calls],
    }


def _summary(argument: str) -> str:
    text = " ".join(argument[: 4 * _SUMMARY_CHARS].split())
    return text if len(text) <= _SUMMARY_CHARS else text[: _SUMMARY_CHARS - 1] + "…"
