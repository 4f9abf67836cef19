"""The times and working folders that a log's first and last bytes mention, whatever its format."""

import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from turnclock.analyzer.model.clock import epoch_ms
from turnclock.analyzer.sources.untyped import loose_json

_PIECES = (2**13, 2**17)
_TIME = re.compile(rb'"(2\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d[.\d]{0,10}(?:Z|[+-]\d\d:\d\d))"')
_FOLDER = re.compile(rb'"cwd": ?("(?:[^"\\]|\\.)+")')
_ENOUGH_TIMES = 2


class Peek(NamedTuple):
    earliest: int
    latest: int
    folders: list[str]


def peek(path: Path) -> Peek | None:
    """None if either end shows no time, as in a compressed file."""
    with suppress(OSError, ValueError), path.open("rb") as file:
        size = file.seek(0, 2)
        for piece in _PIECES:
            file.seek(0)
            start = file.read(piece)
            file.seek(max(0, size - piece))
            first, last = _times(start), _times(file.read(piece))
            if min(len(first), len(last)) >= _ENOUGH_TIMES:
                folders = [str(loose_json(text)) for text in set(_FOLDER.findall(start))]
                return Peek(min(first + last), max(first + last), folders)
    return None


def _times(data: bytes) -> list[int]:
    """One log writes its times in one form, so as text they sort in order."""
    texts = sorted(_TIME.findall(data))
    return [
        epoch_ms(datetime.fromisoformat(text.decode())) or 0 for text in texts[:1] + texts[1:][-1:]
    ]
