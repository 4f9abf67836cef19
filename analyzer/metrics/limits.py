"""How long a call can have run, by its timeout and by what such a tool can take.

docs/accuracy.md has the error of these rules, measured against turn clocks.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence

from turnclock.analyzer.model.session import ToolCall

LONGEST_FILE_MS = 60_000
_FILE_MS = 3000
_QUICK_MS = 15_000
_REMOTE_FACTOR = 3
# People whose builds are slow raise the agent's default timeout, and the log does not show that.
_BUILD_MS = 1_800_000
_OTHER_TOOL_MS = 600_000
_ANY_WORK_MS = 3_600_000
# Stopping a command at its timeout takes up to this long.
STOPPING_MS = 10_000
# Edits that end this close together after their start ran into a timer, such as for diagnostics.
_TIMER_SPREAD_MS = 150
_TIMER_SHARE = 1 / 3
_USUAL_FILE_MS = 100
_USUAL_COMMAND_MS = 1000
_USUAL_SUBAGENT_MS = 120_000


def most_ms(call: ToolCall) -> int:
    """The longest that the call can have run."""
    limit = LONGEST_FILE_MS if call.effort == "file" else call.timeout_ms
    return (call.duration or 0) if limit is None else limit


class Limits:
    """What is likely for the calls of one thread, given all of them."""

    def __init__(self, calls: Sequence[ToolCall]) -> None:
        timed = [call for call in calls if call.duration and call.kind != "question"]
        slow_edits = [c for c in timed if c.effort == "file" and (c.duration or 0) > _FILE_MS]
        self._file_ms = _FILE_MS + _timer_ms(sorted([c.duration or 0 for c in slow_edits]))
        self._shows_prompts = any((call.duration or 0) > self._file_ms for call in slow_edits)
        self._spans = _by_name(timed)
        runs = _by_name([c for c in timed if c.ran_ms is not None or not self.is_too_long(c)])
        # This is the low median. Importing `statistics` for it would slow the status line.
        self._usual = {name: own[(len(own) - 1) // 2] for name, own in runs.items()}

    def is_too_long(self, call: ToolCall) -> bool:
        return (call.duration or 0) > self._likely_most_ms(call)

    def likely_ms(self, call: ToolCall) -> int:
        """The best guess at how long a call ran, if its span holds a wait."""
        span, limit = call.duration or 0, self._likely_most_ms(call)
        if call.effort == "file":
            return min(span, self._file_ms - _FILE_MS or _USUAL_FILE_MS)
        if call.timeout_ms and span > limit == call.timeout_ms and not _was_asked(call):
            return limit
        default = _USUAL_SUBAGENT_MS if call.kind == "subagent" else _USUAL_COMMAND_MS
        return min(span, limit, self._usual.get(call.subject, default))

    def _likely_most_ms(self, call: ToolCall) -> int:
        """The time beyond which a wait for permission is likelier than such a long run."""
        if not call.may_wait or call.polls:
            return most_ms(call)
        limits = [most_ms(call), self._by_effort(call)]
        if call.usual_limit_ms is not None and not self._may_outlast_default(call):
            # A command that the default timeout stopped ends a little after it.
            limits.append(call.usual_limit_ms + min(STOPPING_MS, call.usual_limit_ms // 20))
        return min(limits)

    def _by_effort(self, call: ToolCall) -> int:
        if call.effort in ("file", "quick"):
            return self._file_ms if call.effort == "file" else _QUICK_MS
        if call.timeout_ms:
            return call.timeout_ms
        if call.effort == "remote" and self._shows_prompts:
            # A command that is slow every time, as with a git hook that runs tests, really is slow.
            return max(_QUICK_MS, _REMOTE_FACTOR * (self._fastest_of_several(call) or 0))
        if call.effort == "build" and call.usual_limit_ms is not None:
            return _BUILD_MS
        return _ANY_WORK_MS if call.is_shell or call.kind == "subagent" else _OTHER_TOOL_MS

    def _may_outlast_default(self, call: ToolCall) -> bool:
        """A slow build may have a raised timeout, unless it is fast at other times."""
        fastest = self._fastest_of_several(call)
        is_fast = fastest is not None and fastest < (call.usual_limit_ms or 0)
        return call.effort == "build" and not (is_fast and self._shows_prompts)

    def _fastest_of_several(self, call: ToolCall) -> int | None:
        spans = self._spans.get(call.subject, [])
        return spans[0] if len(spans) > 1 else None


def _was_asked(call: ToolCall) -> bool:
    """Whether a call outlasted its timeout by more than it takes to stop a command."""
    return call.may_wait and (call.duration or 0) > (call.timeout_ms or 0) + STOPPING_MS


def _timer_ms(slow_edits: list[int]) -> int:
    """The time that many of the slow edits share, or 0. A person never answers so regularly."""

    def alike(ms: int) -> int:
        return bisect_right(slow_edits, ms + _TIMER_SPREAD_MS) - bisect_left(slow_edits, ms)

    timer = max(slow_edits, key=alike, default=0)
    is_shared = alike(timer) >= max(2, _TIMER_SHARE * len(slow_edits))
    return timer if is_shared and timer < _QUICK_MS else 0


def _by_name(calls: list[ToolCall]) -> dict[str, list[int]]:
    """The durations of each tool or command, shortest first."""
    durations: dict[str, list[int]] = defaultdict(list)
    for call in calls:
        durations[call.subject].append(call.ran_ms or call.duration or 0)
    return {name: sorted(own) for name, own in durations.items()}
