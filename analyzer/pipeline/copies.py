"""Copied history: work that a fork or a resume took from another log counts once."""

from array import array
from collections.abc import Callable, Container

from msgspec import Struct
from xxhash import xxh3_64_intdigest

from turnclock.analyzer.model.session import Interval, Request, Session


class Copies(Struct, frozen=True):
    """What to do with copied history. By default, what a log marks as copied is left out."""

    are_kept: bool = False
    taken: dict[int, list[int]] = {}
    """For a session's place in its group, the fingerprints of requests that other logs own."""
    archived: dict[int, list[Interval]] = {}
    """For a session's place, the times for which the kept history has its work already."""


def _fingerprints(thread: Session) -> dict[Request, int]:
    """A number for each request's id, end and context size, which a copy shares with its original.

    It takes all three, because scripted runs reuse ids and a fake clock reuses times. A failure
    has no id, so the number of the request before it stands in for one.
    """
    prints: dict[Request, int] = {}
    last = None
    for request in thread.requests:
        end = request.logged_end or request.end
        key = request.key or (last if request.stop == "error" else None)
        if key is not None and end is not None:
            facts = f"{end} {request.context or 0} {key}"
            last = prints[request] = xxh3_64_intdigest(facts.encode())
    return prints


def fingerprints(session: Session) -> bytes:
    prints = [own for thread in session.family() for own in _fingerprints(thread).values()]
    return array("Q", prints).tobytes()


def unpack_fingerprints(data: bytes) -> list[int]:
    return array("Q", data).tolist()


def drop_marked_copies(session: Session) -> None:
    _drop(session, lambda request: request.copied)


def drop_copies_of(session: Session, taken: Container[int | None]) -> None:
    prints = {r: own for thread in session.family() for r, own in _fingerprints(thread).items()}
    _drop(session, lambda request: prints.get(request) in taken)


def drop_work_within(session: Session, times: list[Interval]) -> None:
    def is_within(request: Request) -> bool:
        at = request.start or request.end
        return at is not None and any(start <= at < end for start, end in times)

    _drop(session, is_within)


def drop_copies_in_subagents(session: Session) -> None:
    """A side question's log opens with a copy of the conversation so far."""
    if session.subagents:
        own = set(_fingerprints(session).values())
        for subagent in session.subagents:
            drop_copies_of(subagent, own)
            drop_copies_in_subagents(subagent)
            session.had_copies |= subagent.had_copies


def _drop(session: Session, is_copy: Callable[[Request], bool]) -> None:
    for subagent in session.subagents:
        _drop(subagent, is_copy)
        session.had_copies |= subagent.had_copies
    session.subagents = [s for s in session.subagents if s.requests or not s.copied_requests]
    copies = [request for request in session.requests if is_copy(request)]
    if copies:  # A failure that opens a log has no fingerprint, but before a copy it is one too.
        before = session.requests[: session.requests.index(copies[-1]) + 1]
        copies = [r for r in before if is_copy(r) or (r.key is None and r.stop == "error")]
    if copies or any(prompt.copied for prompt in session.prompts):
        _keep_own(session, copies)


def _keep_own(session: Session, copies: list[Request]) -> None:
    """A fork starts with its parent's history.

    Drop every event up to the last copied request, except those that the fork made itself.
    """
    copied, copied_calls = set(copies), {call for request in copies for call in request.calls}
    session.requests = [request for request in session.requests if request not in copied]
    first_own = {request.prompt: request for request in reversed(session.requests)}
    last = copies[-1].prompt if copies else None
    border = session.prompts.index(last) if last else -1
    session.prompts = [
        prompt
        for index, prompt in enumerate(session.prompts)
        if prompt in first_own or (index > border and not prompt.copied)
    ]
    if last in first_own and last:  # The fork was made in mid-turn.
        last.at = first_own[last].start
    kept = set(session.prompts)
    session.calls = [c for c in session.calls if c not in copied_calls and c.prompt in kept]
    calls = set(session.calls)
    session.questions = [question for question in session.questions if question.call in calls]
    began = min((p.at for p in session.prompts if p.at is not None), default=None)
    session.compactions = [
        c for c in session.compactions if c.prompt in kept and (c.end or 0) >= (began or 0)
    ]
    session.hooks = [hook for hook in session.hooks if (hook.start or 0) >= (began or 0)]
    session.first_at, session.last_at = began, began and session.last_at
    session.copied_requests += len(copies)
    session.had_copies = True
    session.family_cost = None  # A fork's logged cost carries over from its parent.
