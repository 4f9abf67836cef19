"""How long a call can have run, by its timeout and by what such a tool can take.

docs/accuracy.md has the error of these rules, measured against turn clocks.
"""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median_low

from turnclock.analyzer.model.session import Effort, ToolCall

LONGEST_FILE_MS = 60_000
_LIKELY_MOST_MS: dict[Effort | None, int] = {"file": 3000, "quick": 15_000}
_REMOTE_MS = 15_000
_REMOTE_FACTOR = 3
# People whose builds are slow raise the agent's default timeout, and the log does not show that.
_LONGEST_BUILD_MS = 1_800_000
_LONGEST_SUBAGENT_MS = 3_600_000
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
        self._spans: dict[str, list[int]] = defaultdict(list)
        self._shows_prompts = False
        for call in calls:
            self._spans[_name(call)].append(call.duration or 0)
        self._shows_prompts = any(
            call.effort == "file" and self.is_too_long(call) for call in calls
        )
        runs: dict[str, list[int]] = defaultdict(list)
        for call in calls:
            if call.duration and (call.ran_ms is not None or not self.is_too_long(call)):
                runs[_name(call)].append(call.ran_ms or call.duration)
        self._usual = {name: median_low(durations) for name, durations in runs.items()}

    def is_too_long(self, call: ToolCall) -> bool:
        return (call.duration or 0) > self._likely_most_ms(call)

    def usual_ms(self, call: ToolCall) -> int:
        """The best guess at how long a call ran, if its span says nothing about that."""
        if call.effort == "file":
            usual = _USUAL_FILE_MS
        else:
            default = _USUAL_SUBAGENT_MS if call.kind == "subagent" else _USUAL_COMMAND_MS
            usual = self._usual.get(_name(call), default)
        return min(usual, self._likely_most_ms(call), call.duration or 0)

    def _likely_most_ms(self, call: ToolCall) -> int:
        """The time beyond which a wait for permission is likelier than such a long run."""
        limits = [most_ms(call)]
        if not call.may_wait:
            return limits[0]
        if call.effort in _LIKELY_MOST_MS:
            limits.append(_LIKELY_MOST_MS[call.effort])
        elif call.effort == "remote" and self._shows_prompts and call.timeout_ms is None:
            limits.append(self._likely_most_remote_ms(call))
        elif call.kind == "subagent" and not call.polls:
            limits.append(_LONGEST_SUBAGENT_MS)
        if call.usual_limit_ms is not None:
            is_build = call.effort == "build"
            limits.append(max(call.usual_limit_ms, _LONGEST_BUILD_MS if is_build else 0))
        return min(limits)

    def _likely_most_remote_ms(self, call: ToolCall) -> int:
        """A command that is slow every time, as with a git hook that runs tests, really is slow."""
        spans = self._spans[_name(call)]
        return max(_REMOTE_MS, _REMOTE_FACTOR * min(spans) if len(spans) > 1 else 0)


def _name(call: ToolCall) -> str:
    return call.command or call.name
