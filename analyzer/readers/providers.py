"""What model providers say about a request's end, turned into typed facts."""

import re
from typing import get_args

from turnclock.analyzer.model.session import Failure, StopReason

ANTHROPIC_STOPS: dict[str | None, StopReason] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "pause_turn": "stop",
    "tool_use": "toolUse",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "error",
    "schema_enforcement_failed": "error",
}
FINISHING_TOOLS = ("mark_task_complete", "finish", "submit", "final_answer", "final_result")
"""With these calls a model hands in its work, so no request follows them."""
FINISHING_WORD = "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
"""For mini-swe-agent, a model does so with a command that prints this."""
FAILURES: dict[str | None, Failure] = {name: name for name in get_args(Failure)}
_LOCAL = re.compile(r"(?i)ollama(-chat)?|oss|lm-?studio|llama[-._]?cpp|vllm|sglang|mlx|local")
_HOSTED = re.compile(r"(?:^|/)(?:claude-|gemini-|gpt-\d|o\d\b)|[-:]cloud$")
_SEARCHED_CHARS = 1000
_STATUS = r'(?:^|status\W+|API Error: |HTTP |Error code: |"code": ?)([45]\d\d)\b'
_BY_STATUS: dict[int, Failure] = {
    401: "auth",
    402: "quota",
    403: "auth",
    408: "timeout",
    409: "server",
    429: "rate-limit",
    503: "overloaded",
    504: "timeout",
    524: "timeout",
    529: "overloaded",
}
_OVERFLOW = (
    r"(prompt|input|conversation) (is )?too long|context[ _](window|length|size|limit)"
    r"|input token count .{0,40}exceeds|ContextWindow"
)
_NO_CREDIT = r"credit balance|no credit|billing|insufficient_quota|usage limit"
_INTERRUPT = (
    r"\b(request was aborted|user aborted a request|(aborted|cancell?ed) by (the )?user)\W*$"
)
_BY_WORDS: dict[Failure, str] = {
    "context-overflow": _OVERFLOW,
    "overloaded": r"overloaded|high demand",
    "rate-limit": r"rate[ _]?limit|too many requests",
    "quota": rf"{_NO_CREDIT}|quota",
    "timeout": r"timed?[ -]?out|timeout|took too long|deadline[ _]exceeded",
    "auth": r"authentication|unauthori[sz]ed|permission_error|invalid.{0,3}api.key|denied access"
    r"|run /login",
    "bad-request": r"invalid[ _](request|argument)|BadRequest|rejected as invalid",
    "server": r"server[ _]?error|\bapi_error|service unavailable",
    "connection": r"connection|\bECONN|cut off|terminated|stream failed|mid-response|disconnected"
    r"|message_stop|^Reconnecting|fetch failed|socket hang up",
}


def classify(text: str | None, status: int | None = None) -> tuple[Failure, int | None]:
    """Why a request failed, and its HTTP status if that was given or is in the text.

    A status outranks the words, except where providers use one status for several causes.
    """
    text = (text or "")[:_SEARCHED_CHARS]
    if not 400 <= (status or 0) <= 599:
        status = int(found[1]) if (found := re.search(_STATUS, text)) else None
    if status is None:
        named = (kind for kind, words in _BY_WORDS.items() if _says(text, words))
        return next(named, "other"), None
    if status < 500 and _says(text, _NO_CREDIT):
        return "quota", status
    if status in _BY_STATUS:
        return _BY_STATUS[status], status
    if _says(text, _OVERFLOW):
        return "context-overflow", status
    if status >= 500:
        return "overloaded" if _says(text, _BY_WORDS["overloaded"]) else "server", status
    return "bad-request", status


def is_interrupt(text: str | None) -> bool:
    """Whether an error is the one that client libraries raise when the user cancels a request."""
    return _says((text or "")[:_SEARCHED_CHARS], _INTERRUPT)


def _says(text: str, words: str) -> bool:
    return re.search(words, text, re.IGNORECASE) is not None


def is_local(provider: str | None, model: str | None) -> bool:
    """Whether the provider runs models on the user's own machine, which costs nothing.

    People also give such names to a gateway. That shows in a model which is only ever hosted.
    """
    return bool(provider and _LOCAL.fullmatch(provider) and not _HOSTED.search(model or ""))
