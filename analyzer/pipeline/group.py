"""Which files belong together: a session's log and its subagents' logs are one family."""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from itertools import takewhile

from turnclock.analyzer.model.errors import NotASession, UnreadableLog
from turnclock.analyzer.model.report import Skipped
from turnclock.analyzer.readers import identify
from turnclock.analyzer.readers.base import Format, Head
from turnclock.analyzer.sources.files import starts_like_json
from turnclock.analyzer.sources.walk import Found, Walker, is_named_like_a_log

_DEEPEST_SUBAGENT = 20


@dataclass(slots=True, eq=False)
class Log:
    file: Found
    format: Format
    head: Head
    children: list["Log"] = field(default_factory=list)
    asked_for: bool = True
    """False for a file that was opened only in case it is a subagent's."""

    def family(self) -> list["Log"]:
        logs = [self]
        for log in logs:
            logs.extend(log.children)
        return logs

    def size(self) -> int:
        return sum(log.file.size for log in self.family())


def find_families(
    paths: Iterable[str | os.PathLike[str]], forced: Format | None, cleanup: ExitStack
) -> tuple[list[Log], list[Skipped]]:
    walker = Walker(cleanup)
    logs: list[Log] = []
    skipped: list[Skipped] = []
    for file in list(walker.named(paths)):
        try:
            logs.append(_identify(file, forced))
        except UnreadableLog as error:
            if file.named or (
                is_named_like_a_log(file.path) and not isinstance(error, NotASession)
            ):
                skipped.append({"path": file.label, "reason": str(error)})
    for log in [log for log in logs if log.file.named and log.head.parent_id is None]:
        logs += _relatives(log, walker)
    return [root for root in _link(logs) if root.asked_for], skipped


def _identify(file: Found, forced: Format | None) -> Log:
    if file.problem:
        raise UnreadableLog(file.problem)
    if file.named or is_named_like_a_log(file.path):
        return Log(file, *identify(file.path, forced))
    if not starts_like_json(file.path):
        raise NotASession("is not JSON")
    return Log(file, *identify(file.path))


def _relatives(log: Log, walker: Walker) -> list[Log]:
    """One that cannot be read shows in its parent's report, as a missing subagent."""
    relatives = []
    with suppress(OSError):
        for path in sorted(log.format.relatives(log.file.path, log.head)):
            for file in walker.below(path):
                with suppress(UnreadableLog):
                    relatives.append(_identify(file, None))
                    relatives[-1].asked_for = False
    return relatives


def _link(logs: list[Log]) -> list[Log]:
    """Hangs subagents under their parents, and returns the logs that have none."""
    by_id: dict[tuple[str, str | None], list[Log]] = defaultdict(list)
    for log in logs:
        by_id[log.format.name, log.head.id].append(log)
    below: dict[Log | None, list[Log]] = defaultdict(list)
    for log in logs:
        parents = by_id.get((log.format.name, log.head.parent_id), []) if log.head.parent_id else []
        below[_nearest(log, parents)].append(log)
    roots: list[Log] = []
    placed: set[Log] = set()
    # Logs left over after the true roots name each other in a cycle, or are nested too deeply.
    for root in [*below[None], *logs]:
        if root not in placed:
            roots.append(root)
            placed.add(root)
            level = [(root, 0)]
            for parent, depth in level:
                if depth < _DEEPEST_SUBAGENT:
                    parent.children = [child for child in below[parent] if child not in placed]
                    placed.update(parent.children)
                    level += [(child, depth + 1) for child in parent.children]
    return roots


def _nearest(log: Log, parents: list[Log]) -> Log | None:
    """Ids repeat when a folder was copied, or a script reuses them."""

    def shared_path(parent: Log) -> int:
        pairs = zip(log.file.path.absolute().parts, parent.file.path.absolute().parts, strict=False)
        return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))

    return max(parents, key=shared_path, default=None)
