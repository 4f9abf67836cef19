"""Keys that change whenever anything does that a result depends on."""

import os
import sys
import time
from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from xxhash import xxh3_128, xxh3_128_digest

# A file that changes twice within one tick of its file system's clock keeps its times. Some file
# systems tick every few milliseconds, and those that store whole seconds every one or two.
_FINE_TICK_NS = 50_000_000
_COARSE_TICK_NS = 2_500_000_000
_LIBRARIES = ("genai_prices", "msgspec")


def key_of(facts: object, files: Iterable[Path]) -> bytes | None:
    """None if one of the files changed so recently that a further change might not show."""
    states: list[object] = [_build(), facts]
    for path in files:
        try:
            status = os.stat(path)
        except OSError as error:
            states.append(error.errno)
            continue
        tick = _FINE_TICK_NS if status.st_ctime_ns % 10**9 else _COARSE_TICK_NS
        if abs(time.time_ns() - status.st_ctime_ns) < tick:
            return None
        # A program can set a file's mtime back, but not its ctime. Windows has no such time.
        content = _digest(path) if sys.platform == "win32" else status.st_ctime_ns
        states.append((status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, content))
    return xxh3_128_digest(ascii(states).encode())


def _digest(path: Path) -> str:
    digest = xxh3_128()
    try:
        with path.open("rb") as file:
            for piece in iter(lambda: file.read(2**20), b""):
                digest.update(piece)
    except OSError as error:
        return str(error.errno)
    return digest.hexdigest()


@cache
def _build() -> str:
    """Two builds may share a version number, so this goes by the code itself."""
    digest = xxh3_128(sys.version.encode())
    for path in sorted(Path(__file__).parents[2].rglob("*.py")):
        digest.update(path.read_bytes())
    for spec in filter(None, map(find_spec, _LIBRARIES)):
        for path in sorted(Path(spec.origin or "").parent.glob("*.py")):
            digest.update(ascii((path.name, path.stat().st_size, path.stat().st_ctime_ns)).encode())
    return digest.hexdigest()
