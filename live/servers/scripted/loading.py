"""A script from a file: one that somebody wrote, or the replies of a saved session."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from turnclock.analyzer.metrics.turns import backoff, retries_of
from turnclock.analyzer.model.errors import TurnclockError, UnreadableLog
from turnclock.analyzer.model.session import Request, Session
from turnclock.analyzer.pipeline.discover import discover
from turnclock.analyzer.pipeline.group import group
from turnclock.analyzer.pipeline.record import Source
from turnclock.analyzer.pipeline.store import Store
from turnclock.analyzer.readers.identify import identify, is_named_like_a_log
from turnclock.analyzer.settings.userfiles import load_written
from turnclock.analyzer.sources.untyped import loose_json
from turnclock.live.conversation.messages import is_retried
from turnclock.live.servers.scripted.script import Call, Recording, Script, Step

_STATUSES = {
    "rate-limit": 429,
    "overloaded": 529,
    "server": 500,
    "auth": 401,
    "quota": 402,
    "bad-request": 400,
}
_DELAYS = ("first_token_ms", "duration_ms", "retry_after_ms")
_TARGETS = ("command", "cmd", "path", "file_path")
_CONTINUE = "Go on."


def load_script(path: Path, pace: float = 1) -> Script:
    """`pace` multiplies every delay."""
    is_log = is_named_like_a_log(path)
    with suppress(UnreadableLog):
        is_log |= path.is_file() and bool(identify(path))
    script = _of_session(_session_in(path), path) if is_log else load_written(Script, path)
    return script if pace == 1 else script.changed(partial(_paced, pace))


def saved_calls(script: Script | None) -> list[str]:
    """What a user must agree to before a saved session's calls are run on this machine."""
    if not (script and script.recording):
        return []
    calls = (call for step in script.replies for call in step.tool_calls)
    return list(dict.fromkeys(map(_described, calls)))


def _described(call: Call) -> str:
    """Every command and path of the call, with a mark where a new line begins."""
    named = [str(call.input[key]) for key in _TARGETS if key in call.input]
    return f"{call.name}: {', '.join(named) or call.input}".replace("\n", " ⏎ ")


def _paced(pace: float, step: Step) -> Step:
    delays = {name: ms * pace for name in _DELAYS if (ms := getattr(step, name)) is not None}
    return step.model_copy(update=delays)


def _session_in(path: Path) -> Session:
    found = discover([path])
    sessions = [s for own in group(found.logs, Store()) for s in Source(own).sessions()]
    if found.saved:
        raise TurnclockError(f"{path}: a saved report has no replies to play; name the log")
    if found.skipped:
        raise TurnclockError(f"{path}: {found.skipped[0]['reason']}")
    if len(sessions) != 1:
        raise TurnclockError(f"{path}: holds {len(sessions)} sessions, and a script is one")
    return sessions[0]


def _of_session(session: Session, path: Path) -> Script:
    """An interrupted request is left out, and so is a failure that the user got past by hand."""
    retries = retries_of(session)
    played = [
        request
        for request in session.requests
        if request.stop not in (None, "aborted", "error")
        or request in retries
        or (request.stop == "error" and request is session.requests[-1])
    ]
    if session.omits_text:
        raise TurnclockError(f"{path}: was recorded without --keep-text, so it cannot be a script")
    if not played or not session.lists_every_request or any(r.has_text is None for r in played):
        raise TurnclockError(f"{path}: does not hold the model's replies, so it cannot be a script")
    prompts, is_open, last = [], False, None
    for request in played:
        if not is_open:
            typed = request.prompt.text if request.prompt and request.prompt is not last else None
            prompts.append(typed or _CONTINUE)
        is_open = bool(request.calls) or request.stop == "error" or request.paused
        last = request.prompt
    steps = [_step(request, retries.get(request)) for request in played]
    if played[-1].calls and played[-1].stop != "error":
        steps.append(Step(text="The recording ends here."))
    recording = Recording(
        next((request.model for request in played if request.model), None),
        prompts,
        [[bool(call.is_error) for call in request.calls] for request in played],
        session.shell,
        _has_unplayed_work(session, played),
    )
    return Script.recorded(steps, recording)


def _has_unplayed_work(session: Session, played: list[Request]) -> bool:
    """Only the usage of the main thread's finished replies comes back."""
    replies = {request for request in played if request.stop != "error"}
    cut = (request.usage for request in session.requests if request not in replies)
    others = (session.compactions, session.subagents, session.side_usages, session.usage_sums)
    return any(others) or any(cut)


def _step(request: Request, retry: Request | None) -> Step:
    step: dict[str, Any] = {"durationMs": request.duration or 0}
    if request.stop == "error":
        status = request.status or _STATUSES.get(request.failure or "", None if retry else 400)
        if status is None or status < 400 or (retry and not is_retried(status)):
            return Step.model_validate(step | {"fault": "disconnect"})
        pause = backoff(request, retry) if retry else None
        return Step.model_validate(
            step | {"status": status, "message": request.error, "retryAfterMs": pause}
        )
    if usage := request.usage:
        step["usage"] = {
            "input": usage.input,
            "output": usage.output or 0,
            "cacheRead": usage.cache_read,
            "cacheWrite": usage.cache_write,
        }
    inputs = ((call.name, loose_json(call.args)) for call in request.calls)
    calls = [{"name": name, "input": own if isinstance(own, dict) else {}} for name, own in inputs]
    if request.paused:
        step["stopReason"] = "pause_turn"
    elif request.stop == "length" and not calls:
        step["stopReason"] = "max_tokens"
    step |= {"text": "\n".join(request.texts) or None, "toolCalls": calls}
    return Step.model_validate(step | {"firstTokenMs": request.first_token_ms or 0})
