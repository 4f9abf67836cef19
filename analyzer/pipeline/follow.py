"""Following a log that is still being written. Each byte is read once."""

import pickle
from pathlib import Path

from turnclock.analyzer.metrics.summary import summarize
from turnclock.analyzer.model.errors import UnreadableLog
from turnclock.analyzer.model.report import SessionReport
from turnclock.analyzer.pipeline.copies import drop_marked_copies
from turnclock.analyzer.pipeline.reduce import label
from turnclock.analyzer.readers import foreign_types, identify
from turnclock.analyzer.readers.base import Format, Keep, Reader
from turnclock.analyzer.sources.files import MAX_LINE_BYTES
from turnclock.analyzer.sources.records import Intake

_LINES_BEFORE_GIVING_UP = 50  # A young log may hold nothing yet that tells its format.


class Follower:
    def __init__(self, path: Path, forced: Format | None = None) -> None:
        self.path, self.forced = path, forced
        self.restart()

    def restart(self) -> None:
        self.reading: tuple[Reader, Intake] | None = None
        self.offset = 0
        self.unfinished = b""

    def has_shrunk(self) -> bool:
        return self.path.stat().st_size < self.offset

    def poll(self) -> SessionReport | None:
        """The report so far, or None if no whole line has arrived since the last call."""
        self.reading = self.reading or self._begin()
        if self.reading is None:
            return None
        reader, intake = self.reading
        before = intake.line
        with self.path.open("rb") as file:
            file.seek(self.offset)
            while piece := file.readline(MAX_LINE_BYTES):
                self.offset += len(piece)
                self.unfinished = (self.unfinished + piece)[:MAX_LINE_BYTES]
                if piece.endswith(b"\n"):
                    intake.line += 1
                    intake.take(self.unfinished, intake.line)
                    self.unfinished = b""
        return self._report(reader, intake) if intake.line > before else None

    def _begin(self) -> tuple[Reader, Intake] | None:
        try:
            known, head = identify(self.path, self.forced)
        except UnreadableLog:
            with self.path.open("rb") as file:
                if file.read(2**24).count(b"\n") > _LINES_BEFORE_GIVING_UP:
                    raise
            return None
        reader = known.reader(self.path, head, Keep.SUMMARIES)
        return reader, Intake(reader, foreign_types(known))

    def _report(self, reader: Reader, intake: Intake) -> SessionReport | None:
        # Finishing settles what is still open, so it is done to a copy.
        snapshot: Reader = pickle.loads(pickle.dumps(reader))
        try:
            session = label(snapshot.finish(), str(self.path), intake.damage())[-1]
        except UnreadableLog:
            return None
        drop_marked_copies(session)
        return summarize(session, rows=True)
