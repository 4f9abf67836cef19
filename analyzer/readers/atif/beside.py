"""The files that Terminus 2 writes beside a trajectory: its summaries and its continuations."""

import re
from contextlib import suppress
from glob import escape
from pathlib import Path

import msgspec
from msgspec.structs import replace

from turnclock.analyzer.model.errors import UnreadableLog
from turnclock.analyzer.readers.atif.records import Trajectory
from turnclock.analyzer.sources.files import lines_of

_PART = re.compile(r"\.(?:summarization-\d+[\w-]*|cont-\d+)(?=\.json)")


def main_files(path: Path) -> list[Path]:
    """The trajectory that a file is a part of, if its name says so."""
    name, is_part = _PART.subn("", path.name)
    return [path.with_name(name)] if is_part else []


def parts_of(path: Path) -> list[Path]:
    beside = path.parent.glob(f"{escape(path.name.partition('.')[0])}.*.json*")
    return sorted(part for part in beside if main_files(part) == [path])


def read_parts(path: Path) -> dict[str | None, Trajectory]:
    """They go by their names. One that cannot be read is missed where it is referred to."""
    parts: dict[str | None, Trajectory] = {}
    for part in parts_of(path):
        with suppress(UnreadableLog, msgspec.DecodeError, RecursionError):
            name = f"{part.name.partition('.json')[0]}.json"
            parts[name] = msgspec.json.decode(b"".join(lines_of(part)), type=Trajectory)
    return parts


def continued(trajectory: Trajectory, parts: dict[str | None, Trajectory]) -> Trajectory:
    """The trajectory with the steps of its continuations. The last of those has the totals."""
    while more := parts.pop(trajectory.continued_trajectory_ref, None):
        steps = [replace(step, step_id=None) for step in more.steps if not step.is_copied_context]
        trajectory = replace(
            trajectory,
            steps=trajectory.steps + steps,
            final_metrics=more.final_metrics,
            continued_trajectory_ref=more.continued_trajectory_ref,
        )
    return trajectory
