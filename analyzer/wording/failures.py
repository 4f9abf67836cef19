"""A failure in plain words. The words are ours, so they can be posted in public."""

from turnclock.analyzer.model.report import RequestRow
from turnclock.analyzer.model.session import Failure

_WORDS: dict[Failure | None, str] = {
    "rate-limit": "hit a rate limit",
    "overloaded": "hit an overloaded provider",
    "server": "hit a server error",
    "timeout": "timed out",
    "connection": "lost its connection",
    "context-overflow": "overflowed the context window",
    "auth": "was denied access",
    "quota": "was refused for no credit",
    "bad-request": "was rejected as invalid",
}


def cause(failure: Failure | None, status: int | None) -> str:
    """The words that complete a sentence such as "request 2 ..."."""
    words = _WORDS.get(failure, "failed")
    return f"{words} (HTTP {status})" if status else words


def cause_of(row: RequestRow) -> str:
    return cause(row["failure"], row["status"])
