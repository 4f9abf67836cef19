"""Turns: from a human prompt to the end of the work it set off."""

from itertools import pairwise

from msgspec import Struct

from turnclock.analyzer.model.session import Ending, Hook, Prompt, Request, Session, ToolCall

_ENDINGS: dict[str | None, Ending] = {
    "stop": "completed",
    "length": "completed",
    "error": "error",
    "aborted": "aborted",
}


class Turn(Struct):
    prompt: Prompt
    requests: list[Request] = []
    calls: list[ToolCall] = []
    hooks: list[Hook] = []
    start: int | None = None
    end: int | None = None
    is_cut_off: bool = False

    @property
    def is_real(self) -> bool:
        return bool(self.requests) or not self.prompt.command or self.is_cut_off

    @property
    def duration(self) -> int | None:
        if self.start is None or self.end is None:
            return None
        untimed = self.requests and all(request.end is None for request in self.requests)
        return None if untimed and self.prompt.closed_at is None else self.end - self.start

    @property
    def ending(self) -> Ending:
        if self.is_cut_off:
            return "unfinished"
        if self.prompt.ending or not self.requests:
            return self.prompt.ending or "unfinished"
        last = self.requests[-1]
        if last.is_empty_stop:
            return "completed"
        return "unfinished" if last.paused else _ENDINGS.get(last.stop, "unfinished")

    @property
    def answered(self) -> bool:
        """Whether the turn completed and showed the user some text."""
        shown = bool(self.requests) and self.requests[-1].has_text is not False
        return shown and self.ending == "completed"


def turns_of(session: Session) -> list[Turn]:
    """A turn for each prompt, also for a local command that set off no request."""
    turns: dict[Prompt | None, Turn] = {prompt: Turn(prompt) for prompt in session.prompts}
    for request in session.requests:
        turns[request.prompt].requests.append(request)
    for call in session.calls:
        turns[call.prompt].calls.append(call)
    for hook in session.hooks:
        if hook.prompt in turns:
            turns[hook.prompt].hooks.append(hook)
    for turn in turns.values():
        spans = (*turn.requests, *turn.calls, *turn.hooks)
        times = [span.end for span in spans if span.end is not None]
        times += [span.start for span in spans if span.start is not None]
        times += [time for time in (turn.prompt.at, turn.prompt.closed_at) if time is not None]
        if times:
            turn.start, turn.end = min(times), max(times)
    if session.stops_mid_turn and session.prompts:
        turns[session.prompts[-1]].is_cut_off = True
    return list(turns.values())


def retries_of(session: Session) -> dict[Request, Request]:
    """Each failed request that was retried, and its retry."""
    return {
        failed: retry
        for failed, retry in pairwise(session.requests)
        if failed.stop == "error" and failed.prompt is retry.prompt
    }


def backoff(failed: Request, retry: Request) -> int | None:
    """None where the log does not tell the wait from the attempts around it."""
    if failed.end is None or retry.start is None or retry.after_compaction:
        return None
    if "upperBound" in (failed.precision, retry.precision):
        return None
    return max(0, retry.start - failed.end)


def reply_gaps(turns: list[Turn]) -> list[int | None]:
    """From the prompt, or the previous reply's end, to each reply's end."""
    gaps: list[int | None] = []
    for turn in turns:
        since = turn.start
        for request in turn.requests:
            end = request.end
            gaps.append(None if since is None or end is None or end < since else end - since)
            since = since if end is None else end
    return gaps
