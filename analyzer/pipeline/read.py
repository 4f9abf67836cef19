"""Step 3: reading each log of a group into sessions."""

from collections.abc import Mapping

from turnclock.analyzer.model.errors import NotASession, UnreadableLog
from turnclock.analyzer.model.report import Skipped
from turnclock.analyzer.model.session import Damage, Session
from turnclock.analyzer.pipeline.discover import FoundLog
from turnclock.analyzer.pipeline.group import Group
from turnclock.analyzer.readers.agent import Database, JsonLines, Keep
from turnclock.analyzer.readers.identify import foreign_types
from turnclock.analyzer.sources.files import BrokenArchive, open_log, refuse_endless
from turnclock.analyzer.sources.records import Intake

Readings = Mapping[FoundLog, list[Session]]
"""The sessions of each log that could be read."""


def read(group: Group, keep: Keep) -> tuple[Readings, list[Skipped]]:
    readings: dict[FoundLog, list[Session]] = {}
    skipped: list[Skipped] = []
    for log in group.logs():
        try:
            readings[log] = read_whole(log, keep)
        except UnreadableLog as error:
            if log.file.named or not isinstance(error, NotASession):
                skipped.append({"path": log.file.label, "reason": str(error)})
    return readings, skipped


def read_whole(log: FoundLog, keep: Keep) -> list[Session]:
    if isinstance(log.format, Database):
        return _labelled([log.format.read(log.file.path, log.head, keep)], log, [])
    refuse_endless(log.file.path)
    lines = LineReading(log, log.format, keep)
    try:
        with open_log(log.file.path) as file:
            lines.intake.read(file)
    except BrokenArchive as error:
        lines.intake.lose(Damage("broken-archive", lines.intake.line + 1, str(error)))
    return lines.sessions()


class LineReading:
    """A reader, and the intake that feeds it a log's lines, at once or as they are written."""

    def __init__(self, log: FoundLog, known: JsonLines, keep: Keep) -> None:
        self.log, self.reader = log, known.reader(log.file.path, log.head, keep)
        self.intake = Intake(self.reader, foreign_types(known))

    def sessions(self) -> list[Session]:
        return _labelled(self.reader.sessions(), self.log, self.intake.damage())


def _labelled(sessions: list[Session], log: FoundLog, damage: list[Damage]) -> list[Session]:
    if not sessions:
        cause = f"line {damage[0].line} is {damage[0].message}" if damage else None
        raise UnreadableLog(cause or "holds no record of that format")
    for session in sessions:
        session.damage += damage  # A lost line may have belonged to any session in the file.
        session.is_stream |= log.format.is_stream
        for thread in session.family():
            thread.path = log.file.label
    return sessions
