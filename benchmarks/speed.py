"""Times turnclock against parsing alone, and against ccusage, and prints the ratios.

COPIES is 1 GB of repeated sessions, in the subfolders claude/projects, codex/sessions and pi.
HISTORY is a real history with a subfolder for each agent, such as claude-code. Repeats flatter a
cache, so the main column is for 1 GB that holds all of HISTORY and is filled up from COPIES.
"""

import argparse
import os
import random
import shutil
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp

from benchmarks import parse_only
from benchmarks.measure import TURNCLOCK, Measured, measure, pi_lines, write
from turnclock.analyzer.metrics.changes import ChangeTracker
from turnclock.analyzer.output.render.waterfall import GrowingWaterfall
from turnclock.analyzer.pipeline.follow import Follower
from turnclock.cli.options import SAMPLE_LOG

_FLOOR = "Parsing alone"
_PLACES = {"claude-code": "claude/projects", "codex": "codex/sessions"}
_LATER = (
    "report",
    "report --last",
    "report --summary --format json",
    "report --by model",
    "report --by day",
    "report --by session",
    "check --max cost=25 --max empty-stops=0",
    "check --max tool-time=1m --max p95:request-time=10s",
    "report --format json",
)


def in_turn(commands: dict[str, Callable[[], Measured]], rounds: int) -> dict[str, Measured]:
    """Medians. Taking turns spreads a busy machine's noise over all of them."""
    runs = [{name: run() for name, run in commands.items()} for _ in range(rounds + 1)][1:]
    for name, result in runs[0].items():
        if result.code:
            sys.exit(f"{name} failed: {result.errors}")
    return {
        name: Measured(median(r[name].seconds for r in runs), max(r[name].mib for r in runs), 0, "")
        for name in commands
    }


def report(path: Path, *options: str) -> Callable[[], Measured]:
    return partial(measure, [*TURNCLOCK, "report", path, *options])


def ratio(label: str, target: str, ours: Measured, theirs: Measured) -> None:
    times = f"{ours.seconds:.2f} s / {theirs.seconds:.2f} s"
    print(f"| {label} | {target} | {ours.seconds / theirs.seconds:.2f} × ({times}) |")


def mixed(history: Path, copies: Path | None, target: Path) -> Path:
    """Lays the logs out as the agents do, which ccusage needs."""
    for agent in history.iterdir():
        shutil.copytree(agent, target / _PLACES.get(agent.name, agent.name) / "history")
    room = 10**9 - sum(path.stat().st_size for path in target.rglob("*") if path.is_file())
    files = sorted(copies.rglob("*.jsonl")) if copies else []
    for path in random.Random(0).sample(files, len(files)):
        if copies and (room := room - path.stat().st_size) > 0:
            (copy := target / path.relative_to(copies)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
    return target


def corpus(logs: Path, ccusage: Path | None, home: Path) -> dict[str, Measured]:
    def run(command: str, cache: Path | None = home / "cache") -> Measured:
        """Without a cache, it starts with an empty one."""
        name, *options = command.split()
        environment = {"HOME": str(home), "TURNCLOCK_CACHE_DIR": str(cache or mkdtemp(dir=home))}
        measured = measure([*TURNCLOCK, name, logs, *options], environment)
        return replace(measured, code=0) if name == "check" and measured.code != 2 else measured

    commands: dict[str, Callable[[], Measured]] = {
        _FLOOR: partial(measure, [sys.executable, parse_only.__file__, logs]),
        "First `report`": partial(run, "report", None),
        **{f"Later `{command}`": partial(run, command) for command in _LATER},
    }
    if ccusage:
        places = {"CLAUDE_CONFIG_DIR": "claude", "CODEX_HOME": "codex", "PI_AGENT_DIR": "pi"}
        environment = {"HOME": str(home)} | {key: str(logs / sub) for key, sub in places.items()}
        commands["ccusage"] = partial(
            measure, [ccusage, "session", "--offline", "--json"], environment
        )
    return in_turn(commands, 3)


def corpora(copies: Path, history: Path, ccusage: Path | None, home: Path) -> None:
    folders = {
        "History and copies": mixed(history, copies, home / "both"),
        "History": mixed(history, None, home / "history"),
        "Copies": copies,
    }
    columns = [corpus(logs, ccusage, home) for logs in folders.values()]
    print(f"| Work | {' | '.join(folders)} |\n|---|--:|--:|--:|")
    print(f"| {_FLOOR} | {' | '.join(f'{took[_FLOOR].seconds:.2f} s' for took in columns)} |")
    for name in [*columns[0]][1:]:
        cells = (
            f"{t[name].seconds / t[_FLOOR].seconds:.2f} ×, {t[name].mib:.0f} MiB" for t in columns
        )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def one_session(folder: Path) -> None:
    logs = {mb: write(folder / f"{mb}.jsonl", pi_lines(mb * 140, chars=6700)) for mb in (50, 500)}
    commands = {str(mb): report(log, "--no-cache") for mb, log in logs.items()}
    took = in_turn({**commands, "json": report(logs[500], "--no-cache", "--format", "json")}, 2)
    memory = f"{took['500'].mib:.0f} MiB as text, {took['json'].mib:.0f} MiB as JSON"
    print(f"| One 500 MB session | 250 MiB | {memory} |")
    ratio("The same, against 50 MB", "10 ×", took["500"], took["50"])


def following(folder: Path) -> None:
    """From appending a request to a long log until its row is ready to print."""
    lines = list(pi_lines(20_010))
    log = write(folder / "growing.jsonl", iter(lines[:-20]))
    follower, tracker, rows = Follower(log, None, False), ChangeTracker(), GrowingWaterfall()
    seconds = []
    for line in [b"", *lines[-20:]]:
        with log.open("ab") as file:
            file.write(line)
        began = time.perf_counter()
        rows.rows(tracker.changes(follower.poll()[0]), 80)
        seconds.append(time.perf_counter() - began)
    print(f"| `--follow`: a new line after 20,000 requests | 0.2 s | {median(seconds[1:]):.2f} s |")


def start_up() -> None:
    commands: dict[str, Callable[[], Measured]] = {
        "imports": partial(measure, [sys.executable, "-c", "import typer, orjson, rich.table"]),
        "report": report(SAMPLE_LOG),
        "help": partial(measure, [*TURNCLOCK, "--help"]),
    }
    took = in_turn(commands, 30)
    ratio("The bakery report, against the imports", "2 ×", took["report"], took["imports"])
    ratio("`--help`, against the imports", "2 ×", took["help"], took["imports"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("copies", type=Path, metavar="COPIES")
    parser.add_argument("history", type=Path, metavar="HISTORY")
    parser.add_argument("--ccusage", type=Path, help="its binary")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        corpora(arguments.copies.resolve(), arguments.history, arguments.ccusage, Path(scratch))
        os.environ["TURNCLOCK_CACHE_DIR"] = str(Path(scratch, "cache"))
        print("\n| Work | Target | Measured |\n|---|---|---|")
        one_session(Path(scratch))
        following(Path(scratch))
        start_up()


if __name__ == "__main__":
    main()
