"""Step 3: reading each log of a group into sessions."""

from contextlib import suppress
from typing import cast

from msgspec import Struct

from turnclock.analyzer.model.errors import NotASession, UnreadableLog
from turnclock.analyzer.model.report import Skipped
from turnclock.analyzer.model.session import Damage, Session
from turnclock.analyzer.pipeline.discover import FoundLog
from turnclock.analyzer.readers import otel
from turnclock.analyzer.readers.agent import Database, JsonLines, Keep, Observed
from turnclock.analyzer.readers.identify import foreign_types
from turnclock.analyzer.sources.files import BrokenArchive, refuse_endless
from turnclock.analyzer.sources.otlp import Signal
from turnclock.analyzer.sources.records import Intake

_UNKNOWN_TELEMETRY = (
    "holds OpenTelemetry records, but none that gen_ai.operation.name or a known tracer marks as a "
    "request, a tool call or an agent"
)


class Readings(Struct):
    """What a group's files say, before any of it is joined."""

    logs: dict[FoundLog, list[Session]] = {}
    observed: list[Observed] = []
    """The threads in the agents' own telemetry."""
    traced: list[Session] = []
    """The sessions in the traces of other programs."""
    skipped: list[Skipped] = []


def read(logs: list[FoundLog], keep: Keep) -> Readings:
    readings, telemetry = Readings(), []
    for log in logs:
        try:
            if log.head.is_telemetry:
                telemetry.append(_read_lines(log, keep))
            else:
                readings.logs[log] = read_whole(log, keep)
        except UnreadableLog as error:
            if log.file.named or not isinstance(error, NotASession):
                readings.skipped.append({"path": log.file.label, "reason": str(error)})
    add_telemetry(readings, telemetry, keep)
    if not (readings.observed or readings.traced):
        asked = (lines.log.file.label for lines in telemetry if lines.log.asked_for)
        readings.skipped += [{"path": label, "reason": _UNKNOWN_TELEMETRY} for label in asked]
    return readings


def read_whole(log: FoundLog, keep: Keep) -> list[Session]:
    if isinstance(log.format, Database):
        return _labelled([log.format.read(log.file.path, log.head, keep)], log, [])
    return _read_lines(log, keep).sessions()


def names_in_file(log: FoundLog) -> set[str]:
    """The sessions and traces that a file of telemetry is about."""
    with suppress(UnreadableLog):  # Reading it in earnest will say what is wrong.
        return otel.names_in(_read_lines(log, Keep.FIGURES).signals())
    return set()


def add_telemetry(readings: Readings, files: list["LineReading"], keep: Keep) -> None:
    readings.observed, readings.traced = otel.observe(
        (s for lines in files for s in lines.signals()), keep
    )
    # A lost line may have belonged to any session.
    damage = [damage for lines in files for damage in lines.intake.damage()]
    for session in (*readings.traced, *(o.session for o in readings.observed if not o.parent_id)):
        session.damage += damage
    for thread in readings.observed if damage else ():
        thread.is_whole = False


class LineReading:
    """A reader, and the intake that feeds it a log's lines, at once or as they are written."""

    def __init__(self, log: FoundLog, keep: Keep) -> None:
        known = cast(JsonLines, log.format)
        self.log, self.reader = log, known.reader(log.file.path, log.head, keep)
        self.intake = Intake(self.reader, foreign_types(known))

    def sessions(self) -> list[Session]:
        return _labelled(self.reader.sessions(), self.log, self.intake.damage())

    def signals(self) -> list[Signal]:
        signals = cast(otel.SignalReader, self.reader).signals
        for signal in signals:
            signal.path = self.log.file.label
        return signals


def _read_lines(log: FoundLog, keep: Keep) -> LineReading:
    refuse_endless(log.file.path)
    lines = LineReading(log, keep)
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
            thread.path = log.file.label
    return sessions
