"""What a Claude Code log shows around the conversation: hooks, turn clocks and background work."""

from turnclock.analyzer.model.session import ToolCall, TurnClock
from turnclock.analyzer.readers.agent import Keep
from turnclock.analyzer.readers.claude.background import NOTIFICATION, launch_of, was_awaited
from turnclock.analyzer.readers.claude.hooks import AFTER_CALL, STOP
from turnclock.analyzer.readers.claude.progress import Progress
from turnclock.analyzer.readers.claude.records import Activity, Entry, Message
from turnclock.analyzer.readers.claude.thread import ClaudeThread

_BUILT_IN_HOOK = b'"callback"'
_WAKE_UPS = (NOTIFICATION, "<teammate-message")
_LONGEST_HOOK_MS = 600_000  # It is Claude Code's default timeout for a hook.


class LogThread(ClaudeThread):
    def __init__(self, format_name: str, keep: Keep) -> None:
        super().__init__(format_name, keep)
        self.progress = Progress(self.calls)
        self.clock_start: int | None = None
        """When the agent last went from idle to working."""
        self.idle_since: int | None = None
        self.launches: list[ToolCall] = []
        """The subagents that have not reported back."""

    def assistant(self, entry: Entry, message: Message, line: int, at: int | None) -> None:
        known = len(self.session.calls)
        super().assistant(entry, message, line, at)
        for call in self.session.calls[known:]:
            self.progress.called(call, entry.version)
            self.launches += [call] if call.kind == "subagent" else []
        self.idle_since = None if self.last is None or self.last.calls else self.last.end

    def user(self, entry: Entry, message: Message, line: int, at: int | None) -> None:
        before = self.prompt
        super().user(entry, message, line, at)
        if self.prompt is not before:
            self.clock_start, self.idle_since = at, None
        elif self.idle_since and at and (text := message.text()).startswith(_WAKE_UPS):
            if was_awaited(text):
                self.session.background.append((self.idle_since, at))
            self.notified(text, at)
            self.clock_start, self.idle_since = at, None

    def notified(self, text: str, at: int | None) -> None:
        """A subagent worked from its launch to its notification, also if its own log is absent."""
        if text.startswith(NOTIFICATION) and (launch := launch_of(text, self.launches)):
            self.launches.remove(launch)
            if launch.end is not None and at is not None and was_awaited(text):
                self.session.background.append((launch.end, at))

    def progressed(self, entry: Entry, data: Activity, line: int, at: int) -> None:
        if data.hookEvent in (None, AFTER_CALL):
            self.progressed_at = at
        if data.hookEvent is None:
            self.progress.feed(data, entry.parentToolUseID, entry.version, at)
            return
        if data.hookEvent == AFTER_CALL:
            self.calls.succeeded_at.setdefault(entry.parentToolUseID, at)
            self.replying = False
        if bytes(data.command) != _BUILT_IN_HOOK:
            self._hook(data.hookEvent, entry.parentToolUseID, line, at, None)

    def attached(self, data: Activity | None, line: int, at: int | None) -> None:
        self.ready(at)
        is_timed_hook = data and (data.type or "").startswith("hook_") and data.hookEvent
        if data and is_timed_hook and data.durationMs is not None and at is not None:
            self._hook(data.hookEvent or "", data.toolUseID, line, at - round(data.durationMs), at)
            if (call := self.calls.by_id.get(data.toolUseID)) and call.finished:
                self.calls.leave_out_hooks(call)

    def stop_hooks_ended(self, entry: Entry, line: int, at: int | None) -> None:
        if at is None or self.last is None:
            return
        start, begun = self.last.end, self.hooks.of(STOP, self.last)
        stated = [info.durationMs for info in entry.hookInfos or () if info.durationMs is not None]
        if begun:
            start = begun.start
        elif stated:
            start = max(at - round(max(stated)), start or 0)
        elif start is not None and at - start > _LONGEST_HOOK_MS:
            start = None
        self._hook(STOP, None, line, start, at)

    def clock_stopped(self, active_ms: float | None, at: int | None) -> None:
        self.turn_over(at)
        if self.prompt and active_ms is not None and at is not None and self.clock_start:
            self.prompt.clocks += (TurnClock(self.clock_start, at, round(active_ms)),)
        self.clock_start = None

    def _hook(
        self, event: str, occasion: str | None, line: int, start: int | None, end: int | None
    ) -> None:
        key = self.last if event == STOP else occasion or line
        self.hooks.note(event, key, line, self.prompt, start, end)
