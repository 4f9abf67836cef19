"""Reading the lines that were appended to a file since the last look."""

from pathlib import Path

from turnclock.analyzer.sources.files import MAX_LINE_BYTES, open_log
from turnclock.analyzer.sources.records import Intake

_OPENING_BYTES = 512


class Tail:
    def __init__(self, path: Path, intake: Intake) -> None:
        self.path, self.intake = path, intake
        self._offset = 0
        self._opening = b""
        self._half_line = b""

    def was_replaced(self) -> bool:
        """Whether the file is now shorter than what was read, or starts differently."""
        with open_log(self.path) as file:
            return file.read(len(self._opening)) != self._opening or file.seek(0, 2) < self._offset

    def read_more(self) -> bool:
        """Feeds the new whole lines to the intake, and returns whether there were any."""
        intake, before = self.intake, self.intake.line
        with open_log(self.path) as file:
            file.seek(self._offset)
            while piece := file.readline(MAX_LINE_BYTES):
                self._offset += len(piece)
                self._opening += piece[: _OPENING_BYTES - len(self._opening)]
                self._half_line = (self._half_line + piece)[:MAX_LINE_BYTES]
                if piece.endswith(b"\n"):
                    intake.line += 1
                    intake.take(self._half_line, intake.line)
                    self._half_line = b""
        return intake.line > before
