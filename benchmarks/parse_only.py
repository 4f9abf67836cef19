"""The yardstick for speed: every line of a folder through orjson, on all cores, and no more."""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import orjson


def parse_file(path: Path) -> None:
    with open(path, "rb", 2**20) as file:
        for line in file:
            try:  # noqa: SIM105 (`suppress` would slow the baseline down)
                orjson.loads(line)
            except orjson.JSONDecodeError:  # Real logs have a few broken lines.
                pass


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        list(pool.map(parse_file, Path(sys.argv[1]).rglob("*.jsonl"), chunksize=4))
