"""Reading JSON whose shape is not known in advance."""

from typing import Any

import msgspec


def loose_json(data: bytes | str) -> Any:
    """The JSON value, or the text itself where it is not JSON."""
    try:
        return msgspec.json.decode(data)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError):
        return data if isinstance(data, str) else data.decode("utf-8", "replace")


def text_field(record: object, *keys: str) -> str | None:
    """The string at a path of keys, if there is one."""
    for key in keys:
        record = record.get(key) if isinstance(record, dict) else None
    return record if isinstance(record, str) else None
