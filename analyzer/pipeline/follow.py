"""The pipeline for a log that is still being written. Each byte is read once."""

from contextlib import suppress
from pathlib import Path

from turnclock.analyzer.model.errors import UnreadableLog
from turnclock.analyzer.model.session import Session
from turnclock.analyzer.pipeline.copies import Copies
from turnclock.analyzer.pipeline.discover import Discovery, FoundLog, discover
from turnclock.analyzer.pipeline.families import families_of
from turnclock.analyzer.pipeline.group import Group
from turnclock.analyzer.pipeline.merge import merge
from turnclock.analyzer.pipeline.read import Contents, LogFeed, add_telemetry, read_whole
from turnclock.analyzer.readers.agent import Database, Format
from turnclock.analyzer.sources.tail import FileStates, Tail, file_states

_LINES_BEFORE_GIVING_UP = 50  # A young log may hold nothing yet that tells its format.


class Follower:
    def __init__(
        self, path: Path, forced: Format | None, include_copied: bool, session_id: str | None = None
    ) -> None:
        """`session_id` chooses among the sessions of a database."""
        self.path, self.forced, self.include_copied = path, forced, include_copied
        self.session_id = session_id
        self.restart()

    def restart(self) -> None:
        self._found: Discovery | None = None
        self._tails: dict[FoundLog, tuple[Tail, LogFeed]] = {}
        self._stamps: dict[FoundLog, FileStates] = {}
        self._contents = Contents()

    def was_replaced(self) -> bool:
        """Whether another file has taken the log's place, or the log has got shorter."""
        with suppress(UnreadableLog):  # During a rotation there is no file for a moment.
            return not all(tail.mark.holds_for(tail.path) for tail, _ in self._tails.values())
        return False

    def poll(self) -> list[Session]:
        """The sessions so far. The list is empty if nothing has arrived since the last call."""
        self._found = self._found or self._discover()
        if self._found is None:
            return []
        self._found.add_relatives()
        named, logs = self._found.logs[0], self._found.logs
        # Telemetry may not have named the session yet, so it is taken whatever it is about.
        telemetry = [log for log in logs if log.head.is_telemetry]
        families = (
            [] if named in telemetry else families_of([g for g in logs if g not in telemetry])
        )
        chosen = [family for family in families if family.log.head.id == self.session_id]
        root = Group((chosen or families)[:1], telemetry)
        grown = [log for log in root.logs() if self._read_more(log)]
        if any(log.head.is_telemetry for log in grown):
            add_telemetry(
                self._contents, [self._tails[log][1] for log in telemetry], whole_text=False
            )
        return merge(root, self._contents, Copies(self.include_copied)) if grown else []

    def _discover(self) -> Discovery | None:
        found = discover([self.path], self.forced)
        if found.saved:
            raise UnreadableLog("is a saved report, which does not grow; leave out --follow")
        if found.skipped and self.path.is_file():
            with self.path.open("rb") as file:
                if file.read(2**24).count(b"\n") > _LINES_BEFORE_GIVING_UP:
                    raise UnreadableLog(found.skipped[0]["reason"])
        return found if found.logs else None

    def _read_more(self, log: FoundLog) -> bool:
        if isinstance(log.format, Database):
            return self._read_again(log)
        if log not in self._tails:
            lines = LogFeed(log, whole_text=False)
            self._tails[log] = Tail(log.file.path, lines.intake), lines
        tail, lines = self._tails[log]
        with suppress(UnreadableLog):  # The file is gone for the moment, or has no session yet.
            if tail.read_more():
                if not log.head.is_telemetry:
                    self._contents.logs[log] = lines.sessions()
                return True
        return False

    def _read_again(self, log: FoundLog) -> bool:
        """A database cannot be tailed, so its session is read again when it changes."""
        stamp = file_states([log.file.path, *log.format.side_files(log.file.path)])
        with suppress(UnreadableLog):
            if stamp != self._stamps.get(log):
                self._contents.logs[log], self._stamps[log] = read_whole(log, False), stamp
                return True
        return False
