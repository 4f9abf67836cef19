"""Standard output and standard error, which may be pipes that someone has closed."""

import os
import sys
from collections.abc import Iterable
from typing import TextIO

from turnclock.analyzer.output.render.plain import plain


def emit(chunks: Iterable[bytes], stream: TextIO | None = None) -> bool:
    """Always UTF-8. A closed pipe must not change the exit code, so it only returns False."""
    stream = stream or sys.stdout
    try:
        stream.flush()
        for chunk in chunks:
            stream.buffer.write(chunk)
        stream.buffer.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return False
    return True


def say(message: str) -> None:
    emit([plain(message).encode() + b"\n"], sys.stderr)
