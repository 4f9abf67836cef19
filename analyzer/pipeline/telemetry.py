"""Giving each logged thread its telemetry, and making sessions of the telemetry that is left."""

from collections import defaultdict

from msgspec.structs import replace

from turnclock.analyzer.metrics.turns import turns_of
from turnclock.analyzer.model.codes import FAMILY_FIGURES, RECORDABLE, TIME_FIGURES, UNLOGGED_TITLE
from turnclock.analyzer.model.session import BlindSpot, Session
from turnclock.analyzer.pipeline.overlay import overlay
from turnclock.analyzer.readers import agent_of, record_command
from turnclock.analyzer.readers.agent import Observed
from turnclock.analyzer.readers.observing import time_of
from turnclock.analyzer.readers.thread import missing_start
from turnclock.analyzer.sources.otlp import Signal

_PARTIAL = BlindSpot(
    "partial-telemetry",
    (*FAMILY_FIGURES, *TIME_FIGURES),
    "a part of this session's telemetry was lost or never sent",
)
_NO_START = missing_start("the telemetry begins in mid-session", None)
_DEEPEST_SUBAGENT = 20
# A log and telemetry stamp one prompt at different steps of the agent's start-up.
_SAME_PROMPT_MS = 5000


def with_telemetry(sessions: list[Session], observed: list[Observed]) -> list[Session]:
    """Changes the sessions in place, and returns those that only the telemetry shows."""
    if not observed:
        return []
    _name_subagents(sessions, observed)
    by_id = {(agent_of(o.session.format).name, o.session.id): o for o in observed}
    hosts: dict[str | None, list[Session]] = defaultdict(list)
    launchers = {seen.parent_id for seen in observed if not seen.is_side_call}
    for stream in (
        session for session in sessions if session.is_stream and session.id in launchers
    ):
        # A stream shows only a part of their work, and under other ids.
        stream.subagents = [own for own in stream.subagents if own.path != stream.path]
    # A stream without times cannot be matched, so there the telemetry stands in for it.
    timed = (s for s in sessions if not s.is_stream or any(r.end for r in s.requests))
    threads = [thread for session in timed for thread in session.family()]
    for thread in threads:
        hosts[thread.id].append(thread)
    # An earlier copy of a log would take the later requests for its own, and count them twice.
    latest = [t for t in threads if not any(_goes_on_in(twin, t) for twin in hosts[t.id])]
    for thread in latest:
        if seen := by_id.get((agent_of(thread.format).name, thread.id)):
            # Scripted runs reuse ids, and then only the time tells which of them was observed.
            meant = [twin for twin in hosts[thread.id] if _is_during(seen.session, twin)]
            if thread in meant or not meant:
                _merge(thread, seen)
    unlogged = [seen for seen in observed if seen.session.id not in hosts]
    depths: dict[Session, int] = defaultdict(int)
    alone = []
    for seen in sorted(
        unlogged, key=lambda seen: (seen.parent_id is not None, _began(seen.session))
    ):
        thread = seen.session.copy()
        thread.blind_spots += [] if seen.is_whole and not seen.may_go_on else [_PARTIAL]
        thread.damage += [] if seen.has_start or seen.parent_id else [_NO_START]
        parents = [
            host
            for host in hosts.get(seen.parent_id, ())
            if seen.parent_id and depths[host] < _DEEPEST_SUBAGENT
        ]
        for parent in parents:
            depths[thread] = depths[parent] + 1
            if seen.is_side_call:
                parent.side_usages += [
                    request.usage for request in thread.requests if request.usage
                ]
            else:
                parent.subagents.append(thread)
        if not parents and (thread.requests or thread.calls):
            thread.is_subagent = seen.parent_id is not None
            alone.append(thread)
        hosts[thread.id].append(thread)
    return alone


def _name_subagents(sessions: list[Session], observed: list[Observed]) -> None:
    """Where telemetry knows a subagent only by the call that launched it, the log has its id."""
    calls = (call for session in sessions for thread in session.family() for call in thread.calls)
    ids = {call.id: call.agent_id for call in calls if call.id and call.agent_id}
    for seen in observed:
        seen.session.id = ids.get(seen.session.id or "", seen.session.id)
        seen.parent_id = ids.get(seen.parent_id or "", seen.parent_id)


def offer_recording(session: Session) -> None:
    """Tells the reader of each blind spot that telemetry would lift how to get that telemetry."""
    if command := record_command(session.format):
        for thread in session.family():
            advice = f"`{command}` shows them"
            if thread.has_telemetry:
                advice = "the telemetry covers only a part of this session"
            thread.blind_spots = [
                replace(spot, message=f"{spot.message}; {advice}")
                if spot.code in RECORDABLE and not thread.format.endswith("-telemetry")
                else spot
                for spot in thread.blind_spots
            ]


def _merge(thread: Session, seen: Observed) -> None:
    log_has_end = any(turn.ending != "unfinished" for turn in turns_of(thread)[-1:])
    has_every_request = overlay(thread, seen.session)
    thread.has_telemetry = True
    thread.damage += [
        replace(
            d,
            line=None,
            message=f"line {d.line} of the telemetry is {d.message}" if d.line else d.message,
        )
        for d in seen.session.damage
    ]
    turns = [turn for turn in turns_of(thread) if turn.is_real and not turn.prompt.copied]
    asked = [prompt.at or 0 for prompt in seen.session.prompts]
    # A turn that ran without telemetry may have left no request in the log either.
    has_every_turn = all(
        turn.requests or any(abs(at - (turn.start or 0)) < _SAME_PROMPT_MS for at in asked)
        for turn in turns
    )
    has_ended = all(turn.ending != "unfinished" for turn in turns)
    has_ended &= log_has_end or not seen.may_go_on
    if seen.is_whole and seen.has_start and has_every_request and has_every_turn and has_ended:
        lifted = (*RECORDABLE, UNLOGGED_TITLE)
        thread.blind_spots = [spot for spot in thread.blind_spots if spot.code not in lifted]


def end_of(log: Session) -> int:
    return max([log.last_at or 0, *(request.end or 0 for request in log.requests)])


def is_of_a_later_run(signals: list[Signal], end_of_log: int) -> bool:
    """Whether all of a run's signals came after the end of the log.

    A copy of a log, as in a recording, must not change when its session is resumed.
    """
    return all((signal.start or 0) > end_of_log for signal in signals)


def _goes_on_in(longer: Session, copy: Session) -> bool:
    is_same = (longer.format, longer.first_at) == (copy.format, copy.first_at)
    sizes = [(len(own.prompts), len(own.requests)) for own in (longer, copy)]
    return is_same and copy.first_at is not None and sizes[0] > sizes[1]


def _is_during(seen: Session, log: Session) -> bool:
    times = [time_of(request) for request in seen.requests] or [0]
    return min(times) <= end_of(log) + _SAME_PROMPT_MS and (log.first_at or 0) <= max(times)


def _began(session: Session) -> int:
    return min(map(time_of, session.requests), default=0)
