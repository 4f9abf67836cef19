"""The state of a living agent: the step in its log, corrected by signs from outside the log."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from turnclock.analyzer.model.running import Activity, InHand, Published, State, Usual

# A command's process appears within moments of its call, unless the agent is asking first.
_STARTING_MS = 600
# An agent updates its log and its published status a moment apart, in either order.
_LAG_MS = 1500
# A local read or edit takes a few seconds at most, even if it waits for a language server.
_LONGEST_EDIT_MS = 10_000
# In real logs, 98% of the blocks of a reply follow the one before within this time.
_LONGEST_BLOCK_MS = 60_000
_ASKING_THE_MODEL = ("model", "retrying")


class Signs(Struct, frozen=True):
    published: Published | None = None
    child_since: int | None = None
    """The start of the oldest living process that the agent began during the step."""
    child_seen_at: int | None = None
    """When such a process was last seen."""
    failures: Sequence[int] = ()
    """The times of the step's failed attempts, where the log leaves some out."""
    subagents: Sequence[InHand] = ()
    """The states of the subagents that are at work."""


def needs_children(step: InHand, published: Published | None) -> bool:
    """Whether the agent's child processes bear on its state."""
    if published and published.status:
        return published.status == "busy" and step.state == "user"
    return step.ambiguity == "shell"


def with_failures(step: InHand, failures: Sequence[int]) -> InHand:
    """`failures` are the times of the step's failed attempts, some of which the log may lack."""
    if step.state in _ASKING_THE_MODEL and len(failures) >= (step.attempt or 1):
        return InHand("retrying", failures[0], step.doing, len(failures) + 1)
    return step


def state_of(step: InHand, signs: Signs, now: int) -> InHand:
    step = with_failures(step, signs.failures)
    if step.ambiguity == "reply":
        step = _after_reply(step, signs.published, now)
    if step.is_idle and signs.subagents:
        step = InHand("subagents", step.since)
    if signs.published and signs.published.status:
        return _as_published(step, signs.published, signs, now)
    if step.state == "subagents":
        return next((own for own in signs.subagents if own.state == "approval"), step)
    return _by_processes(step, signs, now) if step.ambiguity else step


def _after_reply(step: InHand, said: Published | None, now: int) -> InHand:
    if said and said.status:
        return InHand("model" if said.status == "busy" else "user", step.since)
    return InHand("unknown" if now - (step.since or 0) < _LONGEST_BLOCK_MS else "user", step.since)


def _as_published(step: InHand, said: Published, signs: Signs, now: int) -> InHand:
    latest = max(step.since or 0, said.since or 0) or None
    in_hand = (own for own in (step, *signs.subagents) if own.ambiguity and own.doing)
    if said.status == "approval":
        if step.state in _ASKING_THE_MODEL:  # The reply with the call is not in the log yet.
            return InHand("approval", said.since)
        return next(in_hand, step).now("approval", said.since)
    if said.status != "busy":
        # An interrupt before the first token leaves no record, so the log still shows a request.
        is_agreed = step.is_asking or (said.status == "idle" and bool(signs.subagents))
        is_behind = (step.since or 0) > (said.since or 0) and now - (step.since or 0) < _LAG_MS
        return step if is_agreed or is_behind else InHand("user", said.since)
    if step.state == "user" and now - (latest or 0) > _LAG_MS:
        # The status line is a child process too, but it is over in a moment.
        has_child = signs.child_since is not None and now - signs.child_since > _LAG_MS
        # An agent that became busy again after its turn is running something that was typed.
        is_same_turn = (said.since or 0) <= (step.since or 0)
        return InHand("hook" if has_child and is_same_turn else "unknown", latest)
    return step.now("tool", latest) if step.ambiguity else step


def _by_processes(step: InHand, signs: Signs, now: int) -> InHand:
    """The log has a call with no result, and cannot tell whether it was approved."""
    if signs.child_since is not None:
        was_asked = signs.child_since - (step.since or 0) > _STARTING_MS
        return step.now("tool", signs.child_since if was_asked else step.since)
    since = max(step.since or 0, step.last_result_at or 0, signs.child_seen_at or 0)
    if now - since <= _STARTING_MS:
        return replace(step, ambiguity=None)
    is_asking = step.ambiguity == "shell" or (
        step.ambiguity == "file" and now - since > _LONGEST_EDIT_MS
    )
    return step.now("approval" if is_asking else "unknown", since or None)


def activity_of(step: InHand, usual: Usual, project: str | None, now: int) -> Activity:
    thing: tuple[State, str | None]
    thing = "model" if step.state == "retrying" else step.state, step.doing
    known = usual.get((*thing, project)) or usual.get((*thing, None))
    elapsed = None if step.since is None else max(0, now - step.since)
    return {
        "state": step.state,
        "stateForMs": elapsed,
        "doing": step.doing,
        "attempt": step.attempt,
        "usualMs": known[0] if known else None,
        "slow": elapsed > known[1] if known and elapsed is not None else None,
    }
