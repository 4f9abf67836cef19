"""What the typed views of a log's JSON share: field types, small views and conversions."""

from datetime import datetime
from typing import Annotated, Any

import msgspec

from turnclock.analyzer.model.session import Usage
from turnclock.analyzer.sources.untyped import text_field

# Bounds keep a corrupt number from becoming a figure, and every sum within 64 bits.
_LONGEST_MS = 1e11
Time = Annotated[datetime, msgspec.Meta(tz=True)]
EpochMs = Annotated[float, msgspec.Meta(ge=0, le=253_402_300_799_999)]
Millis = Annotated[float, msgspec.Meta(ge=0, le=_LONGEST_MS)]
Tokens = Annotated[int, msgspec.Meta(ge=0, le=10**12)]
Dollars = Annotated[float, msgspec.Meta(ge=0, le=1e9)]

ABSENT = msgspec.Raw()


class Fields(msgspec.Struct, gc=False):
    """Base of the typed views of a log's JSON. Fields that a view does not name are skipped."""


class Text(Fields):
    """A part of a message or of a result."""

    text: str | None = None


class ErrorText(Fields):
    message: str | None = None


class ToolResponse(Fields):
    """A tool's result, in the form of Gemini's API."""

    output: Any = None
    error: Any = None

    def text(self) -> str:
        return text_field(self.output) or text_field(self.error) or ""


def text_of(content: str | list[Any] | Fields | None) -> str:
    """The text of content that is either a string or a list of parts with a `text` field."""
    if isinstance(content, list):
        return "".join([part.text for part in content if part.text])
    return content if isinstance(content, str) else ""


def inclusive_usage(
    all_input: int,
    output: int | None,
    read: int,
    written: int = 0,
    model: str | None = None,
    reasoning: int | None = None,
) -> Usage:
    """Converts counts whose input includes the tokens read from and written to the cache."""
    uncached = max(0, all_input - read - written)
    return Usage(uncached, output, read, written, model=model, reasoning=reasoning)


def rounded(ms: float | None) -> int | None:
    return None if ms is None else round(ms)


def millis(value: object) -> int | None:
    """Reads an optional duration. An odd value gives None, so that its record is still used."""
    return round(value) if isinstance(value, int | float) and 0 <= value <= _LONGEST_MS else None
