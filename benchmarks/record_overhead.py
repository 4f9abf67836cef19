"""Prints how much longer a command takes under `turnclock record`, report included."""

import os
import sys
import tempfile
from functools import partial

from benchmarks.measure import TURNCLOCK, measure
from benchmarks.speed import in_turn
from benchmarks.truth import TELEMETRY

_LOGS = TELEMETRY / "gemini-0.72.0" / "subagents" / "logs"
_AGENT = """
import os, shutil, sys, time, urllib.request
time.sleep(1)
shutil.copytree(sys.argv[1], os.path.expanduser("~/.gemini/tmp"), dirs_exist_ok=True,
                copy_function=shutil.copyfile, ignore=lambda *_: ["telemetry.jsonl"])
if url := os.environ.get("GEMINI_TELEMETRY_OTLP_ENDPOINT"):
    for body in open(sys.argv[1] + "/telemetry.jsonl", "rb"):
        urllib.request.urlopen(url + "/v1/logs", body)
"""


def main() -> None:
    """The command waits for a second, and then sends a recorded session's telemetry all at once."""
    with tempfile.TemporaryDirectory() as home:
        os.chdir(home)
        agent = [sys.executable, "-c", _AGENT, _LOGS]
        recorded = [*TURNCLOCK, "record", "--agent", "gemini", "--", *agent]
        commands = {"alone": agent, "recorded": recorded}
        took = in_turn({n: partial(measure, c, {"HOME": home}) for n, c in commands.items()}, 9)
    alone, under = took["alone"].seconds, took["recorded"].seconds
    print(f"`record` adds {under - alone:.2f} s ({under:.2f} s against {alone:.2f} s)")


if __name__ == "__main__":
    main()
