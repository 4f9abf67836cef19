"""Recovering whole records from a line that is not one clean JSON value."""

import json
import re
from collections.abc import Iterator
from typing import Any

from turnclock.analyzer.model.errors import UnreadableLog


def _number(text: str) -> float:
    """A tool that holds every number as a float saves 1200 as 1200.0."""
    number = float(text)
    return int(number) if number.is_integer() else number


_DECODER = json.JSONDecoder(parse_float=_number, parse_constant=lambda _: None)
_FILLER = re.compile(r"[\s\x00\x1a\ufeff]*")
_BETWEEN_VALUES = re.compile(r"[\s\ufeff,\[\]]*")
_SURROGATE = "[\ud800-\udfff]"
_RESCAN_BUDGET_CHARS = 20_000_000


def salvage(line: bytes) -> tuple[list[bytes], str | None]:
    """The line's records as clean JSON, and why some of the line was lost, if it was."""
    text = line.decode("utf-8", "replace")
    records: list[bytes] = []
    problem = None
    position = _skip(_FILLER, text, 0)
    rescans = min(200, _RESCAN_BUDGET_CHARS // (len(text) + 1) + 1)
    while position < len(text):
        try:
            value, end = _DECODER.raw_decode(text, position)
        except RecursionError:
            return records, "nested too deeply"
        except ValueError:
            value, end = None, position + 1
        if isinstance(value, dict) and (problem is None or _ends_the_line(value, text, end)):
            records.append(clean_json(value))
            position = _skip(_FILLER, text, end)
            continue
        # A crash can leave half a record with a whole one right behind it.
        problem = "not valid JSON" if line.endswith(b"\n") else "cut off before its end"
        position, rescans = text.find('{"', end), rescans - 1
        if position < 0 or rescans < 0:
            break
    return records, problem


def split_document(data: bytes) -> Iterator[tuple[int, bytes]]:
    """The objects of indented JSON or of an array, each with the line it starts on."""
    text = data.decode("utf-8", "replace")
    line, counted_to = 1, 0
    position = _skip(_BETWEEN_VALUES, text, 0)
    while position < len(text):
        line, counted_to = line + text.count("\n", counted_to, position), position
        try:
            value, end = _DECODER.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            at = getattr(error, "lineno", line)
            raise UnreadableLog(f"the JSON document is cut or broken at line {at}") from error
        yield line, clean_json(value)
        position = _skip(_BETWEEN_VALUES, text, end)


def _skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position


def _ends_the_line(value: dict[str, Any], text: str, end: int) -> bool:
    """Tell a whole record from an object inside the torn one."""
    return "timestamp" in value and _skip(_FILLER, text, end) == len(text)


def clean_json(value: object) -> bytes:
    """JavaScript writes lone surrogates. One replacement character each keeps every length."""
    import orjson  # The status line has no time to import it.

    try:
        return orjson.dumps(value)
    except TypeError:
        return re.sub(_SURROGATE, "\ufffd", json.dumps(value, ensure_ascii=False)).encode()
