"""Work that Claude Code starts in the background, and the notifications that end it."""

import re

from turnclock.analyzer.model.session import ToolCall

NOTIFICATION = "<task-notification>"
_FIELD = re.compile(r"<(task-id|tool-use-id|status)>([^<]{1,100})</")
_HEAD_CHARS = 2000
# These come when the user stops the work, or resumes a session that had left it running.
_CUT_SHORT = ("killed", "stopped")


def was_awaited(notification: str) -> bool:
    """Whether the work ran until this notification, and was not ended from outside."""
    return _fields(notification).get("status") not in _CUT_SHORT


def take_launch(notification: str, launches: dict[str | None, ToolCall]) -> ToolCall | None:
    """Finds the subagent's launch by either of its ids. Only its first notification ends it."""
    fields = _fields(notification)
    launch = launches.get(fields.get("task-id", "")) or launches.get(fields.get("tool-use-id", ""))
    for key in (launch.id, launch.agent_id) if launch else ():
        launches.pop(key, None)
    return launch


def _fields(notification: str) -> dict[str, str]:
    return dict(reversed(_FIELD.findall(notification[:_HEAD_CHARS])))
