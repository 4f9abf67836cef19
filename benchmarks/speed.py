"""Runs the commands in turn and prints their ratios.

CORPUS and TENTH are folders of logs, the second a tenth the size of the first. For ccusage,
CORPUS must have the subfolders claude, codex and pi, each laid out as that agent does.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import parse_only
from benchmarks.measure import TURNCLOCK, Measured, measure, pi_lines, write
from turnclock.analyzer.metrics.changes import ChangeTracker
from turnclock.analyzer.output.render.waterfall import GrowingWaterfall
from turnclock.analyzer.pipeline.follow import Follower
from turnclock.cli.options import SAMPLE_LOG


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


def corpus(
    large: Path, tenth: Path, ccusage: Path | None, released: Path | None, home: Path
) -> None:
    summary, grows = ("--summary", "--format", "json"), write(home / "grows.jsonl", pi_lines(400))

    def run(folder: Path, cache: str | None, *options: str) -> Measured:
        """Without the name of a cache, it starts with an empty one."""
        place = home / cache if cache else tempfile.mkdtemp(dir=home)
        environment = {"HOME": str(home), "TURNCLOCK_CACHE_DIR": str(place)}
        return measure([*TURNCLOCK, "report", folder, *options, *summary], environment)

    def after_growth() -> Measured:
        with grows.open("ab") as file:
            file.write(list(pi_lines(0))[-1])
        return run(large, "large", str(grows))

    commands: dict[str, Callable[[], Measured]] = {
        "floor": partial(measure, [sys.executable, parse_only.__file__, large]),
        "again": partial(run, large, "large"),
        "grew": after_growth,
        "last": partial(run, large, None, "--last"),
        "first": partial(run, large, None),
        "tenth": partial(run, tenth, "tenth"),
    }
    if released:
        commands["released"] = partial(measure, [released, "report", large, *summary])
    if ccusage:
        places = {"CLAUDE_CONFIG_DIR": "claude", "CODEX_HOME": "codex", "PI_AGENT_DIR": "pi"}
        environment = {"HOME": str(home)} | {key: str(large / sub) for key, sub in places.items()}
        commands["ccusage"] = partial(
            measure, [ccusage, "session", "--offline", "--json"], environment
        )
    took = in_turn(commands, 3)
    for label, target, ours, theirs in (
        ("Again, with nothing changed", "0.6 ×", "again", "floor"),
        ("Again, after one session grew", "0.7 ×", "grew", "floor"),
        ("`--last`, with an empty cache", "0.8 ×", "last", "floor"),
        ("First time, filling the cache", "", "first", "floor"),
        ("ccusage", "", "ccusage", "floor"),
        ("First time, against the first release", "0.9 ×", "first", "released"),
        ("Again, against a tenth of the files", "10 ×", "again", "tenth"),
    ):
        if ours in took and theirs in took:
            ratio(label, target, took[ours], took[theirs])
    print(f"| Largest process | 150 MiB | {max(took[n].mib for n in ('first', 'again')):.0f} MiB |")


def one_session(folder: Path) -> None:
    logs = {mb: write(folder / f"{mb}.jsonl", pi_lines(mb * 140, chars=6700)) for mb in (50, 500)}
    commands = {"50": report(logs[50]), "500": report(logs[500])}
    took = in_turn({**commands, "json": report(logs[500], "--format", "json")}, 2)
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
    parser.add_argument("corpus", type=Path)
    parser.add_argument("tenth", type=Path)
    parser.add_argument("--ccusage", type=Path, help="its binary")
    parser.add_argument("--released", type=Path, help="the turnclock of the first release")
    arguments = parser.parse_args()
    print("| Work | Target | Measured |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        corpus(
            arguments.corpus.resolve(),
            arguments.tenth,
            arguments.ccusage,
            arguments.released,
            Path(scratch),
        )
        one_session(Path(scratch))
        following(Path(scratch))
    start_up()


if __name__ == "__main__":
    main()
