"""From paths to a report: every session once, each with its subagents and its cost."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from turnclock.analyzer.metrics.cost import add_cost
from turnclock.analyzer.metrics.totals import report_of
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.report import Report, Skipped
from turnclock.analyzer.pipeline.filters import Filters, ended_at
from turnclock.analyzer.pipeline.group import Log, find_families
from turnclock.analyzer.pipeline.prices import Prices
from turnclock.analyzer.pipeline.reduce import Depth, Profile, Sample, load
from turnclock.analyzer.pipeline.workers import collector_paused, load_all
from turnclock.analyzer.readers import agent_of, is_stream
from turnclock.analyzer.readers.base import Format
from turnclock.analyzer.wording.units import counted

Paths = Sequence[str | os.PathLike[str]]


@dataclass(slots=True, frozen=True)
class Query:
    depth: Depth = field(default_factory=Depth)
    rows_if_alone: bool = False
    """Add the lists after all, if the result is a single session."""
    forced: Format | None = None
    filters: Filters = field(default_factory=Filters)
    prices: Prices = field(default_factory=Prices)
    jobs: int = 1
    progress: Callable[[int, int], None] = lambda done, total: None


@dataclass(slots=True)
class Collected:
    report: Report
    samples: list[list[Sample]]
    """One list per session, if asked for."""


@dataclass(slots=True, eq=False)
class _Entry:
    family: Log
    index: int
    profile: Profile
    taken: set[int] = field(default_factory=set)

    def reload(self, depth: Depth, prices: Prices) -> None:
        """If the file has gone since, what was read stands."""
        profiles = load(self.family, depth, {self.index: self.taken}).profiles
        if self.index < len(profiles):
            self.profile = profiles[self.index]
            add_cost(self.profile.report, self.profile.bill, prices)


def collect(paths: Paths, query: Query) -> Collected:
    """Raises `TurnclockError` if no session can be read."""
    with ExitStack() as cleanup, collector_paused():
        families, skipped = find_families(paths, query.forced, cleanup)
        detailed = replace(query.depth, rows=True)
        depth = detailed if query.rows_if_alone and len(families) == 1 else query.depth
        entries = _without_doubled_streams(_load(families, depth, query, skipped))
        if not depth.include_copied:
            entries = _without_copies(entries, depth, query.prices)
        skipped.sort(key=lambda item: item["path"])
        chosen = _choose(entries, query.filters)
        if not chosen:
            raise TurnclockError(_why_nothing(paths, len(entries), skipped))
        if query.rows_if_alone and len(chosen) == 1 and not depth.rows:
            chosen[0].reload(detailed, query.prices)
    profiles = [entry.profile for entry in chosen]
    report = report_of([profile.report for profile in profiles], skipped)
    return Collected(report, [profile.samples for profile in profiles])


def _load(families: list[Log], depth: Depth, query: Query, skipped: list[Skipped]) -> list[_Entry]:
    entries = []
    done, total = 0, sum(family.size() for family in families)
    for family, loaded in load_all(families, depth, query.jobs):
        for index, profile in enumerate(loaded.profiles):
            add_cost(profile.report, profile.bill, query.prices)
            profile.bill.unpriced.clear()
            entries.append(_Entry(family, index, profile))
        skipped += loaded.skipped
        done += family.size()
        query.progress(done, total)
    return entries


def _identity(entry: _Entry) -> tuple[str, str | None]:
    identity = entry.profile.report["session"]
    return agent_of(identity["format"]), identity["id"]


def _without_doubled_streams(entries: list[_Entry]) -> list[_Entry]:
    """Where a session's stream and its saved log are both here, the log says more."""
    streams = {e for e in entries if is_stream(e.profile.report["session"]["format"])}
    saved = {_identity(e) for e in entries if e not in streams and _identity(e)[1]}
    return [entry for entry in entries if entry not in streams or _identity(entry) not in saved]


def _without_copies(entries: list[_Entry], depth: Depth, prices: Prices) -> list[_Entry]:
    """Shared work belongs to the log that is no fork, else to the session that ended first."""
    last_end: dict[tuple[str, str | None], int] = defaultdict(int)
    for entry in entries:
        last_end[_identity(entry)] = max(last_end[_identity(entry)], ended_at(entry.profile.report))

    def claim(entry: _Entry) -> tuple[object, ...]:
        profile, (_, path, index) = entry.profile, _order(entry)
        # Of two files of one session, the longer is the later state.
        return (profile.forked, last_end[_identity(entry)], -len(profile.fingerprints), path, index)

    owned: set[int] = set()
    kept = []
    for entry in sorted(entries, key=claim):
        prints = entry.profile.fingerprints
        entry.taken = owned.intersection(prints)
        owned.update(prints)
        if entry.taken and entry.taken.issuperset(prints):
            continue
        if entry.taken:
            entry.reload(depth, prices)
        kept.append(entry)
    return kept


def _order(entry: _Entry) -> tuple[str, str, int]:
    identity = entry.profile.report["session"]
    return identity["startedAt"] or "", identity["path"], entry.index


def _choose(entries: list[_Entry], filters: Filters) -> list[_Entry]:
    chosen = sorted((e for e in entries if filters.admit(e.profile.report)), key=_order)
    if filters.last and chosen:
        worked = [entry for entry in chosen if entry.profile.report["timing"]["requests"] != 0]
        return [max(worked or chosen, key=lambda entry: ended_at(entry.profile.report))]
    return chosen


def _why_nothing(paths: Paths, unfiltered: int, skipped: list[Skipped]) -> str:
    if unfiltered:
        return f"the filters leave none of {counted(unfiltered, 'session')}"
    if not skipped:
        return f"no session logs in {', '.join(map(str, paths))}"
    more = f" (and {counted(len(skipped) - 1, 'more file')})" if len(skipped) > 1 else ""
    return f"{skipped[0]['path']}: {skipped[0]['reason']}{more}"
