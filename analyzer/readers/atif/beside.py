"""The files that Terminus 2 writes beside a trajectory: its summaries and its continuations."""

import re
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from turnclock.analyzer.model.errors import UnreadableLog
from turnclock.analyzer.readers.atif.records import Trajectory
from turnclock.analyzer.sources.files import lines_of
from turnclock.analyzer.sources.listing import globbed

_PART = re.compile(r"\.(?:summarization-\d+[\w-]*|cont-\d+)(?=\.json)")
_PART_NAMES = ("*.summarization-*.json*", "*.cont-*.json*")


def main_files(path: Path) -> list[Path]:
    """The trajectory that a file is a part of, if its name says so."""
    name, is_part = _PART.subn("", path.name)
    return [path.with_name(name)] if is_part else []


def parts_of(path: Path) -> list[Path]:
    start = f"{path.name.partition('.')[0]}."
    beside = {part for pattern in _PART_NAMES for part in globbed(path.parent, pattern)}
    return sorted(own for own in beside if own.name.startswith(start) and main_files(own) == [path])


def part_name(file_name: str | None) -> str | None:
    """Such as `.cont-1`. It stays the same when a trajectory is renamed along with its parts."""
    found = _PART.search(file_name or "")
    return found[0] if found else None


def read_parts(path: Path) -> dict[str | None, Trajectory]:
    """A part that cannot be read is left out, and missed where the trajectory refers to it."""
    parts: dict[str | None, Trajectory] = {}
    for part in parts_of(path):
        with suppress(UnreadableLog, msgspec.DecodeError, RecursionError):
            data = b"".join(lines_of(part))
            parts[part_name(part.name)] = msgspec.json.decode(data, type=Trajectory)
    return parts


def continued(trajectory: Trajectory, parts: dict[str | None, Trajectory]) -> Trajectory:
    """The trajectory with the steps of its continuations. The last of those has the totals."""
    number = 1
    while more := parts.get(f".cont-{number}"):
        steps = [replace(step, step_id=None) for step in more.steps if not step.is_copied_context]
        trajectory = replace(
            trajectory,
            steps=trajectory.steps + steps,
            final_metrics=more.final_metrics,
            continued_trajectory_ref=more.continued_trajectory_ref,
        )
        number += 1
    return trajectory
