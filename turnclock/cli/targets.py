"""What the PATH arguments of a command name: files, folders, sessions by id, and lines."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from turnclock.analyzer.model.clock import now_ms
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.report import SessionReport, threads
from turnclock.analyzer.pipeline.filters import has_id
from turnclock.analyzer.readers import usual_folders
from turnclock.analyzer.readers.agent import Database
from turnclock.analyzer.sources.folders import RECORDINGS
from turnclock.cli.streams import say

_SESSION_ID = re.compile(r"(?=.*(?:\d|^[a-f]+$|[a-z][A-Z]|[A-Z][a-z]*[A-Z]))[\w-]{6,}")


@dataclass(slots=True)
class Targets:
    paths: list[str] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    place: tuple[str, int] | None = None
    """A log or a session's id, and a line in it, typed as `LOG:LINE` or `ID:LINE`."""

    @classmethod
    def typed(cls, arguments: Sequence[str]) -> "Targets":
        """A file or folder that exists always wins over another reading of its name."""
        targets = cls()
        for text in arguments:
            path, _, line = text.rpartition(":")
            if os.path.lexists(os.path.expanduser(text)):
                targets.paths.append(text)
            elif line.isdecimal() and os.path.isfile(os.path.expanduser(path)):
                targets.paths.append(path)
                targets.place = path, int(line[:18])
            elif line.isdecimal() and re.fullmatch(r"[\w-]+", path):
                targets.ids.append(path)
                targets.place = path, int(line[:18])
            else:
                (targets.ids if _SESSION_ID.fullmatch(text) else targets.paths).append(text)
        return targets

    @classmethod
    def current(cls) -> "Targets":
        """The session of the agent that has started this command."""
        from turnclock.analyzer.pipeline.running.own import own_log

        log = own_log(os.environ, Path.cwd(), now_ms())
        is_shared = isinstance(log.format, Database)
        return cls([str(log.file.path)], [log.head.id] if is_shared and log.head.id else [])

    def line_in(self, sessions: Sequence[SessionReport]) -> tuple[int, int] | None:
        """The index of the thread whose line was named, and that line."""
        if self.place is None:
            return None
        name, line = self.place
        if name not in self.ids:
            return 0, line
        if len(sessions) > 1:
            raise TurnclockError(f"{len(sessions)} sessions match; name one log, as LOG:{line}")
        for index, thread in enumerate(threads(sessions[0])):
            if has_id(thread, (name,)):
                return index, line
        raise TurnclockError(f"{name}: the filters leave out that session")

    def announce_usual_folders(self) -> None:
        """Without a path, says where the command looks, or fails if there is no such place."""
        if self.paths:
            return
        from turnclock.analyzer.pipeline.history.entries import HistoryFolder

        if found := existing_usual_folders():
            say(f"looking in {', '.join(found)}")
        elif (history := HistoryFolder()).is_used and history.has_entries:
            say(f"looking in {history.path}")
        elif self.ids:
            raise TurnclockError(
                f"{self.ids[0]}: no such file or folder. For a session's id, name its folder too"
            )
        else:
            looked = ", ".join(map(str, usual_folders(Path.home(), os.environ)))
            raise TurnclockError(
                f"no agent's logs found; name a PATH or try --sample. Looked in {looked}"
            )


def existing_usual_folders() -> list[str]:
    folders = [*usual_folders(Path.home(), os.environ), RECORDINGS]
    return list(dict.fromkeys(str(folder) for folder in folders if folder.exists()))
