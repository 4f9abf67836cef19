"""Step 2: which files must be read together, because they are about the same sessions."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from turnclock.analyzer.pipeline.discover import FoundLog
from turnclock.analyzer.pipeline.families import Family, families_of
from turnclock.analyzer.pipeline.read import names_in_file


class Group(Struct, eq=False):
    """Usually one family of logs. Telemetry draws in every log and telemetry of its sessions."""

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


def group(logs: list[FoundLog]) -> list[Group]:
    groups = [
        Group([family])
        for family in families_of([log for log in logs if not log.head.is_telemetry])
    ]
    telemetry = [Group(telemetry=[log]) for log in logs if log.head.is_telemetry]
    if not telemetry or len(logs) == 1:
        return groups + telemetry
    joined = _connected([*groups, *telemetry], _links(groups, telemetry))
    return [member for member in joined if any(log.asked_for for log in member.logs())]


def _links(groups: list[Group], telemetry: list[Group]) -> Iterator[tuple[Group, Group]]:
    """Files of telemetry are linked only within a folder, since scripted runs reuse their ids."""
    by_id: dict[str | None, list[Group]] = defaultdict(list)
    for member in groups:
        for log in member.logs():
            by_id[log.head.id].append(member)
    first: dict[tuple[Path, str], Group] = {}
    for member in telemetry:
        (log,) = member.telemetry
        for name in names_in_file(log):
            yield member, first.setdefault((log.file.path.parent, name), member)
            yield from ((member, other) for other in by_id.get(name, ()))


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
