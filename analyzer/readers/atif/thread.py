"""A trajectory's steps as requests and calls. A step's place stands for a line."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC
from itertools import pairwise
from typing import get_args

from turnclock.analyzer.model.clock import epoch_ms
from turnclock.analyzer.model.session import BlindSpot, Damage, Request, Session, StopReason, Usage
from turnclock.analyzer.readers.agent import Tools
from turnclock.analyzer.readers.atif.beside import part_name
from turnclock.analyzer.readers.atif.records import Extra, Step, Trajectory
from turnclock.analyzer.readers.atif.totals import apply_totals
from turnclock.analyzer.readers.chain import Chain
from turnclock.analyzer.readers.claude.thread import CUT_OFF, INTERRUPT, OWN_WORDS
from turnclock.analyzer.readers.excerpts import is_notice, without_additions
from turnclock.analyzer.readers.fields import text_of
from turnclock.analyzer.readers.providers import ANTHROPIC_STOPS, FINISHING_TOOLS
from turnclock.analyzer.readers.thread import (
    Thread,
    cut_off,
    drop_calls_that_never_ran,
    fail,
    hidden_retries,
    missing_start,
    name_command,
    no_times,
)
from turnclock.analyzer.sources.untyped import loose_json, text_field
from turnclock.analyzer.wording.units import counted

NAME = "atif"
TOOLS = Tools(shells=("bash", "Bash", "shell", "execute_bash", "exec_command", "run_shell_command"))
_STOPS: dict[str | None, StopReason] = ANTHROPIC_STOPS | {
    name: name for name in get_args(StopReason)
}
_SHORTEST_STEP_MS = 50  # No model answers faster, so steps this close were stamped all at once.
_SNAPSHOT = "<state_snapshot>"
_SUMMARIES = ("This session is being continued", _SNAPSHOT)
"""How the summary of a compaction begins in Claude Code, and in Gemini CLI."""
_SPOTS = (
    hidden_retries("a trajectory may leave out failed requests"),
    BlindSpot("hidden-empty-replies", ("emptyStops",), "a trajectory may leave out empty replies"),
)
_NO_ERRORS = BlindSpot(
    "no-tool-errors", ("toolErrors",), "this trajectory does not say which calls failed"
)
_NO_TIMES = no_times("this trajectory's steps have no times, or were all stamped at once")
_SOME_TIMES = BlindSpot("untimed-steps", ("wallMs", "activeMs"), "some steps have no time")
_MERGED = BlindSpot(
    "merged-requests", ("requests", "emptyStops"), "some steps stand for several requests"
)
_Parts = Mapping[str | None, Trajectory]
_Placed = tuple[Step, int, int | None]
"""A step with its line and its time."""


def session_of(trajectory: Trajectory, parts: _Parts, whole_text: bool) -> Session:
    """`parts` are the files beside it. Claude Code's subagents lie among its own steps."""
    times, chain = _times(trajectory.steps), Chain()
    by_agent: dict[str | None, list[_Placed]] = defaultdict(list)
    for line, (step, at) in enumerate(zip(trajectory.steps, times, strict=True), 1):
        extra = step.extra or Extra()
        owner = str(extra.agent_id) if extra.is_sidechain is True else None
        by_agent[owner].append((step, line, at))
        if step.step_id is not None:
            chain.count(step.step_id, line, at)
    own_id = trajectory.trajectory_id or trajectory.session_id
    session = _Thread(trajectory, parts, whole_text).build(own_id, by_agent.pop(None, []))
    session.gaps = chain.gaps()
    if any((step.step_id or 0) > 1 for step in trajectory.steps[:1]):
        session.damage.append(missing_start("its steps are not numbered from 1"))
    elif any(step.source == "agent" for step in trajectory.steps[:1]):
        session.damage.append(missing_start("it begins with a reply"))
    if missing := trajectory.continued_trajectory_ref:
        message = f"the trajectory goes on in {missing[:80]}, which is not beside it"
        session.damage.append(Damage("missing-continuation", None, message))
    session.subagents = [
        *(_Thread(trajectory, parts, whole_text).build(*own) for own in by_agent.items()),
        *(session_of(own, parts, whole_text) for own in trajectory.subagent_trajectories or ()),
    ]
    apply_totals(session, trajectory)
    return session


