"""Reading logs for a command: the query, the progress bar and the warnings."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from turnclock.analyzer.metrics.catalog import Figure
from turnclock.analyzer.model.codes import NO_LISTS, REDACTED
from turnclock.analyzer.model.errors import TurnclockError, os_cause
from turnclock.analyzer.model.report import Report, has_blind_spot, threads
from turnclock.analyzer.model.selection import Selection
from turnclock.analyzer.output.redact import Redactor
from turnclock.analyzer.pipeline.discover import Paths
from turnclock.analyzer.pipeline.filters import Filters, point_in_time
from turnclock.analyzer.pipeline.history.entries import HistoryFolder
from turnclock.analyzer.pipeline.history.keeper import Keeper
from turnclock.analyzer.pipeline.run import Query, profile
from turnclock.analyzer.pipeline.workers import all_cores
from turnclock.analyzer.readers import agent_of, format_named
from turnclock.analyzer.settings.config import Config
from turnclock.analyzer.sources.folders import cache_folder
from turnclock.analyzer.wording.units import counted
from turnclock.cli.options import Shared
from turnclock.cli.streams import is_heard, say
from turnclock.cli.targets import Targets, existing_usual_folders

_QUIET_SECONDS = 0.7
_MOST_WARNINGS = 10


def query_for(shared: Shared, config: Config, ids: Iterable[str] = (), **more: Any) -> Query:
    """`more` has further fields of the query."""
    filters = Filters(
        point_in_time(shared.since, at_its_end=False) if shared.since else None,
        point_in_time(shared.until, at_its_end=True) if shared.until else None,
        tuple(agent_of(name.lower()).name for name in shared.agents or ()),
        tuple(str(Path(p).resolve()) if p.startswith(".") else p for p in shared.projects or ()),
        tuple(shared.models or ()),
        shared.last,
        tuple(ids),
    )
    return Query(
        filters,
        config.prices,
        forced=format_named(shared.forced) if shared.forced else None,
        jobs=shared.jobs or all_cores(),
        cache_folder=None if shared.no_cache else cache_folder(),
        **more,
    )


def read(targets: Targets, query: Query, redact: bool, judged: Iterable[Figure] = ()) -> Selection:
    targets.announce_usual_folders()
    selection = read_paths(targets.paths, replace(query, with_text=query.with_text and not redact))
    return Redactor(judged).selection(selection) if redact else selection


def read_paths(paths: Paths, query: Query) -> Selection:
    with _progress_bar() as progress:
        selection = sessions_in(paths, replace(query, progress=progress))
    if unread := selection.unread_reports:
        say(
            f"passed over {counted(len(unread), 'saved report')} in a folder with logs, such as "
            f"{unread[0]}; name a report to read it"
        )
    return selection


def sessions_in(paths: Paths, query: Query) -> Selection:
    """Without paths it reads the agents' usual folders, and only then uses the kept history."""
    if paths:
        return profile(paths, query)
    folders, history = existing_usual_folders(), HistoryFolder()
    # With --from, logs may be misread, and that must not replace what is kept.
    keeper = Keeper(history, folders) if history.is_used and not query.forced else None
    try:
        return profile(folders, replace(query, keeper=keeper, expects_logs_in_each_path=False))
    finally:
        if keeper and keeper.failure:
            say(f"warning: cannot keep the history in {history.path}: {os_cause(keeper.failure)}")
        elif keeper and keeper.has_kept and is_heard() and history.claim_announcement():
            say(
                f"keeping these sessions' figures, without any text, in {history.path}, "
                "since agents delete old logs; see turnclock history"
            )


def described(filters: Filters, redact: bool) -> str:
    """A project is part of a path, so `--redact` hides it."""
    if redact and filters.projects:
        filters = replace(filters, projects=(REDACTED,))
    return filters.describe()


def refuse_summaries(report: Report, verb: str) -> None:
    for session in report["sessions"]:
        if has_blind_spot(session, NO_LISTS):
            raise TurnclockError(
                f"{session['session']['path']} was saved with --summary, so it has no requests "
                f"or calls to {verb}; name its log"
            )


def warn(report: Report) -> None:
    """On stderr, for output that does not show them to a person."""
    lines = [f"skipped {item['path']}: {item['reason']}" for item in report["skipped"]]
    lines += [
        ":".join(filter(None, [thread["session"]["path"], str(warning["line"] or "")]))
        + f": {warning['message']}"
        for session in report["sessions"]
        for thread in threads(session)
        for warning in thread["warnings"]
    ]
    for line in lines[:_MOST_WARNINGS]:
        say(f"warning: {line}")
    if len(lines) > _MOST_WARNINGS:
        say(f"warning: and {len(lines) - _MOST_WARNINGS} more; the JSON report lists them all")


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None]]:
    """Appears only on a terminal, and only once the work has taken a while."""
    began = time.monotonic()
    with ExitStack() as stack:
        bars: list[tuple[Any, Any]] = []

        def advance(done: int, total: int) -> None:
            if not bars and done < total and time.monotonic() - began > _QUIET_SECONDS:
                from rich.console import Console
                from rich.progress import Progress

                bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
                bars.append((bar, bar.add_task("Reading logs", total=total)))
            for bar, task in bars:
                bar.update(task, completed=done)

        yield advance if sys.stderr.isatty() else lambda done, total: None
