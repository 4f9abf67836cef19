"""JSON and JSON lines, written in pieces: a long session's text would double the memory used."""

from collections.abc import Iterable, Iterator
from typing import Any

import orjson

from turnclock.analyzer.model.table import Rows

_PIECE = 1000


def indented(value: object) -> Iterator[bytes]:
    yield from _pieces(value, b"\n", b"  ")
    yield b"\n"


def lines(values: Iterable[object]) -> Iterator[bytes]:
    for value in values:
        yield from _pieces(value, b"", b"")
        yield b"\n"


def plain_data(value: Any) -> Any:
    """A report in which every table is a list, for a program that expects only JSON's types."""
    if isinstance(value, dict):
        return {key: plain_data(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(plain_data, value))
    return list(value) if isinstance(value, Rows) else value


def _pieces(value: object, margin: bytes, step: bytes) -> Iterator[bytes]:
    """The same bytes as one call of orjson would give."""
    inner = margin + step
    if isinstance(value, dict) and _is_long(value):
        for index, (key, item) in enumerate(value.items()):
            yield (b"," if index else b"{") + inner + orjson.dumps(key) + (b": " if step else b":")
            yield from _pieces(item, inner, step)
        yield margin + b"}"
    elif isinstance(value, list | Rows) and _is_long(value):
        for index, item in enumerate(value):
            yield (b"," if index else b"[") + inner
            yield from _pieces(item, inner, step)
        yield margin + b"]"
    else:
        yield orjson.dumps(value, list, orjson.OPT_INDENT_2 if step else 0).replace(b"\n", margin)


def _is_long(value: object) -> bool:
    """Only sessions, and the tables in them, grow with the logs."""
    if isinstance(value, dict):
        return any(_is_long(value.get(key)) for key in ("sessions", "requests", "toolEvents"))
    if isinstance(value, list):
        return any(isinstance(item, dict) and "timing" in item for item in value[:1])
    return isinstance(value, Rows) and len(value) > _PIECE
