"""Progress records (2.1.12 to about 2.1.76), which show when a call was really running."""

from contextlib import suppress

import msgspec

from turnclock.analyzer.model.session import ToolCall, all_input
from turnclock.analyzer.readers.claude.calls import TOOLS, Calls
from turnclock.analyzer.readers.claude.records import Activity, Step
from turnclock.analyzer.readers.thread import Thread

# A command gets its first progress record after 2 s. Starting its shell can take as long again.
_LONGEST_SILENT_MS = 4000
_decode_step = msgspec.json.Decoder(Step).decode


class Progress:
    def __init__(self, calls: Calls) -> None:
        self.calls = calls
        self.steps = Thread("", TOOLS, whole_text=False)
        """Builds the subagents' calls. They help to time their launch, and are not reported."""
        self.running: dict[str | None, ToolCall] = {}
        self.version: str | None = None
        """The last version that this log has shown to report a running command."""
        self.commands: list[tuple[ToolCall, str | None]] = []
        """The commands of other versions so far."""

    def feed(self, data: Activity, call_id: str | None, version: str | None, at: int) -> None:
        if (call := self.calls.by_id.get(call_id)) is None or call.finished:
            return
        if data.elapsedTimeSeconds is not None:
            self._ran(call, at - round(data.elapsedTimeSeconds * 1000))
            call.timeout_ms = round(data.timeoutMs) if data.timeoutMs else call.timeout_ms
            if version != self.version:
                earlier, self.commands, self.version = self.commands, [], version
                for command in earlier:
                    self.add_command(*command)
        elif data.elapsedTimeMs is not None:
            self._ran(call, at - round(data.elapsedTimeMs))
        elif data.type == "agent_progress":
            with suppress(msgspec.DecodeError):
                self._step(call, _decode_step(data.message), at)

    def add_command(self, call: ToolCall, version: str | None) -> None:
        """In a version that reports progress, a command without any was over within seconds."""
        if version and version == self.version:
            call.usual_limit_ms = _LONGEST_SILENT_MS
            call.effort = None if call.effort == "build" else call.effort
        else:
            self.commands.append((call, version))

    def _ran(self, call: ToolCall, since: int) -> None:
        """The seconds are rounded down, so the earliest start that a record gives is the best."""
        known = self.calls.running_since
        known[call.id] = min(since, known.get(call.id, since))

    def _step(self, launch: ToolCall, step: Step, at: int) -> None:
        blocks, usage = (step.message.content, step.message.usage) if step.message else (None, None)
        for block in blocks if isinstance(blocks, list) else ():
            if block.type == "tool_use":
                call = self.steps.add_call(None, 0, block.id, block.name, bytes(block.input))
                call.start, call.may_wait, self.running[block.id] = at, True, call
                if usage:
                    self.calls.step_contexts[launch][block.id] = all_input(usage.neutral(None))
            elif done := self.running.pop(block.tool_use_id, None):
                done.place(done.start, at, "upperBound")
                launch.steps += (done,)
