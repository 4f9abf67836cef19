"""WordPress Studio's own entries: its sites, and its waits for the user.

Any tool may ask a question while it runs, or for permission.
"""

from collections.abc import Iterable

from turnclock.analyzer.model.session import Question, Session, ToolCall
from turnclock.analyzer.readers.pi.records import Message
from turnclock.analyzer.readers.thread import labels_of
from turnclock.analyzer.sources.untyped import text_field


class Studio:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._has_site = False
        self._questions: list[tuple[Question, int]] = []
        self._permissions: dict[str | None, tuple[ToolCall | None, int]] = {}
        self.waited: set[ToolCall] = set()
        """The calls that waited for the user."""

    def feed(self, kind: str, data: object, at: int | None, running: Iterable[ToolCall]) -> None:
        # Every session runs in the folder of all sites, so the project is its first site.
        if not self._has_site and (site := text_field(data, "sitePath")):
            self._session.cwd, self._has_site = site, True
        calls = list(running)
        # A tool that only asks is known by its name, and needs none of the rest.
        if at is None or any(call.kind == "question" for call in calls):
            return
        if kind == "studio.permission_request":
            own = (call for call in calls if call.id == text_field(data, "toolCallId"))
            self._permissions[text_field(data, "id")] = next(own, None), at
        elif kind == "studio.permission_response":
            if asked := self._permissions.pop(text_field(data, "id"), None):
                self._waited(*asked, at)
        elif isinstance(data, dict) and (text := text_field(data, "question")) and calls:
            self._questions.append((Question(calls[0], text, labels_of(data.get("options"))), at))
            self._session.questions.append(self._questions[-1][0])
        elif text_field(data, "source") == "ask_user" and self._questions:
            question, since = self._questions.pop(0)
            question.answer = text_field(data, "text")
            self._waited(question.call, since, at)

    def _waited(self, call: ToolCall | None, start: int, end: int) -> None:
        self._session.approvals.append((start, end))
        self.waited.update([call] if call else [])


def is_migrated_block(message: Message, at: int | None) -> bool:
    """Studio turned each block of its early logs into a reply with no usage and no length."""
    is_timed = message.timestamp != at or message.durationMs is not None
    usage = message.usage
    is_blank = usage is not None and not (usage.input or usage.output or usage.cacheRead)
    return is_blank and not is_timed and message.stopReason == "stop"
