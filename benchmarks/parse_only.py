"""The yardstick for speed: every line of a folder through orjson, on all cores, and no more."""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import orjson


def parse_file(path: Path) -> None:
    with open(path, "rb", 2**20) as file:
        for line in file:
            orjson.loads(line)


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        list(pool.map(parse_file, Path(sys.argv[1]).rglob("*.jsonl"), chunksize=4))
