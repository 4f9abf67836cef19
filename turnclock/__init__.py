"""turnclock says where an agent run's time and context went, and what failed unseen.

What this package exports is its public Python API. Its subpackages `cli`, `analyzer` and `live`
are internal.
"""

import os
from typing import TYPE_CHECKING

from turnclock.analyzer.model.errors import TurnclockError

if TYPE_CHECKING:
    from turnclock.analyzer.model.report import Report

__all__ = ["TurnclockError", "analyze"]


def analyze(
    path: str | os.PathLike[str],
    *more: str | os.PathLike[str],
    summary: bool = False,
    include_copied: bool = False,
) -> "Report":
    """Profile session logs, and return what `turnclock report --format json` prints.

    Args:
        path: A log or a folder of logs. Naming a main file brings in its subagents' files.
        more: Further logs or folders.
        summary: Leave out the per-request, per-call and per-turn lists, and all conversation text.
        include_copied: Keep history that a fork or a resume copied from another log.

    Returns:
        Plain dicts and lists: `{"schemaVersion", "sessions", "totals", "skipped", "findings"}`.
        Times are integer ms, and what the log cannot show is None.

    Raises:
        TurnclockError: No session could be read. The message names the file and the cause.
    """
    from turnclock.analyzer.output.redact import summary_of
    from turnclock.analyzer.output.render.data import plain_data
    from turnclock.analyzer.pipeline.run import Query, profile

    query = Query(with_text=not summary, with_changes=True, include_copied=include_copied)
    report = profile([path, *more], query).report
    report["sessions"] = list(map(summary_of if summary else plain_data, report["sessions"]))
    return report