class _Thread(Thread):
    def __init__(self, trajectory: Trajectory, parts: _Parts, whole_text: bool) -> None:
        super().__init__(NAME, TOOLS, whole_text)
        writer, self.parts = trajectory.agent, parts
        self.model = writer.model_name
        self.session.agent_version = " ".join(filter(None, (writer.name, writer.version))) or None
        self.is_handed_over = False
        """The next step in the user's role is the summary that a compaction wrote."""
        self.repeats_history = False
        """After a summary, Gemini CLI logs the steps that it kept again, without their usage."""

    def build(self, own_id: str | None, steps: list[_Placed]) -> Session:
        session, before = self.session, None
        session.id = own_id
        for step, line, at in steps:
            self.repeats_history &= step.metrics is None
            if self.repeats_history:
                continue
            if step.source == "user":
                self._user(step, line, before, at)
            elif step.source == "agent":
                self._agent(step, line, before, at)
            elif any(result.subagent_trajectory_ref for result in step.results):
                self._summarised(step, line, before, at)
            self.touch(at)
            before = at
        drop_calls_that_never_ran(session)
        session.blind_spots += [*_SPOTS, *_open_ends(session)]
        results = (result for step, *_ in steps for result in step.results)
        session.blind_spots += [_NO_ERRORS] if all(r.has_failed is None for r in results) else []
        if not all(times := [at for *_, at in steps]):
            session.blind_spots.append(_SOME_TIMES if any(times) else _NO_TIMES)
        session.blind_spots += (
            [_MERGED] if any((s.llm_call_count or 0) > 1 for s, *_ in steps) else []
        )
        return session

    def _user(self, step: Step, line: int, before: int | None, at: int | None) -> None:
        """Of the steps before the first reply, the last one that somebody typed is the task."""
        text, prompt = text_of(step.message), self.prompt
        is_typed = not (self.is_handed_over or _is_added(text))
        self.is_handed_over = False
        if text.startswith(_SUMMARIES):
            self.add_compaction(line).place(before, at, "upperBound")
            self.repeats_history = text.startswith(_SNAPSHOT)
        elif text.startswith(CUT_OFF) and self.last:
            cut_off(self.last)
            if self.last.usage:
                self.last.usage.output = None  # The final count never came.
        elif text.startswith(INTERRUPT):
            self._interrupt(at)
        if prompt and not (self.last or prompt.copied) and is_typed:
            prompt.line, prompt.chars = line, len(text)
            self.set_prompt_text(prompt, at, text)
        elif is_typed or not prompt:
            self.add_prompt(line, at, text).copied = bool(step.is_copied_context)

    def _interrupt(self, at: int | None) -> None:
        """A reply that the user cut short went on after its step's time."""
        self.abort_turn(at)
        if (last := self.last) and last.prompt is self.prompt and not last.calls:
            last.stop = "aborted"
            last.place(last.start, at, "upperBound")

    def _summarised(self, step: Step, line: int, start: int | None, end: int | None) -> None:
        """Terminus 2 makes three requests for a summary, and logs each in a file of its own."""
        compaction, self.is_handed_over = self.add_compaction(line), True
        compaction.place(start, end, "upperBound")
        references = (r for own in step.results for r in own.subagent_trajectory_ref or ())
        names = (part_name(reference.trajectory_path) for reference in references)
        parts = [self.parts[name] for name in names if name in self.parts]
        steps = (own for part in parts for own in part.steps if not own.is_copied_context)
        if usages := [usage for own in steps if (usage := self._usage(own))]:
            compaction.usage = usages[0]
            self.session.side_usages += usages[1:]

    def _usage(self, step: Step) -> Usage | None:
        if step.metrics is None or step.metrics.prompt_tokens is None:
            return None
        return step.metrics.neutral(step.model_name or self.model)

    def _agent(self, step: Step, line: int, start: int | None, end: int | None) -> None:
        """A step may be stamped after its tools ran, so its request's time is an upper bound."""
        extra, text, self.is_handed_over = step.extra or Extra(), text_of(step.message), False
        usage, is_note = self._usage(step), step.model_name == "<synthetic>"
        if extra.pi_event_type == "compaction":
            compaction = self.add_compaction(line)
            compaction.usage = usage
            compaction.place(start, end, "upperBound")
        elif extra.pi_event_type:
            self.session.side_usages += [usage] if usage and not step.is_copied_context else []
        elif step.llm_call_count == 0 or (is_note and not text.startswith("API Error")):
            self._calls(step, None, line)
        elif self.last and self._goes_on(self.last, step, line):
            self._calls(step, self.last, line)
            self.last.stop = "toolUse"
        else:
            request = self.add_request(line)
            request.model = self.model if is_note else step.model_name or self.model
            request.copied = bool(step.is_copied_context)
            request.place(start if start != end else None, end, "upperBound")
            self.add_text(request, text)
            if usage:
                request.use(usage)
            if (step.llm_call_count or 0) > 1:
                request.context = None
            self._calls(step, request, line)
            self._stop(request, text_field(extra.stop_reason), text if is_note else None)

    def _goes_on(self, last: Request, step: Step, line: int) -> bool:
        """A subagent of Qwen Code has one step for a reply's usage, and the next for its calls."""
        is_half = last.is_empty_stop and last.usage is not None and last.line == line - 1
        return is_half and bool(step.tool_calls) and step.metrics is None

    def _stop(self, request: Request, reason: str | None, error: str | None) -> None:
        request.stop = _STOPS.get(reason, "toolUse" if request.calls else "stop")
        if error or request.stop == "error":
            fail(request, error)
        elif request.is_empty_stop and reason is None and request.usage is None:
            request.has_text = None  # A failure looks the same.

    def _calls(self, step: Step, request: Request | None, line: int) -> None:
        results = step.results
        shared = [result for result in results if result.source_call_id is None]
        for asked in step.tool_calls or ():
            call = self.add_call(
                request, line, asked.tool_call_id, asked.function_name, bytes(asked.arguments)
            )
            if keys := text_field(loose_json(call.args), "keystrokes"):
                name_command(call, keys)
            # A terminal's screen is one result for all calls of its step. It counts for the first.
            own = [result for result in results if result.source_call_id == call.id] or shared
            if results or call.name in FINISHING_TOOLS:
                self.add_result(
                    call,
                    "".join(text_of(result.content) for result in own),
                    any(result.has_failed for result in own),
                )
            shared = []
            for reference in (r for result in own for r in result.subagent_trajectory_ref or ()):
                call.kind = "subagent"
                call.agent_id = reference.trajectory_id or reference.session_id or call.id
        is_done = any(call.function_name in FINISHING_TOOLS for call in step.tool_calls or ())
        self.set_ending("completed" if is_done else None)


def _open_ends(session: Session) -> Iterator[BlindSpot]:
    """A turn that stopped at its calls may have gone on until the next prompt."""
    gaps = []
    for last, following in pairwise(session.requests):
        turn, later = last.prompt, following.prompt
        if last.calls and last.end and turn and later and turn is not later and not turn.ending:
            gaps.append((later.at or last.end) - last.end)
    if gaps:
        message = f"the end of {counted(len(gaps), 'turn')} is not logged"
        yield BlindSpot("untimed-turns", ("activeMs", "turnMs"), message, at_most={"ms": sum(gaps)})


def _is_added(text: str) -> bool:
    """The converters give the user's role to what an agent adds: context, notes and summaries."""
    is_note = text.startswith((*OWN_WORDS, *_SUMMARIES, "# AGENTS.md")) or is_notice(text)
    return is_note or not without_additions(text).strip()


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
