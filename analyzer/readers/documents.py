"""The reader of a format in which one JSON value is a whole session."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import msgspec

from turnclock.analyzer.model.session import Session

_Document = TypeVar("_Document")


class DocumentReader(Generic[_Document]):
    def __init__(self, shape: type[_Document], read: Callable[[_Document], Session]) -> None:
        self.decode = msgspec.json.Decoder(shape).decode
        self._read, self._sessions = read, list[Session]()

    def knows(self, record: dict[str, Any]) -> bool:
        return True

    def feed(self, document: _Document, line: int) -> None:
        self._sessions.append(self._read(document))

    def sessions(self) -> list[Session]:
        return [session.copy() for session in self._sessions]
