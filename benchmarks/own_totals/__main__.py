"""Holds turnclock's figures against the totals that the logs in a folder state themselves.

It prints the agreement for each agent, and the sessions that disagree most. It prints no
conversation text.
"""

import argparse
import re
import shutil
import sqlite3
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import turnclock
from benchmarks.own_totals.compare import Pair, Thread, total_pairs, turn_pairs
from benchmarks.own_totals.stated import stated_in

_HIDDEN = {
    "clocks": rb'(?<="subtype":")turn_duration(?=")|(?<="subtype": ")turn_duration(?=")',
    "progress": rb'(?<="type":")progress(?=")|(?<="type": ")progress(?=")',
}


@dataclass
class Checked:
    """One session, or all that share a file of lines."""

    agent: str
    path: Path
    totals: list[Pair]
    turns: list[Pair]

    def differences(self) -> list[Pair]:
        """The clocks are judged by their sum, with the cause of the turn that is furthest off."""
        pairs = self.totals[:]
        if turns := [pair for pair in self.turns if pair.is_comparable]:
            worst = max(turns, key=lambda pair: abs(pair.ours - pair.stated))
            ours, stated = _sums(turns)
            pairs.append(replace(worst, ours=ours, stated=stated))
        return [pair for pair in pairs if not pair.agrees]


def check(folder: Path, hidden: list[str]) -> list[Checked]:
    """turnclock reads a copy without the hidden records, and the clocks come from the original."""
    with tempfile.TemporaryDirectory() as scratch:
        source = _without(hidden, folder, Path(scratch, folder.name)) if hidden else folder
        sessions: list[Any] = turnclock.analyze(source, include_copied=True)["sessions"]
    logs: dict[tuple[str, str | None], list[Thread]] = defaultdict(list)
    for thread in _threads(sessions):
        identity = thread["session"]
        stands_alone = identity["format"] == "opencode"
        logs[identity["path"], identity["id"] if stands_alone else None].append(thread)
    checked = []
    for (name, session_id), threads in logs.items():
        path, format_name = folder / Path(name).relative_to(source), threads[0]["session"]["format"]
        try:
            stated = stated_in(path, format_name, {session_id})
        except (OSError, sqlite3.Error) as error:
            print(f"not checked: {_shown(path)}: {error}", file=sys.stderr)
            continue
        own = [t for t in threads if not any(t in other["subagents"] for other in threads)]
        totals, turns = total_pairs(threads, stated), turn_pairs(own, stated.clocks)
        checked.append(Checked(format_name, path, list(totals), list(turns)))
    return checked


def _threads(sessions: list[Thread]) -> Iterator[Thread]:
    for session in sessions:
        yield session
        yield from _threads(session["subagents"])


def _without(hidden: list[str], folder: Path, copy: Path) -> Path:
    """Renames those records, so that the lines keep their numbers and their chain of parents."""
    pattern = re.compile(b"|".join(_HIDDEN[name] for name in hidden))

    def rewrite(source: str, target: str) -> None:
        Path(target).write_bytes(pattern.sub(b"hidden", Path(source).read_bytes()))

    shutil.copytree(folder, copy, copy_function=rewrite, ignore_dangling_symlinks=True)
    return copy


def _sums(pairs: list[Pair]) -> tuple[float, float]:
    return sum(pair.ours for pair in pairs), sum(pair.stated for pair in pairs)


def _share(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,} ({part / whole:.1%})" if whole else "none"


def _shown(path: Path) -> str:
    return "".join(char if char.isprintable() else "?" for char in str(path))


def agreement(checked: list[Checked]) -> Iterator[str]:
    yield "| Agent | Logs | Logs that agree | Turns that agree | Error of their summed time |"
    yield "|---|--:|--:|--:|--:|"
    agents = sorted({log.agent for log in checked})
    groups = {agent: [log for log in checked if log.agent == agent] for agent in agents}
    for agent, logs in (groups | {"all": checked}).items():
        stating = [log for log in logs if log.totals or log.turns]
        agreeing = _share(sum(not log.differences() for log in stating), len(stating))
        turns = [pair for log in logs for pair in log.turns]
        ours, stated = _sums([pair for pair in turns if pair.is_comparable])
        error = f"{ours / stated - 1:+.1%}" if stated else "none"
        within = _share(sum(pair.agrees for pair in turns), len(turns))
        yield f"| {agent} | {len(logs):,} | {agreeing} | {within} | {error} |"


def differences(checked: list[Checked], most: int) -> Iterator[str]:
    causes = Counter(pair.cause for log in checked for pair in log.turns if not pair.agrees)
    if causes:
        yield "\nWhy turns disagree:"
        yield from (f"{count:6}  {cause}" for cause, count in causes.most_common())
    found = [(pair, log) for log in checked for pair in log.differences()]
    found.sort(key=lambda item: -abs(item[0].error))
    if found:
        yield f"\nThe totals that disagree most ({min(most, len(found))} of {len(found)}):"
    for pair, log in found[:most]:
        digits = 4 if pair.figure == "dollars" else 0
        figures = f"{pair.ours:,.{digits}f} {pair.figure}, stated as {pair.stated:,.{digits}f}"
        yield f"{pair.error:+6.0%}  {figures}: {pair.cause}"
        yield f"        {_shown(log.path)}{f':{pair.line}' if pair.line else ''}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.own_totals", description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of logs, which is searched recursively")
    parser.add_argument(
        "--hide",
        action="append",
        choices=_HIDDEN,
        default=[],
        help="keep these records of Claude Code from turnclock, to measure its weaker rules",
    )
    parser.add_argument("--worst", type=int, default=20, help="how many differences to list")
    arguments = parser.parse_args()
    if not arguments.folder.is_dir():
        parser.error(f"{_shown(arguments.folder)} is not a folder")
    try:
        checked = check(arguments.folder.resolve(), arguments.hide)
    except turnclock.TurnclockError as error:
        parser.exit(2, f"{error}\n")
    print(*agreement(checked), *differences(checked, max(0, arguments.worst)), sep="\n")


if __name__ == "__main__":
    main()
