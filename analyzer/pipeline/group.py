"""Which files must be read together, because they are about the same sessions."""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, msgpack

from turnclock.analyzer.model.errors import UnreadableLog
from turnclock.analyzer.pipeline.discover import FoundLog
from turnclock.analyzer.pipeline.families import Family, families_of
from turnclock.analyzer.pipeline.read import names_in_file
from turnclock.analyzer.pipeline.store import Store
from turnclock.analyzer.readers.agent import Database
from turnclock.analyzer.sources.files import open_log

_OPENING_BYTES = 2**14
_TIME = re.compile(rb'"\d{4}-\d\d-\d\dT[\d:.]+Z"')


class Group(Struct, eq=False):
    """One family of logs, unless a file of telemetry joins the families that it mentions."""

    families: list[Family] = []
    telemetry: list[FoundLog] = []

    def logs(self) -> list[FoundLog]:
        return [log for family in self.families for log in family.logs()] + self.telemetry

    def files(self) -> list[Path]:
        """Every file that the group's figures depend on, also side files that do not exist."""
        own = [Family(log) for log in self.telemetry]
        return list(dict.fromkeys(path for f in (*self.families, *own) for path in f.files()))

    def size(self) -> int:
        return sum(log.file.size for log in self.logs())

    def changed_at(self) -> int:
        """When any of its logs was last changed. A database's latest writes are in a side file."""
        changes = [log.file.changed_ns for log in self.logs()]
        if any(isinstance(log.format, Database) for log in self.logs()):
            changes.append(time.time_ns())
        return max(changes) // 10**6


def group(logs: list[FoundLog], store: Store) -> list[Group]:
    groups = [
        Group([family])
        for family in families_of([log for log in logs if not log.head.is_telemetry])
    ]
    telemetry = [Group(telemetry=[log]) for log in logs if log.head.is_telemetry]
    if not telemetry or len(logs) == 1:
        return groups + telemetry
    joined = _connected([*groups, *telemetry], _links(groups, telemetry, store))
    return [member for member in joined if any(log.asked_for for log in member.logs())]


def _links(
    groups: list[Group], telemetry: list[Group], store: Store
) -> Iterator[tuple[Group, Group]]:
    """Files of telemetry are linked only within a folder, since scripted runs reuse their ids."""
    by_id: dict[str | None, dict[FoundLog, Group]] = defaultdict(dict)
    for member in groups:
        for log in member.logs():
            by_id[log.head.id][log] = member
    first: dict[tuple[Path, str], Group] = {}
    for member in telemetry:
        (log,) = member.telemetry
        for name in _names_in(log, store):
            yield member, first.setdefault((log.file.path.parent, name), member)
            yield from ((member, by_id[name][own]) for own in _own_logs(log, [*by_id[name]]))


def _names_in(telemetry: FoundLog, store: Store) -> list[str]:
    key = None if telemetry.file.is_piped else store.key("names", [telemetry.file.path])
    if (stored := store.get(key)) is None:
        store.put(key, stored := msgpack.encode(sorted(names_in_file(telemetry))))
    return msgpack.decode(stored, type=list[str])


def _own_logs(telemetry: FoundLog, logs: list[FoundLog]) -> list[FoundLog]:
    """Of the logs with an id that the telemetry names, those that are about the same run.

    They are the nearest ones of each format, and any that begin in the same way, as do a log and
    the copies that recordings hold of it.
    """
    if len(logs) < 2:
        return logs
    above = set(Path(telemetry.file.absolute).parents)
    shared = {log: len(above.intersection(Path(log.file.absolute).parents)) for log in logs}
    most = {log.format.name: shared[log] for log in sorted(logs, key=shared.__getitem__)}
    openings = {log: _opening(log) for log in logs}
    nearest = [openings[log] for log in logs if shared[log] == most[log.format.name]]
    return [
        log
        for log, own in openings.items()
        if any(own.startswith(other) or other.startswith(own) for other in nearest)
    ]


def _opening(log: FoundLog) -> bytes:
    with suppress(UnreadableLog), open_log(log.file.path) as file:
        # A copy has its secrets masked, so only the times in the first records are compared.
        return b" ".join(_TIME.findall(opening := file.read(_OPENING_BYTES))) or opening
    return b""


def _connected(groups: list[Group], links: Iterable[tuple[Group, Group]]) -> list[Group]:
    leaders = {member: member for member in groups}

    def leader(member: Group) -> Group:
        while leaders[member] is not member:
            leaders[member] = member = leaders[leaders[member]]
        return member

    for one, other in links:
        leaders[leader(one)] = leader(other)
    joined: dict[Group, Group] = defaultdict(Group)
    for member in groups:
        joined[leader(member)].families += member.families
        joined[leader(member)].telemetry += member.telemetry
    return list(joined.values())
