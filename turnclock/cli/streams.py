"""Standard output and standard error, which may be pipes that someone has closed."""

import os
import re
import signal
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TextIO

from turnclock.analyzer.output.render.plain import plain, without_commands
from turnclock.analyzer.sources.secrets import masked

# Text has been made harmless before it gets here. In JSON, an escape does that and keeps the value.
_CI_COMMAND = re.compile(rb"##(?=\w*\[)")


def replace_closed_streams() -> None:
    """Output to a stream that was closed before the start is dropped, as for a closed pipe."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_WRONLY), "w"))


def emit(chunks: Iterable[bytes], stream: TextIO | None = None) -> bool:
    """Always UTF-8. A closed pipe must not change the exit code, so it only returns False."""
    stream = stream or sys.stdout
    try:
        stream.flush()
        for chunk in chunks:
            stream.buffer.write(_CI_COMMAND.sub(rb"#\\u0023", chunk) if b"##" in chunk else chunk)
        stream.buffer.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return False
    return True


def print_line(text: str, stream: TextIO | None = None) -> None:
    emit([without_commands(plain(masked(text))).encode() + b"\n"], stream)


def say(message: str) -> None:
    print_line(message, sys.stderr)


def is_heard() -> bool:
    """False if messages are thrown away, as are those of a command in the background."""
    return not os.path.samestat(os.fstat(2), os.stat(os.devnull))


def wait_for_stop(announce: Callable[[], None]) -> None:
    """Ctrl-C and SIGTERM are the normal ways to end a server, so they are no error."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        announce()
        while True:
            time.sleep(3600)
