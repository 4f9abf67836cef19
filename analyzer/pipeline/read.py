"""Reading each log of a group into sessions."""

from contextlib import suppress
from typing import cast

from msgspec import Struct

from turnclock.analyzer.model.errors import NotASession, UnreadableLog
from turnclock.analyzer.model.report import Skipped
from turnclock.analyzer.model.session import Damage, Session
from turnclock.analyzer.pipeline.discover import FoundLog
from turnclock.analyzer.pipeline.telemetry import end_of, is_of_a_later_run
from turnclock.analyzer.readers import otel
from turnclock.analyzer.readers.agent import Database, JsonLines, Observed
from turnclock.analyzer.readers.identify import foreign_types
from turnclock.analyzer.sources.files import BrokenArchive, refuse_endless
from turnclock.analyzer.sources.otlp import Signal
from turnclock.analyzer.sources.records import Intake

_UNKNOWN_TELEMETRY = (
    "holds OpenTelemetry records, but none that gen_ai.operation.name or a known tracer marks as a "
    "request, a tool call or an agent"
)


class Contents(Struct):
    """What a group's files say, before any of it is joined."""

    logs: dict[FoundLog, list[Session]] = {}
    observed: list[Observed] = []
    """The threads in the agents' own telemetry."""
    traced: list[Session] = []
    """The sessions in the traces of other programs."""
    skipped: list[Skipped] = []
    is_whole: bool = True
    """Every file gave a session."""


def read(logs: list[FoundLog], whole_text: bool = False) -> Contents:
    contents, telemetry = Contents(), []
    for log in logs:
        try:
            if log.head.is_telemetry:
                telemetry.append(_read_lines(log, whole_text))
            else:
                contents.logs[log] = read_whole(log, whole_text)
        except UnreadableLog as error:
            contents.is_whole = False
            if log.file.named or not isinstance(error, NotASession):
                contents.skipped.append({"path": log.file.label, "reason": str(error)})
    add_telemetry(contents, telemetry, whole_text)
    if not (contents.observed or contents.traced):
        contents.is_whole &= not telemetry
        asked = (lines.log.file.label for lines in telemetry if lines.log.asked_for)
        contents.skipped += [{"path": label, "reason": _UNKNOWN_TELEMETRY} for label in asked]
    return contents


def read_whole(log: FoundLog, whole_text: bool) -> list[Session]:
    if isinstance(log.format, Database):
        return _labelled([log.format.read(log.file.path, log.head, whole_text)], log, [])
    return _read_lines(log, whole_text).sessions()


def names_in_file(log: FoundLog) -> set[str]:
    """The sessions and traces that a file of telemetry is about."""
    with suppress(UnreadableLog):  # Reading it in earnest will say what is wrong.
        return otel.names_in(_read_lines(log, whole_text=False).signals())
    return set()


def add_telemetry(contents: Contents, files: list["LogFeed"], whole_text: bool) -> None:
    end = max((end_of(s) for sessions in contents.logs.values() for s in sessions), default=0)
    files = [f for f in files if not (f.log.is_daily and is_of_a_later_run(f.signals(), end))]
    contents.observed, contents.traced = otel.observe(
        (s for lines in files for s in lines.signals()), whole_text
    )
    lost = {
        lines: lines.intake.damage() + cast(otel.SignalReader, lines.reader).damage()
        for lines in files
    }
    # Daily telemetry is unclosed while its agent runs, and for good after a crash. It then lifts
    # no blind spot, but it must not make a whole log count as damaged.
    damage = [damage for lines in files if not lines.log.is_daily for damage in lost[lines]]
    # A lost line may have belonged to any session.
    for session in (*contents.traced, *(o.session for o in contents.observed if not o.parent_id)):
        session.damage += damage
    for thread in contents.observed if any(lost.values()) else ():
        thread.is_whole = False


class LogFeed:
    """A reader, and the intake that feeds it a log's lines, at once or as they are written."""

    def __init__(self, log: FoundLog, whole_text: bool) -> None:
        known = cast(JsonLines, log.format)
        self.log, self.reader = log, known.reader(log.file.path, log.head, whole_text)
        self.intake = Intake(self.reader, foreign_types(known))

    def sessions(self) -> list[Session]:
        return _labelled(self.reader.sessions(), self.log, self.intake.damage())

    def signals(self) -> list[Signal]:
        signals = cast(otel.SignalReader, self.reader).signals
        for signal in signals:
            signal.path = self.log.file.absolute
        return signals


def _read_lines(log: FoundLog, whole_text: bool) -> LogFeed:
    refuse_endless(log.file.path)
    lines = LogFeed(log, whole_text)
    try:
        lines.intake.read(log.file.path)
    except BrokenArchive as error:
        lines.intake.lose(Damage("broken-archive", lines.intake.line + 1, str(error)))
    return lines


def _labelled(sessions: list[Session], log: FoundLog, damage: list[Damage]) -> list[Session]:
    if not sessions:
        cause = f"line {damage[0].line} is {damage[0].message}" if damage else None
        raise UnreadableLog(cause or "holds no record of that format")
    for session in sessions:
        session.damage += damage  # A lost line may have belonged to any session in the file.
        session.is_stream |= log.format.is_stream
        session.is_subagent = log.head.parent_id is not None
        for thread in session.family():
            thread.path = log.file.absolute
    return sessions
