"""The fixed names in reports: the codes of warnings and blind spots, and groups of fields."""

NO_REQUESTS, MISSING_START = "no-requests", "missing-start"
MISSING_PARENT = "missing-parent"
"""The warning on a subagent that stands alone."""
UNCLOSED, LOST_TELEMETRY = "unclosed-recording", "lost-telemetry"
"""The warnings on a recording without its closing line, and on telemetry with a gap."""
LOST_RECORDS, UNLOGGED_TITLE = "lost-records", "unlogged-title"
"""The blind spots of a log with a gap, and of one that leaves out the request for its title."""
NO_OUTPUT_COUNT = "no-output-count"
"""The blind spot of a log that lacks the final output count of some replies."""
UNTIMED_REQUESTS = "untimed-requests"
"""The blind spot of a log that lacks the start or the end of some requests."""
MISREAD = ("unknown-usage", "no-content", "totals-disagree")
"""The warnings that say that a log's format may have changed."""
RECORDABLE = ("hidden-retries", "hidden-empty-replies")
"""The blind spots that telemetry lifts where it covers the whole thread."""
NO_LISTS, NO_COMMANDS = "no-lists", "no-commands"
"""The blind spots of a saved report that is a summary, or that is older than `commands`."""
ROW_LISTS = ("requests", "toolEvents", "turns", "waits")
ARGUMENT = "argument"
"""A further column of `toolEvents` with the whole of `summary`. Only pages show it."""
CUT_TEXTS = "cutTexts"
"""A further column of `turns` and `toolEvents`, which names the row's texts that were cut."""
FAMILY_FIGURES = (
    *("requests", "failedRequests", "retriedRequests", "emptyStops", "toolCalls", "toolErrors"),
    *("outputChars", "peakContextTokens", "totalTokens", "costUsd"),
)
"""The figures that include subagents, as a blind spot names them."""
TIME_FIGURES = ("wallMs", "activeMs", "modelMs", "toolWallMs")
UNNAMED_COMMAND = "(unnamed)"
REDACTED = "[redacted]"
PHASES = {
    "modelMs": "model",
    "toolsMs": "tools",
    "bothMs": "model+tools",
    "retryWaitMs": "backoff",
    "compactionMs": "compaction",
    "hooksMs": "hooks",
    "backgroundMs": "background",
    "userMs": "user",
    "otherMs": "other",
}
"""What people read for each bucket of `Breakdown`."""
