"""Runs `report` on oversized input, under a cap of 1 GiB of data and 60 s of CPU."""

import gzip
import resource
import tempfile
from collections.abc import Callable, Iterator
from itertools import chain, repeat
from pathlib import Path

from benchmarks.measure import TURNCLOCK, measure, pi_lines, write


def cap() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def around(*middle: Iterator[bytes]) -> Iterator[bytes]:
    return chain(pi_lines(1), *middle, list(pi_lines(2))[4:])


def bomb(path: Path) -> Path:
    member = gzip.compress(b"\n" * 2**26)
    return write(path, chain([gzip.compress(b"".join(pi_lines(1)))], repeat(member, 160)))


def small_files(path: Path) -> Path:
    path.mkdir()
    for number in range(20_000):
        write(path / f"{number}.jsonl", pi_lines(2, name=str(number)))
    return path


CASES: dict[str, Callable[[Path], Path]] = {
    "A 30 MB line": lambda path: write(path, pi_lines(1, chars=30_000_000)),
    "A 600 MB line": lambda path: write(path, around(repeat(b"x" * 10**6, 600), iter([b"\n"]))),
    "A million levels of nesting": lambda path: write(
        path, around(iter([b'{"a":' * 10**6 + b"\n"]))
    ),
    "A million broken lines in a row": lambda path: write(
        path, around(repeat(b'{"type": "mess\n', 10**6))
    ),
    "10 GB of gzipped blank lines": bomb,
    "100,000 parallel calls": lambda path: write(path, pi_lines(1, calls=100_000)),
    "100,000 requests": lambda path: write(path, pi_lines(100_000)),
    "20,000 small files": small_files,
}

if __name__ == "__main__":
    print("| Input | Time | Memory | Exit |\n|---|--:|--:|--:|")
    for name, make in CASES.items():
        with tempfile.TemporaryDirectory() as scratch:
            log = make(Path(scratch, "log.jsonl"))
            took = measure([*TURNCLOCK, "report", log, "--format", "jsonl"], before=cap)
        print(f"| {name} | {took.seconds:.1f} s | {took.mib:.0f} MiB | {took.code} |")
