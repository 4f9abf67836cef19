"""Working out the usual times in another process, so that a live view never waits for them."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path


def start_renewal(paths: Sequence[Path]) -> "subprocess.Popen[bytes]":
    """`top --once` leaves the times in the cache. The paths must be absolute."""
    quiet = subprocess.DEVNULL
    # With -P, Python imports nothing from the working folder.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "turnclock", "top", "--once", *paths],
        stdin=quiet,
        stdout=quiet,
        stderr=quiet,
        start_new_session=True,
    )
