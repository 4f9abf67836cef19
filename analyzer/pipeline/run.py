"""From paths to a report: discover, group, read, merge, measure, price."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from turnclock.analyzer.metrics.cost import add_cost, add_savings
from turnclock.analyzer.metrics.findings import rank
from turnclock.analyzer.metrics.totals import report_of
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.extras import Extras
from turnclock.analyzer.model.report import Report, SessionReport, Skipped
from turnclock.analyzer.pipeline.discover import Paths, discover
from turnclock.analyzer.pipeline.filters import Filters
from turnclock.analyzer.pipeline.group import Group, group
from turnclock.analyzer.pipeline.once import Entry, count_once
from turnclock.analyzer.pipeline.prices import Prices
from turnclock.analyzer.pipeline.reduce import Depth, Profile
from turnclock.analyzer.pipeline.workers import collector_paused, reduce_all
from turnclock.analyzer.readers.agent import Format
from turnclock.analyzer.sources.walk import label_of
from turnclock.analyzer.wording.units import counted


@dataclass(slots=True, frozen=True)
class Query:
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
    progress: Callable[[int, int], None] = lambda done, total: None

    def with_depth(self, **changes: bool) -> "Query":
        return replace(self, depth=replace(self.depth, **changes))


@dataclass(slots=True)
class Collected:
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
        found = discover(paths, query.forced, cleanup)
        groups = group(found.logs)
        detailed = replace(query.depth, rows=True)
        depth = detailed if query.rows_if_alone and len(groups) == 1 else query.depth
        entries, skipped = _read_merge_and_measure(groups, depth, query)
        entries = count_once(entries, depth)
        skipped += found.skipped + _undated(entries, query.filters)
        chosen = _choose(entries, query.filters)
        if not chosen:
            raise TurnclockError(_why_nothing(paths, len(entries), skipped, query.filters))
        if query.expects_logs_in_each_path:
            skipped += [
                {"path": label_of(path), "reason": "holds no session log"} for path in found.barren
            ]
        skipped.sort(key=lambda item: item["path"])
        if query.rows_if_alone and len(chosen) == 1 and not depth.rows:
            chosen[0].read_again(detailed)
        profiles = [_priced(entry.profile, query) for entry in chosen]

    def detail(index: int) -> tuple[SessionReport, Extras]:
        entry = replace(chosen[index])
        if "requests" not in entry.profile.report:
            entry.read_again(detailed)
        profile = (
            entry.profile if entry.profile is profiles[index] else _priced(entry.profile, query)
        )
        return profile.report, profile.extras

    return Collected(
        report_of([p.report for p in profiles], skipped), [p.extras for p in profiles], detail
    )


def _priced(profile: Profile, query: Query) -> Profile:
    report, bill, extras = profile.report, profile.bill, profile.extras
    add_cost(report, bill, extras, query.prices, query.request_costs)
    add_savings(report, bill, extras, query.prices, report["withSubagents"]["costUsd"])
    rank(report, extras)
    return profile


def _read_merge_and_measure(
    groups: list[Group], depth: Depth, query: Query
) -> tuple[list[Entry], list[Skipped]]:
    entries: list[Entry] = []
    skipped: list[Skipped] = []
    done, total = 0, sum(member.size() for member in groups)
    for member, reduced in reduce_all(groups, depth, query.jobs):
        entries += [Entry(member, index, profile) for index, profile in enumerate(reduced.profiles)]
        skipped += reduced.skipped
        done += member.size()
        query.progress(done, total)
    return entries, skipped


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
