"""Claude Code: its saved logs, its stdout stream, its telemetry and its status line.

Its `AGENT` is in `description`, because the status line has no time to import all of that.
"""

from turnclock.analyzer.readers.claude.status_line import STATUS_LINE

__all__ = ["STATUS_LINE"]
