"""A failure in plain words. The words are ours, so they can be posted in public."""

import re

_STATUS = re.compile(r'(?:^|status\W+|API Error: |HTTP |"code": ?)([45]\d\d)\b')
_CAUSES = (
    (r"timed?[ -]?out|timeout", "timed out"),
    (r"overloaded|high demand", "hit an overloaded provider"),
    (r"rate[ _]limit", "hit a rate limit"),
    (r"too long|context[ _](window|length|size)", "overflowed the context window"),
    (r"credit balance|no credit|billing|quota|usage limit", "was refused for no credit"),
    (r"refusal|refused by", "was refused by the model"),
    (r"cut off|terminated|stream failed|mid-response|disconnected|message_stop", "was cut off"),
    (r"connection|\bECONN", "lost its connection"),
)


def cause(message: str | None) -> str:
    """Completes "request 2 ...". Applying it to its own result changes nothing."""
    text = (message or "")[:1000]
    words = next((w for pattern, w in _CAUSES if re.search(pattern, text, re.IGNORECASE)), "failed")
    status = status_of(text)
    return f"{words} (HTTP {status})" if status else words


def status_of(message: str | None) -> int | None:
    status = _STATUS.search((message or "")[:1000])
    return int(status[1]) if status else None


def is_transient(status: int) -> bool:
    """Whether a request that got this HTTP status is worth sending again."""
    return status >= 500 or status in (408, 409, 429)
