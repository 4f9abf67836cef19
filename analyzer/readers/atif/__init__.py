"""ATIF trajectories, as Harbor and Terminal-Bench write them. A step's place stands for a line."""

from datetime import UTC
from pathlib import Path
from typing import Any

import msgspec

from turnclock.analyzer.model.clock import epoch_ms
from turnclock.analyzer.model.session import BlindSpot, Request, Session
from turnclock.analyzer.readers.agent import Agent, Head, JsonLines, Tools
from turnclock.analyzer.readers.atif.records import Metrics, Step, Trajectory
from turnclock.analyzer.readers.chain import Chain
from turnclock.analyzer.readers.fields import text_of
from turnclock.analyzer.readers.thread import (
    Thread,
    disagreeing_totals,
    hidden_retries,
    missing_start,
    name_command,
    no_times,
)
from turnclock.analyzer.sources.untyped import loose_json, text_field

NAME = "atif"
TOOLS = Tools(shells=("bash", "Bash", "shell", "execute_bash", "exec_command", "run_shell_command"))
_FINISHES = ("mark_task_complete", "finish", "submit")
_SHORTEST_STEP_MS = 50  # No model answers faster, so steps this close were stamped all at once.
_SPOTS = (
    hidden_retries("a trajectory does not show failed requests"),
    BlindSpot("no-tool-errors", ("toolErrors",), "a trajectory does not say which calls failed"),
)
_NO_TIMES = no_times("this trajectory's steps have no times, or were all stamped at once")
_SOME_TIMES = BlindSpot("untimed-steps", ("wallMs", "activeMs"), "some steps have no time")
_MERGED = BlindSpot(
    "merged-requests", ("requests", "emptyStops"), "some steps stand for several requests"
)


class _Thread(Thread):
    def __init__(self, trajectory: Trajectory, whole_text: bool) -> None:
        super().__init__(NAME, TOOLS, whole_text)
        session, writer = self.session, trajectory.agent
        session.id = trajectory.trajectory_id or trajectory.session_id
        session.agent_version = " ".join(filter(None, (writer.name, writer.version))) or None
        times, before = _times(trajectory.steps), None
        session.blind_spots += _SPOTS
        chain = Chain()
        if not any(times):
            session.blind_spots.append(_NO_TIMES)
        elif not all(times):
            session.blind_spots.append(_SOME_TIMES)
        for line, (step, at) in enumerate(zip(trajectory.steps, times, strict=True), 1):
            if step.source == "user":
                prompt = self.add_prompt(line, at, text_of(step.message))
                prompt.copied = bool(step.is_copied_context)
            elif step.source == "agent":
                self._step(step, line, writer.model_name, before, at)
            if step.step_id is not None:
                chain.count(step.step_id, line, at)
            self.touch(at)
            before = at
        session.gaps = chain.gaps()
        if any((step.step_id or 0) > 1 for step in trajectory.steps[:1]):
            session.damage.append(missing_start("its steps are not numbered from 1"))
        session.subagents = [
            _Thread(below, whole_text).session for below in trajectory.subagent_trajectories or ()
        ]
        self._totals(trajectory)

    def _step(
        self, step: Step, line: int, model: str | None, start: int | None, end: int | None
    ) -> None:
        """A step may be stamped after its tools ran, so its request's time is an upper bound."""
        request: Request | None = None
        if step.llm_call_count != 0:
            request = self.add_request(line)
            request.model, request.copied = step.model_name or model, bool(step.is_copied_context)
            request.stop = "toolUse" if step.tool_calls else "stop"
            request.place(start if start != end else None, end, "upperBound")
            self.add_text(request, text_of(step.message))
            if step.metrics and step.metrics.prompt_tokens is not None:
                request.use(step.metrics.neutral(request.model))
            if (step.llm_call_count or 0) > 1:
                request.context = None
                if _MERGED not in self.session.blind_spots:
                    self.session.blind_spots.append(_MERGED)
        self._calls(step, request, line)

    def _calls(self, step: Step, request: Request | None, line: int) -> None:
        results = step.observation.results if step.observation else []
        shared = [result for result in results if result.source_call_id is None]
        for asked in step.tool_calls or ():
            call = self.add_call(
                request, line, asked.tool_call_id, asked.function_name, bytes(asked.arguments)
            )
            if keys := text_field(loose_json(call.args), "keystrokes"):
                name_command(call, keys)
            # A terminal's screen is one result for all calls of its step. It counts for the first.
            own = [result for result in results if result.source_call_id == call.id] or shared
            if results or call.name in _FINISHES:
                self.add_result(call, "".join(text_of(result.content) for result in own), False)
            shared = []
            for reference in (r for result in own for r in result.subagent_trajectory_ref or ()):
                call.kind = "subagent"
                call.agent_id = reference.trajectory_id or reference.session_id or call.id
        is_done = any(call.function_name in _FINISHES for call in step.tool_calls or ())
        self.set_ending("completed" if is_done else None)

    def _totals(self, trajectory: Trajectory) -> None:
        session, totals = self.session, trajectory.final_metrics
        if totals is None or not totals.total_prompt_tokens:
            return
        usages = [request.usage for thread in session.family() for request in thread.requests]
        if not any(usages):
            counts = Metrics(
                totals.total_prompt_tokens,
                totals.total_completion_tokens,
                totals.total_cached_tokens,
                totals.total_cost_usd,
            )
            session.usage_sums = [counts.neutral(trajectory.agent.model_name)]
        elif not session.subagents and not any(step.is_copied_context for step in trajectory.steps):
            session.damage += disagreeing_totals(
                totals.total_prompt_tokens + (totals.total_completion_tokens or 0), usages
            )


def _times(steps: list[Step]) -> list[int | None]:
    """The spec asks only for ISO 8601, so a time without a zone is taken as UTC."""
    times = [
        epoch_ms(s.timestamp and s.timestamp.replace(tzinfo=s.timestamp.tzinfo or UTC))
        for s in steps
    ]
    known = [time for time in times if time is not None]
    replies = sum(step.source == "agent" for step in steps)
    is_spread = known and max(known) - min(known) >= _SHORTEST_STEP_MS * max(1, replies)
    return times if is_spread else [None] * len(steps)


class TrajectoryReader:
    decode = msgspec.json.Decoder(Trajectory).decode

    def __init__(self, path: Path, head: Head, whole_text: bool) -> None:
        self.whole_text, self.read = whole_text, list[Session]()

    def knows(self, record: dict[str, Any]) -> bool:
        return True

    def feed(self, trajectory: Trajectory, line: int) -> None:
        self.read.append(_Thread(trajectory, self.whole_text).session)

    def sessions(self) -> list[Session]:
        return [session.copy() for session in self.read]


def _sniff(record: dict[str, Any], path: Path) -> Head | None:
    if (text_field(record, "schema_version") or "").startswith("ATIF") and "steps" in record:
        return Head(text_field(record, "trajectory_id") or text_field(record, "session_id"))
    return None


AGENT = Agent(
    NAME,
    (JsonLines(name=NAME, sniff=_sniff, reader=TrajectoryReader, is_document=True),),
    TOOLS,
    aliases=("harbor", "terminal-bench"),
    telltale=r'"schema_version":"ATIF',
    log_names=r"trajectory.*\.json",
)
