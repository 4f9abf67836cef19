"""Reading logs for a command: the query, the progress bar and the warnings."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from platformdirs import user_cache_path

from turnclock.analyzer.model.report import Report, threads
from turnclock.analyzer.output.redact import REDACTED, redact_collected
from turnclock.analyzer.pipeline.discover import Paths
from turnclock.analyzer.pipeline.filters import Filters
from turnclock.analyzer.pipeline.reduce import Depth
from turnclock.analyzer.pipeline.run import Collected, Query, collect
from turnclock.analyzer.pipeline.workers import all_cores
from turnclock.analyzer.readers import format_named
from turnclock.analyzer.settings.config import Config
from turnclock.cli.streams import say

_QUIET_SECONDS = 0.7
_MOST_WARNINGS = 10


def query_for(
    config: Config,
    depth: Depth,
    forced: str | None,
    jobs: int | None,
    filters: Filters | None = None,
    no_cache: bool = False,
) -> Query:
    return Query(
        depth,
        forced=format_named(forced) if forced else None,
        filters=filters or Filters(),
        prices=config.prices,
        jobs=jobs or all_cores(),
        cache_folder=None if no_cache else _cache_folder(),
    )


def _cache_folder() -> Path:
    if moved := os.environ.get("TURNCLOCK_CACHE_DIR"):
        return Path(os.path.expanduser(moved))
    return user_cache_path("turnclock", appauthor=False)


def read(paths: Paths, query: Query, redacted: bool) -> Collected:
    with progress_bar() as progress:
        collected = collect(paths, replace(query, progress=progress))
    if redacted:
        redact_collected(collected)
    return collected


def described(filters: Filters, redacted: bool) -> str:
    """A project is part of a path, so `--redact` hides it."""
    return (
        replace(filters, projects=(REDACTED,)) if redacted and filters.projects else filters
    ).describe()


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
def progress_bar() -> Iterator[Callable[[int, int], None]]:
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
