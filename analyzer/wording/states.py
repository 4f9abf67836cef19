"""What a running agent is doing, in words."""

from turnclock.analyzer.model.running import Activity, State
from turnclock.analyzer.wording.units import duration

_PHRASES: dict[State, tuple[str, str]] = {
    "model": ("waiting for the model", "waiting for {}"),
    "retrying": ("retrying a request", "retrying a request to {}"),
    "tool": ("running a tool", "running {}"),
    "hook": ("running a hook", "running a {} hook"),
    "compacting": ("compacting", "compacting"),
    "subagents": ("waiting for subagents", "waiting for subagents"),
    "approval": ("waiting for your approval", "waiting for your approval of {}"),
    "user": ("waiting for you", "waiting for your answer to {}"),
    "ended": ("ended", "ended"),
    "unknown": ("in an unknown state", "running {} or waiting for approval,"),
}


def ticking(ms: int | None) -> str:
    """In whole seconds, so that a running clock changes once a second."""
    if ms is None:
        return duration(None)
    minutes, seconds = divmod(ms // 1000, 60)
    if minutes >= 60:
        return duration(ms)
    return f"{minutes}m{seconds:02}s" if minutes else f"{seconds}s"


def _against_usual(activity: Activity) -> str:
    if activity["usualMs"] is None:
        return ""
    return f"{'slow: ' if activity['slow'] else ''}usually {duration(activity['usualMs'])}"


def in_words(activity: Activity) -> str:
    """Such as "running pytest for 48s (slow: usually 6.0s)"."""
    state, doing, ms = activity["state"], activity["doing"], activity["stateForMs"]
    text = _PHRASES[state][1].format(doing) if doing else _PHRASES[state][0]
    if ms is not None:
        text += f" {ticking(ms)} ago" if state == "ended" else f" for {ticking(ms)}"
    attempt = f"attempt {activity['attempt']}" if activity["attempt"] else ""
    remarks = ", ".join(filter(None, (attempt, _against_usual(activity))))
    return f"{text} ({remarks})" if remarks else text
