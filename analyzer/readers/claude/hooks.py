"""The user's hooks in Claude Code's logs.

2.1.12 to about 2.1.76 log when a hook starts, in a progress record. Later versions log its
duration instead, in an attachment, but only if it printed something. Stop hooks always end in a
summary.
"""

from turnclock.analyzer.model.session import Hook, Prompt, Session

STOP = "Stop"
BEFORE_CALL, AFTER_CALL = "PreToolUse", "PostToolUse"
PROMPT_SUBMITTED = "UserPromptSubmit"
_OUTSIDE_TURNS = ("SessionStart", "SessionEnd", "Setup")


class Hooks:
    def __init__(self, session: Session) -> None:
        self.listed = session.hooks
        self.by_occasion: dict[tuple[str, object], Hook] = {}

    def note(
        self,
        event: str,
        occasion: object,
        line: int,
        prompt: Prompt | None,
        start: int | None,
        end: int | None,
    ) -> None:
        """Hooks of one event run side by side. `occasion` is the same for all of them."""
        hook = self.by_occasion.get((event, occasion))
        if hook is None:
            hook = Hook(line, None if event in _OUTSIDE_TURNS else prompt, event=event)
            self.by_occasion[event, occasion] = hook
            self.listed.append(hook)
        if hook.start is not None and (start is None or hook.start < start):
            start = hook.start
        if hook.end is not None and (end is None or hook.end > end):
            end = hook.end
        hook.place(start, end, "measured")

    def of(self, event: str, occasion: object) -> Hook | None:
        return self.by_occasion.get((event, occasion))
