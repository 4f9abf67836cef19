"""A thread's requests as samples for tables, and its conversation as a transcript."""

from collections import defaultdict

from turnclock.analyzer.metrics.turns import turns_of
from turnclock.analyzer.model.extras import CallText, Sample, Transcript
from turnclock.analyzer.model.report import RequestRow
from turnclock.analyzer.model.session import Session, ToolCall

_WHOLE = ("stop", "toolUse", "length")


def samples_of(thread: Session) -> list[Sample]:
    # A failure often names no model. Left unnamed, it would be missing from the model's rate.
    model = next((request.model for request in thread.requests if request.model), None)
    return [
        Sample(
            r.model or model,
            r.duration,
            r.usage.output if r.usage else None,
            r.stop == "error",
            not r.calls and r.is_empty_stop,
            r.first_token_ms,
            r.precision == "upperBound",
            r.stop in _WHOLE,
            r.context,
        )
        for r in (thread.requests if thread.lists_every_request else ())
    ]


def samples_in(rows: list[RequestRow]) -> list[Sample]:
    """The same from a report, which may have been saved."""
    return [
        Sample(
            row["model"],
            row["durationMs"],
            row["outputTokens"],
            row["stopReason"] == "error",
            row["emptyStop"],
            row["firstTokenMs"],
            row["precision"] == "upperBound",
            row["stopReason"] in _WHOLE,
            row["contextTokens"],
        )
        for row in rows
    ]


def transcript_of(thread: Session) -> Transcript:
    asked: dict[ToolCall, list[str]] = defaultdict(list)
    for question in thread.questions:
        asked[question.call].append(question.question)
    return Transcript(
        [text for request in thread.requests if request.stop != "error" for text in request.texts],
        ["\n".join(turn.requests[-1].texts) for turn in turns_of(thread) if turn.answered],
        [
            CallText(c.id, c.name, c.args, c.finished, c.is_error, c.result, asked[c])
            for c in thread.calls
        ],
        thread.omits_text,
    )
