"""Adding a key to a JSON file, or taking one out, without touching the rest of its text."""

import json
import re
from typing import Any

_SPACE = re.compile(r"[\s\ufeff]*")
_USUAL_MARGIN = "\n  "


def parsed(text: str) -> dict[str, Any]:
    """Raises `ValueError` unless the text is one JSON object."""
    if not isinstance(value := json.loads(text.removeprefix("\ufeff")), dict):
        raise ValueError("it is not a JSON object")
    return value


def with_member(text: str, key: str, value: object) -> str:
    """The new member comes first, with the same margin as the one after it."""
    inside = text.index("{") + 1
    member = f"{json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}"
    margin = text[inside : _past_space(text, inside)]
    added = f"{margin}{member}," if parsed(text) else f"{_USUAL_MARGIN}{member}"
    return text[:inside] + added + text[inside:]


def without_member(text: str, key: str) -> str:
    """It undoes `with_member` exactly, and also works after the agent has rewritten the file."""
    decoder, start = json.JSONDecoder(), text.index("{") + 1
    while text[_past_space(text, start)] == '"':
        name, end = decoder.raw_decode(text, _past_space(text, start))
        _, end = decoder.raw_decode(text, _past_space(text, _past_space(text, end) + 1))
        after = _past_space(text, end) + 1
        if name == key and text[after - 1] == ",":
            return without_member(text[:start] + text[after:], key)
        if name == key:
            return text[:start].removesuffix(",") + text[end:]
        if text[after - 1] != ",":
            break
        start = after
    return text


def _past_space(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at
