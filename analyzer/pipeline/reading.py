"""Getting groups' priced sessions, from the cache where it has them and else from their files."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import Struct

from turnclock.analyzer.metrics.cost import add_cost, add_savings
from turnclock.analyzer.metrics.findings import rank
from turnclock.analyzer.model.report import Skipped
from turnclock.analyzer.pipeline.group import Group
from turnclock.analyzer.pipeline.once import Entry
from turnclock.analyzer.pipeline.prices import Prices
from turnclock.analyzer.pipeline.reduce import Depth, Profile, Reduced, reduce
from turnclock.analyzer.pipeline.workers import reduce_all

if TYPE_CHECKING:
    from turnclock.analyzer.pipeline.cache.logs import Cache


class Reading(Struct):
    prices: Prices
    request_costs: bool
    cache: "Cache | None"
    jobs: int
    progress: Callable[[int, int], None]
    skipped: list[Skipped] = []
    _without_copies: dict[object, Reduced] = {}

    def entries(self, groups: list[Group], depth: Depth) -> list[Entry]:
        cache = None if depth.rows else self.cache
        known = cache.reduced(groups, depth) if cache else {}
        due = [group for group in groups if group not in known]
        done, total = 0, sum(group.size() for group in due)
        for group, reduced in reduce_all(due, depth, self.jobs):
            known[group] = self._finished(group, reduced, cache)
            done += group.size()
            self.progress(done, total)
        self.skipped += [item for group in groups for item in known[group].skipped]
        return [
            Entry(group, *numbered)
            for group in groups
            for numbered in enumerate(known[group].profiles)
        ]

    def again(self, entry: Entry, depth: Depth) -> Profile:
        """The session without what other logs own. If its file has gone, the old result stands."""
        group, variant = entry.group, (depth, entry.index, tuple(sorted(entry.taken)))
        cache = None if depth.rows else self.cache
        reduced = self._without_copies.get((group, variant))
        reduced = reduced or (cache.reduced([group], variant).get(group) if cache else None)
        reduced = reduced or self._finished(
            group, reduce(group, depth, {entry.index: entry.taken}), cache
        )
        if not depth.rows:
            self._without_copies[group, variant] = reduced
        return (
            reduced.profiles[entry.index] if entry.index < len(reduced.profiles) else entry.profile
        )

    def _finished(self, group: Group, reduced: Reduced, cache: "Cache | None") -> Reduced:
        for profile in reduced.profiles:
            report, bill, extras, profile.bill = profile.report, profile.bill, profile.extras, None
            if bill:
                add_cost(report, bill, extras, self.prices, self.request_costs)
                add_savings(report, bill, extras, self.prices, report["withSubagents"]["costUsd"])
                rank(report, extras)
        if cache:
            cache.keep(group, reduced)
        return reduced
