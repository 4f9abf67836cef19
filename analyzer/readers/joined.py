"""Streams that were appended to one file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from turnclock.analyzer.model.session import Session
from turnclock.analyzer.readers.agent import Head, Reader


class Joined:
    """Gives each session a reader of its own. `opens` names the session that an event opens."""

    def __init__(
        self,
        reader: Callable[[Path, Head, bool], Reader],
        opens: Callable[[Any], str | None],
        path: Path,
        head: Head,
        whole_text: bool,
    ) -> None:
        self.reader, self.opens, self.arguments = reader, opens, (path, head, whole_text)
        self.current = reader(path, head, whole_text)
        self.decode, self.knows = self.current.decode, self.current.knows
        self.by_id: dict[str, Reader] = {}

    def feed(self, event: Any, line: int) -> None:
        if name := self.opens(event):
            if name not in self.by_id:
                self.by_id[name] = self.reader(*self.arguments) if self.by_id else self.current
            self.current = self.by_id[name]
        self.current.feed(event, line)

    def sessions(self) -> list[Session]:
        readers = self.by_id.values() or [self.current]
        return [session for reader in readers for session in reader.sessions()]
