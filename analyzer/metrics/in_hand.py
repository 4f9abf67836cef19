"""What a thread had in hand when its log stopped, by the log alone."""

from itertools import takewhile

from msgspec.structs import replace

from turnclock.analyzer.metrics.intervals import known_max
from turnclock.analyzer.metrics.turns import Turn, turns_of
from turnclock.analyzer.model.running import Ambiguity, InHand
from turnclock.analyzer.model.session import Hook, Request, Session, ToolCall

# A record that comes this long after a finished reply has woken the agent again.
_WOKEN_MS = 1000


def in_hand_of(session: Session) -> InHand:
    turns = turns_of(session)
    turn = next((turn for turn in reversed(turns) if turn.is_real), None)
    if isinstance(span := session.under_way, Hook):
        return InHand("hook", span.start, span.event)
    if turn is None or turn.ending != "unfinished":
        is_last_reply = turn and turn is turns[-1] and turn.ending == "completed"
        if turn and is_last_reply and session.reply_goes_on is not False:
            going_on = _asking_the_model(session, turn)
            return (
                going_on if session.reply_goes_on else InHand("user", turn.end, ambiguity="reply")
            )
        idle = InHand("user", turns[-1].end if turns else session.last_at)
        return InHand("compacting", span.start) if span else idle
    # A later request shows that the calls before it are over, also if their results were lost.
    last_calls = turn.requests[-1].calls if turn.requests else []
    calls = [call for call in last_calls if not call.finished and call.end is None]
    if session.asking_since is not None:
        asked = _in_calls(calls, None) if calls else InHand("approval", None)
        return asked.now("approval", session.asking_since)
    if calls:
        return _in_calls(calls, known_max(call.end for call in last_calls))
    return InHand("compacting", span.start) if span else _asking_the_model(session, turn)


def last_failures(session: Session, since: int) -> list[int]:
    """The ends of the failed requests after the last one that ended without failing."""
    ended = (request for request in reversed(session.requests) if request.end is not None)
    failed = takewhile(lambda request: request.stop == "error", ended)
    return sorted(request.end for request in failed if request.end and request.end >= since)


def _in_calls(calls: list[ToolCall], last_result: int | None) -> InHand:
    """Of several calls, a question matters most, then a subagent, then one that has begun."""
    call = min(calls, key=lambda c: (c.kind != "question", c.kind != "subagent", not c.has_begun))
    if call.kind == "question":
        return InHand("user", call.start, call.name)
    if call.kind == "subagent":
        return InHand("subagents", call.start, call.name)
    running = InHand("tool", call.start, call.subject, also_ran=call.also_ran)
    if call.has_begun:
        return running
    ambiguity: Ambiguity = (
        "shell" if call.is_shell else "file" if call.effort == "file" else "other"
    )
    return replace(running, ambiguity=ambiguity, last_result_at=last_result)


def _asking_the_model(session: Session, turn: Turn) -> InHand:
    named = (request.model for request in reversed(session.requests) if request.model)
    model = session.next_model or next(named, None)
    earlier = turn.requests[::-1]
    current = earlier.pop(0) if earlier and _is_being_written(earlier[0], session) else None
    if failed := list(takewhile(lambda request: request.stop == "error", earlier)):
        return InHand("retrying", failed[-1].end or failed[-1].start, model, len(failed) + 1)
    if current and current.start is not None:
        return InHand("model", current.start, model)
    woken_at = session.last_at if earlier and earlier[0].is_final else None
    compacted_at = [compaction.end for compaction in session.compactions[-1:]]
    return InHand("model", known_max([turn.end, woken_at, *compacted_at]), model)


def _is_being_written(request: Request, session: Session) -> bool:
    """A reader may close the last request with the part of its reply that the log has so far."""
    if request.stop is None:
        return True
    is_stale = (session.last_at or 0) - (request.end or 0) > _WOKEN_MS
    return request.stop in ("stop", "toolUse") and not request.calls and not is_stale
