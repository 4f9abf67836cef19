"""A session's log and its subagents' logs, as a tree."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from msgspec import Struct

from turnclock.analyzer.pipeline import eval_runs
from turnclock.analyzer.pipeline.discover import FoundLog

_DEEPEST_SUBAGENT = 20


class Family(Struct, eq=False):
    log: FoundLog
    subagents: list["Family"] = []

    def logs(self) -> list[FoundLog]:
        families = [self]
        for member in families:
            families.extend(member.subagents)
        return [member.log for member in families]

    def files(self) -> list[Path]:
        """Every file that the family's figures depend on, also side files that do not exist."""
        paths = [(log.file.path, *log.format.side_files(log.file.path)) for log in self.logs()]
        return list(dict.fromkeys(chain(*paths, eval_runs.side_files(self.log.file.path))))

    def copied_to(self, target: Path) -> dict[Path, Path]:
        """Where each file must go for the family to stay whole, if its main log goes to `target`.

        Files keep their place relative to the main log, and a folder named after it is renamed
        with it. A file from another folder goes beside it.
        """
        main, places = self.log.file.path, {}
        old, new = (path.name.partition(".")[0] for path in (main, target))
        for path in filter(Path.is_file, self.files()):
            first, *rest = path.relative_to(
                main.parent if main.parent in path.parents else path.parent
            ).parts
            places[path] = target.parent.joinpath(new if first == old else first, *rest)
        return places | {main: target}


def families_of(logs: list[FoundLog]) -> list[Family]:
    """Puts each subagent below its parent, and returns the families that were asked for."""
    members = [Family(log) for log in logs]
    below = _by_parent(members)
    roots: list[Family] = []
    placed: set[Family] = set()
    # Logs left over after the true roots name each other in a cycle, or are nested too deeply.
    for root in [*below[None], *members]:
        if root not in placed:
            roots.append(root)
            placed.add(root)
            level = [(root, 0)]
            for parent, depth in level:
                if depth < _DEEPEST_SUBAGENT:
                    parent.subagents = [child for child in below[parent] if child not in placed]
                    placed.update(parent.subagents)
                    level += [(child, depth + 1) for child in parent.subagents]
    return [root for root in roots if root.log.asked_for]


def _by_parent(members: list[Family]) -> dict[Family | None, list[Family]]:
    """Ids repeat when a folder was copied or a script reuses them. Then the nearest log counts."""
    wanted = {member.log.head.parent_id for member in members} - {None}
    parents: dict[tuple[object, ...], Family] = {}
    for member in members:
        if member.log.head.id in wanted:
            for place in _places(member.log):
                parents.setdefault((member.log.head.id, *place), member)
    below: dict[Family | None, list[Family]] = defaultdict(list)
    for member in members:
        parent_id = member.log.head.parent_id
        near = (parents.get((parent_id, *place)) for place in _places(member.log))
        below[next(filter(None, near), None) if parent_id else None].append(member)
    return below


def _places(log: FoundLog) -> Iterator[tuple[str, ...]]:
    """The log's format with its file, and then with each folder above that."""
    parts = log.file.path.absolute().parts
    return ((log.format.name, *parts[:length]) for length in range(len(parts), -1, -1))
