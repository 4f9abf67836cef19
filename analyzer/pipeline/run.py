"""From paths to a report: discover, group, read, merge, measure, price."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct, field
from msgspec.structs import replace

from turnclock.analyzer.metrics.totals import report_of
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.extras import Extras
from turnclock.analyzer.model.report import Report, SessionReport, Skipped
from turnclock.analyzer.pipeline.discover import Paths, discover
from turnclock.analyzer.pipeline.filters import Filters
from turnclock.analyzer.pipeline.group import group
from turnclock.analyzer.pipeline.narrowing import Narrowing
from turnclock.analyzer.pipeline.once import Entry, count_once
from turnclock.analyzer.pipeline.prices import Prices
from turnclock.analyzer.pipeline.reading import Reading
from turnclock.analyzer.pipeline.reduce import Depth, Profile
from turnclock.analyzer.pipeline.workers import collector_paused
from turnclock.analyzer.readers.agent import Format
from turnclock.analyzer.sources.walk import label_of
from turnclock.analyzer.wording.units import counted

if TYPE_CHECKING:
    from turnclock.analyzer.pipeline.cache.logs import Cache


class Query(Struct, frozen=True):
    depth: Depth = field(default_factory=Depth)
    rows_if_alone: bool = False
    """Keep the lists after all, if the result is a single session."""
    request_costs: bool = True
    """Price each request too. That loads the price list even for a log that has its own total."""
    expects_logs_in_each_path: bool = True
    """A folder without any log is listed as skipped."""
    forced: Format | None = None
    filters: Filters = field(default_factory=Filters)
    prices: Prices = field(default_factory=Prices)
    jobs: int = 1
    cache_folder: Path | None = None
    progress: Callable[[int, int], None] = lambda done, total: None

    def with_depth(self, **changes: bool) -> "Query":
        return replace(self, depth=replace(self.depth, **changes))


class Collected(Struct):
    report: Report
    extras: list[Extras]
    """One for each session of the report."""
    detail: Callable[[int], tuple[SessionReport, Extras]]
    """Gives a session with its lists, by its index. It reads the session again if it must."""

    @classmethod
    def saved(cls, report: Report) -> "Collected":
        extras = [*map(Extras.bare, report["sessions"])]
        return cls(report, extras, lambda index: (report["sessions"][index], extras[index]))


def collect(paths: Paths, query: Query) -> Collected:
    """The pipeline that every command uses. Raises `TurnclockError` if no session can be read."""
    with ExitStack() as cleanup, collector_paused():
        # One log is read in full anyway, and opening the cache would only slow that down.
        is_one_log = query.rows_if_alone and len(paths) == 1 and os.path.isfile(paths[0])
        cache = None if is_one_log else _cache(query, cleanup)
        found = discover(paths, query.forced, cleanup, cache)
        groups = group(found.logs)
        detailed = replace(query.depth, rows=True)
        depth = detailed if query.rows_if_alone and len(groups) == 1 else query.depth
        reading = Reading(query.prices, query.request_costs, cache, query.jobs, query.progress)
        narrowing = Narrowing(groups, query.filters)
        entries: list[Entry] = []
        chosen: list[Entry] = []
        read: list[Entry] = []
        due = narrowing.first()
        while due:
            read += reading.entries(due, depth)
            entries = count_once(
                read, None if depth.include_copied else partial(reading.again, depth=depth)
            )
            chosen = _choose(entries, query.filters)
            due = narrowing.more(read, chosen)
        skipped = reading.skipped + found.skipped + _undated(entries, query.filters)
        skipped.sort(key=lambda item: item["path"])
        if not chosen:
            raise TurnclockError(
                _why_nothing(paths, len(entries) + narrowing.unread, skipped, query.filters)
            )
        if query.expects_logs_in_each_path:
            skipped += [
                {"path": label_of(path), "reason": "holds no session log"} for path in found.barren
            ]
        skipped.sort(key=lambda item: item["path"])

        def with_lists(entry: Entry) -> Profile:
            return (
                entry.profile
                if "requests" in entry.profile.report
                else reading.again(entry, detailed)
            )

        if query.rows_if_alone and len(chosen) == 1:
            chosen[0].profile = with_lists(chosen[0])

    def detail(index: int) -> tuple[SessionReport, Extras]:
        profile = with_lists(chosen[index])
        return profile.report, profile.extras

    report = report_of([entry.profile.report for entry in chosen], skipped)
    return Collected(report, [entry.profile.extras for entry in chosen], detail)


def _cache(query: Query, cleanup: ExitStack) -> "Cache | None":
    """The lists of requests and calls hold conversation text, so only summaries are kept."""
    if query.cache_folder is None or query.depth.rows:
        return None
    from turnclock.analyzer.pipeline.cache.logs import Cache

    cache = Cache(query.cache_folder, (query.forced and query.forced.name, dict(query.prices.own)))
    cleanup.callback(cache.save)
    return cache


def _undated(entries: list[Entry], filters: Filters) -> list[Skipped]:
    identities = (entry.profile.report["session"] for entry in entries if filters.goes_by_time)
    reason = "has no start time for --since or --until to go by"
    return [{"path": i["path"], "reason": reason} for i in identities if i["startedAt"] is None]


def _choose(entries: list[Entry], filters: Filters) -> list[Entry]:
    ordered = sorted(entries, key=lambda entry: entry.order)
    return [ordered[index] for index in filters.choose([e.profile.report for e in ordered])]


def _why_nothing(paths: Paths, unfiltered: int, skipped: list[Skipped], filters: Filters) -> str:
    if filters.ids:
        return f"{filters.ids[0]}: no such file or folder, and no session here has that id"
    if unfiltered:
        return f"the filters leave none of {counted(unfiltered, 'session')}"
    if not skipped:
        return f"no session logs in {', '.join(map(str, paths))}"
    more = f" (and {counted(len(skipped) - 1, 'more file')})" if len(skipped) > 1 else ""
    return f"{skipped[0]['path']}: {skipped[0]['reason']}{more}"
