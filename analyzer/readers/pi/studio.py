"""WordPress Studio's questions, which any tool may ask while it runs: for a design, or
permission.
"""

from collections.abc import Iterable

from turnclock.analyzer.model.session import Question, Session, ToolCall
from turnclock.analyzer.readers.thread import labels_of
from turnclock.analyzer.sources.untyped import text_field


class StudioQuestions:
    def __init__(self) -> None:
        self._open: list[tuple[Question, int]] = []
        self.calls: set[ToolCall] = set()
        """The calls that waited for an answer."""

    def feed(
        self, data: object, at: int | None, running: Iterable[ToolCall], session: Session
    ) -> None:
        """A tool that only asks is known by its name, and needs none of this."""
        calls = list(running)
        if (
            at is None
            or not isinstance(data, dict)
            or any(call.kind == "question" for call in calls)
        ):
            return
        if (text := text_field(data, "question")) and calls:
            self._open.append((Question(calls[0], text, labels_of(data.get("options"))), at))
            session.questions.append(self._open[-1][0])
        elif data.get("source") == "ask_user" and self._open:
            question, asked = self._open.pop(0)
            question.answer = text_field(data, "text")
            session.approvals.append((asked, at))
            self.calls.add(question.call)
