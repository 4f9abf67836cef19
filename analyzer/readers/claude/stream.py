"""`claude -p --output-format stream-json`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from turnclock.analyzer.model.clock import epoch_ms
from turnclock.analyzer.model.session import BlindSpot, Gap, Prompt, Session, Usage, all_input
from turnclock.analyzer.readers.agent import Head
from turnclock.analyzer.readers.claude.records import Event
from turnclock.analyzer.readers.claude.thread import ClaudeThread
from turnclock.analyzer.readers.thread import (
    first_model,
    hidden_retries,
    missing_start,
    no_times,
)
from turnclock.analyzer.sources.records import BadRecord
from turnclock.analyzer.sources.untyped import text_field

NAME = "claude-code-stream"
_WORK = ("user", "assistant", "result")
_RETRIES = hidden_retries("the stream shows only some retried requests")
_NO_TIMES = no_times("this stream has no times; the log in ~/.claude/projects has them")
_UNTIMED_START = BlindSpot(
    "untimed-start",
    ("wallMs", "activeMs", "modelMs"),
    "the stream does not say when its first request began",
)
_COMPACTION = BlindSpot(
    "no-compaction-usage", ("totalTokens",), "the stream's token sums leave out compactions"
)
_SUBAGENT_REPLIES = BlindSpot(
    "hidden-subagent-replies",
    ("requests", "emptyStops", "peakContextTokens", "totalTokens"),
    "the stream leaves out a subagent's last reply; the log in ~/.claude/projects has it",
    requests=1,
)


def opens(event: Event) -> str | None:
    return event.session_id if event.subtype == "init" else None


class StreamReader:
    decode = msgspec.json.Decoder(Event).decode

    def __init__(self, path: Path, head: Head, whole_text: bool) -> None:
        self.main = ClaudeThread(NAME, whole_text)
        self.main.calls.unattended = True
        self.subagents: dict[str, ClaudeThread] = {}
        self.results: list[Event] = []
        self.running = False
        self.wakeups = 0
        self.has_init = False
        self.untimed_start: Prompt | None = None
        """The first turn, if its init event has no time although its messages do."""

    def knows(self, record: dict[str, Any]) -> bool:
        kind = text_field(record, "subtype" if record.get("type") == "system" else "type")
        return kind in (*_WORK, "init", "api_retry", "compact_boundary", None)

    def feed(self, event: Event, line: int) -> None:
        at = epoch_ms(event.timestamp or event.written_at)
        is_work = event.type in _WORK or (event.subtype or "").startswith("task_")
        if is_work and not self.has_init:
            self.has_init = True
            self.main.session.damage.append(missing_start("it has no init event", line))
        if event.type in ("user", "assistant"):
            self._message(event, line, at)
        elif event.type == "system":
            self._system(event, line, at)
        elif event.type == "result":
            self._result(event, line, at)

    def sessions(self) -> list[Session]:
        session = self.main.finish()
        session.may_hold_subagents = True
        # A stream's records do not name each other, but a result names its call.
        session.gaps = [Gap(written.line, None) for *_, written in self.main.calls.early.values()]
        if self.running and self.main.prompt:
            session.stops_mid_turn = True
            if self.main.last and self.main.last.is_empty_stop and self.main.replying:
                session.requests[-1] = replace(session.requests[-1], stop=None)
        elif usages := [result.usage for result in self.results if result.usage]:
            model = first_model(session)
            sums = [usage.neutral(model) for usage in usages]
            # 2.0.76 leaves a reply that was re-sent without streaming out of its sums and cost.
            if _input(sums) >= _input(request.usage for request in session.requests):
                session.usage_sums, session.family_cost = sums, self._cost()
                if session.compactions:
                    unsummed = len(session.compactions)
                    session.blind_spots.append(replace(_COMPACTION, requests=unsummed))
        session.subagents = [thread.finish() for thread in self.subagents.values()]
        for subagent in session.subagents:
            subagent.blind_spots.append(_SUBAGENT_REPLIES)
        session.blind_spots.append(_RETRIES)
        session.blind_spots += [_UNTIMED_START] if self.untimed_start else []
        if session.first_at is None:
            session.blind_spots.append(_NO_TIMES)
        return [session]

    def _thread(self, launch_id: str | None) -> ClaudeThread:
        if launch_id is None:
            return self.main
        if launch_id not in self.subagents:
            thread = self.subagents[launch_id] = ClaudeThread(NAME, self.main.whole_text)
            thread.session.id, thread.calls.unattended = launch_id, True
            if launch := self.main.calls.by_id.get(launch_id):
                thread.ready(launch.start)
        return self.subagents[launch_id]

    def _message(self, event: Event, line: int, at: int | None) -> None:
        if event.message is None:
            raise BadRecord(f"{event.type} event without a message")
        if event.sessionId and not event.session_id:
            raise BadRecord("it is from a saved log; give that a file of its own")
        thread = self._thread(event.parent_tool_use_id)
        event.isMeta, event.toolUseResult = event.isSynthetic, event.tool_use_result
        event.isApiErrorMessage = event.is_api_error_message or len(event.error) > len("null")
        if at is not None and self.main.session.first_at is None:
            self.untimed_start = self.main.prompt
        self.main.touch(at)
        if event.type == "user":
            thread.user(event, event.message, line, at)
            return
        # With timestamps (2.1), events are sent before the reply's output count is known.
        if event.message.usage and at is not None and event.message.stop_reason is None:
            event.message.usage.output_tokens = None
        thread.assistant(event, event.message, line, at)
        self.running |= thread is self.main

    def _system(self, event: Event, line: int, at: int | None) -> None:
        main = self.main
        if event.subtype == "init":
            self.has_init = True
            main.session.id, main.session.cwd = event.session_id, event.cwd
            main.session.agent_version = event.claude_code_version
            if self.wakeups:
                self.wakeups -= 1
            else:
                main.add_prompt(line, at)
            main.ready(at)
            main.touch(at)
            main.replying, self.running = False, True
        elif event.subtype == "task_notification":
            launch = main.calls.by_id.get(event.tool_use_id)
            self.wakeups += bool(launch and launch.finished)
        elif event.subtype == "api_retry":
            status = str(event.error_status or "connection error")
            self._thread(event.parent_tool_use_id).retry(status, line, at, event.retry_delay_ms)
        elif event.subtype == "compact_boundary":
            main.compaction(event.compact_metadata, line, at)

    def _result(self, event: Event, line: int, at: int | None) -> None:
        main, last = self.main, self.main.last
        # `subtype` can say "success" beside `is_error`.
        if event.is_error or event.subtype != "success":
            main.session.stopped_by = event.terminal_reason
            if main.prompt:
                main.prompt.ending = main.prompt.ending or "error"
        elif event.terminal_reason not in (None, "completed"):
            # Something such as a hook stopped the run, so the model was not asked again.
            main.set_ending("aborted")
            main.session.stopped_by = event.terminal_reason
        elif self.running and not main.replying and (last is None or last.stop != "error"):
            main.empty_reply(line, at)  # A reply with no content has no event.
        main.turn_over(None)
        self.results.append(event)
        self.running = False
        main.touch(at)

    def _cost(self) -> float | None:
        """`total_cost_usd` runs on across resumed runs in 2.1, and restarts in 2.0."""
        if all(result.model_usage_since_last_result is not None for result in self.results):
            tables = (result.model_usage_since_last_result or {} for result in self.results)
            costs = [usage.costUSD for table in tables for usage in table.values()]
        elif (self.main.session.agent_version or "").startswith(("1.", "2.0.")):
            costs = [result.total_cost_usd for result in self.results]
        else:
            costs = [self.results[-1].total_cost_usd]
        return None if None in costs else sum(filter(None, costs)) or None


def _input(usages: Iterable[Usage | None]) -> int:
    return sum(all_input(usage) for usage in usages if usage)
