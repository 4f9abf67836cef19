"""JSON and JSON lines."""

from collections.abc import Iterable, Iterator

import orjson


def indented(value: object) -> Iterator[bytes]:
    yield orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def lines(values: Iterable[object]) -> Iterator[bytes]:
    for value in values:
        yield orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE)
