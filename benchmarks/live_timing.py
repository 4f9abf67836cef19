"""Holds a live run's durations against the server's and the commands' own clocks."""

import os
import random
import subprocess
import sys
import tempfile
from statistics import median

import orjson

from turnclock.live.servers.scripted.script import Script
from turnclock.live.servers.scripted.server import serving

REQUESTS = 60
_TIMED = 'a=$EPOCHREALTIME; sleep {seconds:.3f}; echo "$a $EPOCHREALTIME"'


def script() -> Script:
    chance = random.Random(1)

    def reply() -> dict[str, object]:
        commands = (_TIMED.format(seconds=chance.uniform(0.02, 0.2)) for _ in range(2))
        calls = [{"name": "bash", "input": {"command": command}} for command in commands]
        return {"toolCalls": calls, "firstTokenMs": 20, "durationMs": chance.uniform(50, 250)}

    return Script.model_validate(
        {"replies": [*(reply() for _ in range(REQUESTS - 1)), {"text": "."}]}
    )


def main() -> int:
    with serving(script()) as server, tempfile.TemporaryDirectory() as home:
        options = ["--base-url", server.url, "--workspace", home, "--format", "json"]
        run = subprocess.run(
            [sys.executable, "-m", "turnclock", "run", "Go", *options],
            env={"PATH": os.environ["PATH"], "HOME": home, "ANTHROPIC_API_KEY": "dummy"},
            cwd=home,
            capture_output=True,
            check=True,
        )
    result = orjson.loads(run.stdout)
    served = zip(result["requests"], server.served_seconds, strict=True)
    stamps = ([float(word) for word in text["text"].split()] for text in result["toolResults"])
    ran = zip(result["toolEvents"], stamps, strict=True)
    errors = {
        ("Requests", 10): [row["durationMs"] - seconds * 1000 for row, seconds in served],
        ("Tool calls", 20): [row["durationMs"] - (end - start) * 1000 for row, (start, end) in ran],
    }
    for (name, target), values in errors.items():
        sizes = [abs(value) for value in values]
        print(
            f"{name}: median error {median(sizes):.1f} ms (target {target}), "
            f"worst {max(sizes):.1f}, first {sizes[0]:.1f}, n={len(sizes)}"
        )
    return any(median(map(abs, values)) >= target for (_, target), values in errors.items())


if __name__ == "__main__":
    sys.exit(main())
