"""What a Claude Code log shows around the conversation: hooks, turn clocks and background work."""

from turnclock.analyzer.model.session import TurnClock
from turnclock.analyzer.readers.claude.background import NOTIFICATION, take_launch, was_awaited
from turnclock.analyzer.readers.claude.hooks import AFTER_CALL, PROMPT_SUBMITTED, STOP
from turnclock.analyzer.readers.claude.preamble import note_part
from turnclock.analyzer.readers.claude.progress import Progress
from turnclock.analyzer.readers.claude.records import Activity, Entry, Message
from turnclock.analyzer.readers.claude.subagents import work_in_notification
from turnclock.analyzer.readers.claude.thread import ClaudeThread
from turnclock.analyzer.readers.fields import millis, text_of

_BUILT_IN_HOOK = b'"callback"'
_WAKE_UPS = (NOTIFICATION, "<teammate-message")
_LONGEST_HOOK_MS = 600_000  # It is Claude Code's default timeout for a hook.


class LogThread(ClaudeThread):
    def __init__(self, format_name: str, whole_text: bool) -> None:
        super().__init__(format_name, whole_text)
        self.progress = Progress(self.calls)
        self.clock_start: int | None = None
        """When the agent last went from idle to working."""
        self.is_clock_stopped = False
        """The turn's clock was logged after the last reply."""
        self.idle_since: int | None = None
        """When the agent last ran out of work, or None while it is working."""

    def assistant_logged(self, entry: Entry, message: Message, line: int, at: int | None) -> None:
        known, self.is_clock_stopped = len(self.session.calls), False
        self.assistant(entry, message, line, at)
        for call in self.session.calls[known:]:
            if call.is_shell:
                self.progress.add_command(call, entry.version)
        self.idle_since = None if self.last is None or self.last.calls else self.last.end

    def user_logged(self, entry: Entry, message: Message, line: int, at: int | None) -> None:
        before = self.prompt
        self.user(entry, message, line, at)
        if self.prompt is not before:
            self.clock_start, self.idle_since = at, None
        elif self.idle_since and at:
            self._while_idle(text_of(message.content), self.idle_since, line, at)
        elif self.prompt and self.prompt.closed_at == at:
            self.idle_since = at  # The user interrupted.

    def local_command(self, line: int, at: int | None) -> None:
        """After a final failure, a command such as /login makes the agent try again."""
        last = self.last
        if last and last.stop == "error" and last.prompt is self.prompt and not self.asks_again:
            self.add_prompt(line, at).command = True
            self.clock_start = at
            self.ready(at)

    def notified(self, text: str, at: int | None) -> None:
        """A subagent worked from its launch to its notification, also if its own log is absent."""
        launch = take_launch(text, self.calls.launches) if text.startswith(NOTIFICATION) else None
        if launch and (stated := work_in_notification(text)):
            launch.agent_work = stated | (launch.agent_work or {})
        if launch and launch.end is not None and at is not None and was_awaited(text):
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
        if data and not any(request.usage for request in self.session.requests):
            note_part(self.session, data)
        if not (data and data.hookEvent and (data.type or "").startswith("hook_")):
            return
        if (took := millis(data.durationMs)) is not None and at is not None:
            self._hook(data.hookEvent, data.toolUseID, line, at - took, at)
            if data.hookEvent == PROMPT_SUBMITTED and self.clock_start:
                self.clock_start = at  # Some versions start the clock only after these hooks.
            if (call := self.calls.by_id.get(data.toolUseID)) and call.finished:
                self.calls.leave_out_hooks(call)

    def stop_hooks_ended(self, hook_infos: object, line: int, at: int | None) -> None:
        last = self.last
        start = last.end if last and last.prompt is self.prompt else None
        infos = hook_infos if isinstance(hook_infos, list) else []
        stated = [millis(info.get("durationMs")) for info in infos if isinstance(info, dict)]
        if begun := self.hooks.of(STOP, (self.prompt, last)):
            start = begun.start
        elif at is not None and (longest := max(filter(None, stated), default=None)):
            start = max(at - longest, start or 0)
        if start is not None and at is not None and at - start > _LONGEST_HOOK_MS:
            start = at = None
        self._hook(STOP, None, line, start, at)

    def clock_stopped(self, active_ms: int | None, at: int | None) -> None:
        self.turn_over(at)
        if self.prompt and active_ms is not None and at is not None and self.clock_start:
            self.prompt.clocks += (TurnClock(self.clock_start, at, active_ms),)
        self.clock_start, self.is_clock_stopped = None, True

    def _while_idle(self, text: str, since: int, line: int, at: int) -> None:
        if text.startswith(_WAKE_UPS):
            if was_awaited(text):
                self.session.background.append((since, at))
                self.asks_again = True
            self.notified(text, at)
            self.clock_start, self.idle_since = at, None
        elif text.startswith("Stop hook feedback:"):
            self.stop_hooks_ended(None, line, at)

    def _hook(
        self, event: str, occasion: str | None, line: int, start: int | None, end: int | None
    ) -> None:
        key = (self.prompt, self.last) if event == STOP else occasion or line
        self.hooks.note(event, key, line, self.prompt, start, end)
