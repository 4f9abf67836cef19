"""JSON and JSON lines, written in pieces: a long session's text would double the memory used."""

from collections.abc import Iterable, Iterator

import orjson

_PIECE = 1000


def indented(value: object) -> Iterator[bytes]:
    yield from _pieces(value, b"\n", b"  ")
    yield b"\n"


def lines(values: Iterable[object]) -> Iterator[bytes]:
    for value in values:
        yield from _pieces(value, b"", b"")
        yield b"\n"


def _pieces(value: object, margin: bytes, step: bytes) -> Iterator[bytes]:
    """The same bytes as one call of orjson would give."""
    inner = margin + step
    if isinstance(value, dict) and _is_long(value):
        for index, (key, item) in enumerate(value.items()):
            yield (b"," if index else b"{") + inner + orjson.dumps(key) + (b": " if step else b":")
            yield from _pieces(item, inner, step)
        yield margin + b"}"
    elif isinstance(value, list) and _is_long(value):
        for index, item in enumerate(value):
            yield (b"," if index else b"[") + inner
            yield from _pieces(item, inner, step)
        yield margin + b"]"
    else:
        yield orjson.dumps(value, option=orjson.OPT_INDENT_2 if step else 0).replace(b"\n", margin)


def _is_long(value: object) -> bool:
    """Only sessions, and the lists in them, grow with the logs."""
    if isinstance(value, dict):
        return any(
            _is_long(value[key]) for key in ("sessions", "requests", "toolEvents") if key in value
        )
    return isinstance(value, list) and (len(value) > _PIECE or any(map(_is_long, value)))
