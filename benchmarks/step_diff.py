"""Times `compare` on two synthetic runs of 2,000 steps, against one `report` on both."""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import orjson

from turnclock.analyzer.model.clock import iso_time

STEPS, ROUNDS = 2000, 7
_START = 1_780_000_000_000


def write_run(path: Path, commands: list[str], chance: random.Random) -> None:
    records: list[object] = [{"type": "session", "id": path.stem, "timestamp": iso_time(_START)}]
    now = _START

    def add(ms: int, **message: object) -> None:
        nonlocal now
        message |= {"timestamp": now, "durationMs": ms}
        now += ms
        entry = {"type": "message", "id": f"{path.stem}{len(records)}", "timestamp": iso_time(now)}
        records.append(entry | {"message": message})

    add(0, role="user", content="Go")
    for number, command in enumerate(commands):
        call = {"type": "toolCall", "id": f"c{number}", "name": "bash"}
        reply = {"content": [call | {"arguments": {"command": command}}], "stopReason": "toolUse"}
        usage = {"input": 1000, "output": 10}
        add(chance.randrange(500, 3000), role="assistant", model="m", usage=usage, **reply)
        add(chance.randrange(3000), role="toolResult", toolCallId=f"c{number}", content="ok")
    path.write_bytes(b"".join(orjson.dumps(record) + b"\n" for record in records))


def seconds(folder: Path, *arguments: str) -> float:
    began = time.perf_counter()
    command = [sys.executable, "-m", "turnclock", *arguments, "a.jsonl", "b.jsonl", "--no-cache"]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


if __name__ == "__main__":
    chance = random.Random(1)
    alike = ["make test"] * STEPS
    shapes = {
        "All steps alike": (alike, alike),
        "All alike, and 70 fewer": (alike, alike[70:]),
        "Two commands in random order": [chance.choices(["ls", "make"], k=STEPS) for _ in "ab"],
        "One command, always with other arguments": [
            [f"cat {side}{number}" for number in range(STEPS)] for side in "ab"
        ],
    }
    print("| Runs | `compare`, against one `report` on both |\n|---|--:|")
    for name, sides in shapes.items():
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            for side, commands in zip("ab", sides, strict=True):
                write_run(folder / f"{side}.jsonl", commands, chance)
            rounds = [
                [seconds(folder, own) for own in ("compare", "report")] for _ in range(ROUNDS)
            ]
        diff, report = map(median, zip(*rounds, strict=True))
        print(f"| {name} | {diff / report:.2f} × ({diff:.2f} s / {report:.2f} s) |")
