"""The most that a subagent did, from what Claude Code tells its parent when it ends.

The stated "total" of tokens is only the size of the subagent's last request.
"""

import re
from collections.abc import Mapping

from turnclock.analyzer.model.session import ToolCall, Unseen
from turnclock.analyzer.sources.untyped import loose_json, text_field

_IN_RESULT = ("totalTokens", "totalToolUseCount", "totalDurationMs")
_IN_NOTIFICATION = (
    r"<usage><?(?:total|subagent)_tokens\W+(\d{1,12})\D+?tool_uses\W+(\d{1,12})"
    r"\D+?duration_ms\W+(\d{1,12})"
)
_LARGEST_RESULT_TOKENS = 25_000
_CONTEXT_WINDOWS = (200_000, 1_000_000)
_MOST_TOKENS_PER_SECOND = 300  # The fastest reply in real logs had 130.
_CHEAPEST_FIRST = ("haiku", "sonnet", "opus")
_LARGEST = 10**12
_NOTIFICATION_END_CHARS = 2000


def work_in_result(details: object, contexts: Mapping[str | None, int]) -> Unseen | None:
    """`contexts` has the size of the request behind each call that a progress record showed."""
    stated = [details.get(key) for key in _IN_RESULT] if isinstance(details, dict) else []
    numbers = [number for number in stated if type(number) is int and 0 <= number < _LARGEST]
    work = _work(*numbers) if len(numbers) == len(_IN_RESULT) else None
    if work and len(contexts) == work["toolCalls"]:
        work["contextTokens"] = max([numbers[0], *contexts.values()])
    return work


def other_models(launch: ToolCall, details: object, parent_model: str | None) -> list[str]:
    """The subagent's model, unless it is surely no dearer than its parent's."""
    if resolved := text_field(details, "resolvedModel"):
        return [resolved.removesuffix("[1m]")]
    asked = text_field(loose_json(launch.args), "model")
    own = next(
        (at for at, name in enumerate(_CHEAPEST_FIRST, 1) if name in (parent_model or "")), 1
    )
    return [] if asked in (None, "inherit", *_CHEAPEST_FIRST[:own]) else [asked or ""]


def work_in_notification(text: str) -> Unseen | None:
    stated = re.findall(_IN_NOTIFICATION, text[-_NOTIFICATION_END_CHARS:])
    return _work(*map(int, stated[-1])) if stated else None


def _work(last_request: int, calls: int, ms: int) -> Unseen | None:
    if not last_request:  # It failed.
        return None
    # A compaction may have shrunk the context, so its peak is bounded only by what could fill it.
    window = next((size for size in _CONTEXT_WINDOWS if last_request <= size), last_request)
    return {
        # A request follows the task, a call's result, or the notice that a background call ended.
        "requests": 1 + 2 * calls,
        "toolCalls": calls,
        "outputTokens": ms * _MOST_TOKENS_PER_SECOND // 1000,
        "contextTokens": min(window, last_request + calls * _LARGEST_RESULT_TOKENS),
        "ms": ms,
    }
