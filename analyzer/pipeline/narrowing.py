"""Which groups a filter can leave unread, without changing its result."""

from collections.abc import Iterable
from math import inf
from typing import NamedTuple

from turnclock.analyzer.metrics.intervals import union
from turnclock.analyzer.model.report import ended_at, started_at
from turnclock.analyzer.pipeline.discover import FoundLog
from turnclock.analyzer.pipeline.filters import Filters, mentions
from turnclock.analyzer.pipeline.group import Group
from turnclock.analyzer.pipeline.once import Entry
from turnclock.analyzer.readers import agent_of
from turnclock.analyzer.readers.agent import JsonLines
from turnclock.analyzer.sources.peek import peek

_SLACK_MS = 3_600_000  # Records are not written strictly in order, and clocks differ.
_FIRST_TRIES = 4
_SHORTEST_ID = 8


class _Reach(NamedTuple):
    """What a group's sessions can be at most. An unknown reach rules nothing out."""

    earliest: float = -inf
    latest: float = inf
    folders: tuple[str, ...] = ()
    ids: tuple[str, ...] = ()


class Narrowing:
    def __init__(self, groups: list[Group], filters: Filters) -> None:
        self._filters, self._unread = filters, dict.fromkeys(groups, _Reach())
        # An export stands for sessions of any agent, so with one nothing can be ruled out.
        self._is_on = filters != Filters() and not any(
            log.head.is_export for g in groups for log in g.logs()
        )
        if self._is_on:
            self._unread = {group: _reach(group) for group in groups}

    @property
    def unread(self) -> int:
        return len(self._unread)

    def first(self) -> list[Group]:
        fitting = self._fitting()
        if self._is_on and self._filters.last:
            fitting = sorted(fitting, key=lambda group: -self._unread[group].latest)[:_FIRST_TRIES]
        return self._take(fitting)

    def more(self, read: list[Entry], chosen: list[Entry]) -> list[Group]:
        """The further groups that could change the choice. It is settled when there are none."""
        if not self._unread:
            return []
        rivals = []
        if self._filters.last:
            worked = [
                e.profile.report for e in chosen if e.profile.report["timing"]["requests"] != 0
            ]
            newest = ended_at(worked[0]) if worked else -inf
            fitting = sorted(self._fitting(), key=lambda group: -self._unread[group].latest)
            rivals = [group for group in fitting if self._unread[group].latest >= newest][
                : max(_FIRST_TRIES, 8 * len(read))
            ]
        return self._take(rivals or self._sharing(read, chosen))

    def _take(self, groups: list[Group]) -> list[Group]:
        for group in groups:
            del self._unread[group]
        return groups

    def _fitting(self) -> list[Group]:
        return [
            g for g, reach in self._unread.items() if not self._is_on or self._may_fit(g, reach)
        ]

    def _may_fit(self, group: Group, reach: _Reach) -> bool:
        filters = self._filters
        is_dated = (
            reach.latest < inf
        )  # A session without a date must be read, to be listed as skipped.
        agents = {agent_of(log.format.name).name for log in group.logs()}
        if group.telemetry or (filters.goes_by_time and not is_dated):
            return True
        return (
            reach.latest >= (filters.since or -inf)
            and reach.earliest < (filters.until or inf)
            and (not filters.agents or not agents.isdisjoint(filters.agents))
            and (not reach.folders or mentions(filters.projects, reach.folders))
            and (not reach.ids or any(map(filters.admits_id, reach.ids)))
        )

    def _sharing(self, read: list[Entry], chosen: list[Entry]) -> list[Group]:
        """A fork shares work with a log of its agent that was written at the same time.

        Which of the two owns that work also depends on the other files with their ids.
        """
        ids = {entry.identity[1] for entry in read} - {None}
        groups = {entry.group for entry in chosen}
        spans: dict[str, list[tuple[int, int]]] = {}
        for entry in read:
            report = entry.profile.report
            # Without its copied start, a session that began too early may be in time after all.
            straddles = (started_at(report) or 0) < (self._filters.since or 0) <= ended_at(report)
            if entry.group in groups or straddles:
                spans.setdefault(entry.identity[0], []).append(
                    (started_at(report) or 0, ended_at(report))
                )
        merged = {agent: union(own) for agent, own in spans.items()}
        return [
            group
            for group, reach in self._unread.items()
            if any(log.head.id in ids for log in group.logs())
            or _overlaps(reach, merged.get(agent_of(group.logs()[0].format.name).name, ()))
        ]


def _overlaps(reach: _Reach, spans: Iterable[tuple[int, int]]) -> bool:
    return any(reach.earliest <= end and start <= reach.latest for start, end in spans)


def _reach(group: Group) -> _Reach:
    if group.telemetry:
        return _Reach()
    own = [_reach_of(log) for log in group.logs()]
    return own[0]._replace(earliest=min(r.earliest for r in own), latest=max(r.latest for r in own))


def _reach_of(log: FoundLog) -> _Reach:
    """An agent names a log after its session, and writes it in order.

    A file with another name may be several logs joined, so only its mtime says anything.
    """
    name, whole = log.file.path.name, log.head.id or ""
    if not isinstance(log.format, JsonLines):
        return _Reach(ids=(whole,))
    if (seen := peek(log.file.path)) is None:
        return _Reach()
    if len(whole) >= _SHORTEST_ID and whole[:_SHORTEST_ID] in name:
        return _Reach(
            seen.earliest - _SLACK_MS, seen.latest + _SLACK_MS, tuple(seen.folders), (whole,)
        )
    written = log.file.changed_ns // 10**6 + _SLACK_MS
    return _Reach(latest=written if written > seen.latest else inf)
