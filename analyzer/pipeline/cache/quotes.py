"""The cache holds no conversation text, so it keeps a question by its place in the log."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from turnclock.analyzer.model.report import SessionReport, threads

Quote = tuple[int, int, int, int]
"""The index of a file, the offset and length of some bytes in it, and how often they are
escaped.
"""
_MOST_BYTES = 64 * 2**20


def with_places(report: SessionReport, files: list[Path]) -> SessionReport:
    """A copy whose questions hold quotes.

    Raises `LookupError` if a text is in none of the files.
    """
    if not any(thread["questions"] for thread in threads(report)):
        return report
    contents = [path.read_bytes() if path.stat().st_size < _MOST_BYTES else b"" for path in files]

    def locate(text: str) -> Quote:
        for spelling, depth in _spellings(text):
            for index, content in enumerate(contents):
                if (offset := content.find(spelling)) >= 0:
                    return index, offset, len(spelling), depth
        raise LookupError

    return _converted(report, locate)


def with_texts(report: SessionReport, files: list[Path]) -> SessionReport:
    def read(quote: Quote) -> str:
        index, offset, length, depth = quote
        with files[index].open("rb") as file:
            file.seek(offset)
            text = file.read(length).decode()
        for _ in range(depth):
            text = json.loads(f'"{text}"')
        return text

    return _converted(report, read) if any(t["questions"] for t in threads(report)) else report


def _spellings(text: str) -> Iterator[tuple[bytes, int]]:
    """Some agents write a call's arguments as JSON inside a JSON string."""
    for only_ascii in (False, True):
        once = json.dumps(text, ensure_ascii=only_ascii)[1:-1]
        yield once.encode(), 1
        yield json.dumps(once, ensure_ascii=False)[1:-1].encode(), 2


def _converted(report: SessionReport, convert: Callable[[Any], Any]) -> SessionReport:
    return {
        **report,
        "questions": [
            {
                "question": convert(question["question"]),
                "options": [convert(option) for option in question["options"]],
                "answer": None if question["answer"] is None else convert(question["answer"]),
            }
            for question in report["questions"]
        ],
        "subagents": [_converted(subagent, convert) for subagent in report["subagents"]],
    }
