"""The whole texts of a session's turns, requests and calls, with their secrets masked."""

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import TypedDict

from turnclock.analyzer.metrics.text import START_CHARS, start_of
from turnclock.analyzer.metrics.turns import turns_of
from turnclock.analyzer.model.links import span_id
from turnclock.analyzer.model.session import Prompt, Request, Session, ToolCall
from turnclock.analyzer.sources.secrets import padded, padded_json, unpadded
from turnclock.analyzer.sources.untyped import loose_json

MOST_CHARS = 1_000_000
"""A browser takes seconds to lay out a longer text."""
_MARGIN_CHARS = 20_000  # Lets a secret be recognised where the cut goes through it.
_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_Span = Prompt | Request | ToolCall


class Text(TypedDict):
    name: str
    text: str
    isCut: bool


class Conversation:
    def __init__(self, session: Session) -> None:
        """The session must have been read with its whole text."""
        self._spans: dict[str, _Span] = {}
        self._openers: set[Request] = set()
        for index, thread in enumerate(session.family()):
            turns = [turn for turn in turns_of(thread) if turn.is_real]
            self._openers.update(turn.requests[0] for turn in turns if turn.requests)
            for n, turn in enumerate(turns if index == 0 else (), 1):
                self._spans[span_id(index, ("turn", n))] = turn.prompt
            for n, request in enumerate(thread.requests, 1):
                self._spans[span_id(index, ("request", n))] = request
            for n, call in enumerate(thread.calls, 1):
                self._spans[span_id(index, ("call", n))] = call
        # A secret that a prompt or a call gives away by its name is masked wherever it stands.
        # Searching all the results as well would take up to a second.
        self._known: set[str] = set()
        for span in self._spans.values():
            if isinstance(span, ToolCall):
                padded_json(span.args[:MOST_CHARS], self._known)
            elif isinstance(span, Prompt):
                padded((span.whole or "")[:MOST_CHARS], self._known)
        self._texts = cache(self._masked_texts)

    def texts(self, span: str, line: int) -> list[Text] | None:
        """None if the span is not on that line, because the log has been rewritten since."""
        own = self._spans.get(span)
        return self._texts(own) if own and own.line == line else None

    def reply_starts(self) -> dict[str, str | None]:
        requests = ((key, own) for key, own in self._spans.items() if isinstance(own, Request))
        starts = {
            key: own.texts[0].strip()[: 2 * START_CHARS] for key, own in requests if own.texts
        }
        return {key: start_of(padded(text, set(self._known))) for key, text in starts.items()}

    def spans_with(self, typed: str) -> list[str]:
        """A request's own words are its reply. Its prompt and its calls are spans of their own."""
        wanted = typed.strip().lower()

        def has(span: _Span) -> bool:
            own = (
                _masked(_said(span), set(self._known))
                if isinstance(span, Request)
                else self._texts(span)
            )
            return any(wanted in text["text"].lower() for text in own)

        return [key for key, span in self._spans.items() if has(span)]

    def _masked_texts(self, span: _Span) -> list[Text]:
        known = set(self._known)
        return _masked(list(self._parts(span, known)), known)

    def _parts(self, span: _Span, known: set[str]) -> Iterator[tuple[str, str | None]]:
        if isinstance(span, Prompt):
            yield "Prompt", span.whole
        elif isinstance(span, ToolCall):
            yield "Input", _arguments(span, known)
            yield "Error" if span.is_error else "Result", span.result or span.error
        else:
            if span in self._openers and span.prompt:
                yield "Prompt", span.prompt.whole
            yield from _said(span)
            yield from ((f"Call to {call.name}", _arguments(call, known)) for call in span.calls)


def _said(request: Request) -> list[tuple[str, str | None]]:
    return [("Reply", "\n\n".join(request.texts)), ("Error", request.error)]


def _masked(parts: list[tuple[str, str | None]], known: set[str]) -> list[Text]:
    """A secret that one text gives away by its name is masked in the others too."""
    whole = [
        (name, _COLOURS.sub("", text[: MOST_CHARS + _MARGIN_CHARS])) for name, text in parts if text
    ]
    safe = [padded(text, known) for _, text in whole]
    safe = [padded(text, known) for text in safe] if known else safe
    return [
        Text(name=name, text=unpadded(text[:MOST_CHARS]), isCut=len(text) > MOST_CHARS)
        for (name, _), text in zip(whole, safe, strict=True)
    ]


def _arguments(call: ToolCall, known: set[str]) -> str:
    """Each argument starts a line, and a text keeps its line breaks."""
    arguments = loose_json(padded_json(call.args, known))
    if not isinstance(arguments, dict):
        return _written(arguments)
    written = ((name, _written(value)) for name, value in arguments.items())
    return "\n".join(
        f"{name}:\n{text}\n" if "\n" in text else f"{name}: {text}" for name, text in written
    )


def _written(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
