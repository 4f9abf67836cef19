"""Keeping up with the telemetry that `record --history` writes beside a running session."""

from contextlib import suppress
from pathlib import Path

from turnclock.analyzer.model.errors import UnreadableLog
from turnclock.analyzer.model.session import Session
from turnclock.analyzer.pipeline.telemetry import end_of, is_of_a_later_run, with_telemetry
from turnclock.analyzer.readers.agent import Head
from turnclock.analyzer.readers.otel import SignalReader, observe
from turnclock.analyzer.sources.records import Intake
from turnclock.analyzer.sources.tail import Tail, Window


class DailyTail:
    """It holds only the signals that ended at `since` or later. The log's window begins then."""

    def __init__(self, since: int) -> None:
        self._since = since
        self._files: dict[str, tuple[Tail, SignalReader]] = {}

    def read_more(self, windows: dict[str, Window]) -> None:
        for path, window in windows.items():
            if path not in self._files:
                reader = SignalReader(Path(path), Head(), whole_text=False)
                self._files[path] = Tail(Path(path), Intake(reader), window), reader
            with suppress(UnreadableLog):  # The user may delete these files at any time.
                self._files[path][0].read_more()
        self._drop_old_signals()

    def join_to(self, session: Session) -> None:
        """A subagent is followed in its own log, so its telemetry must not be added here."""
        end, runs = end_of(session), (reader.signals for _, reader in self._files.values())
        signals = (signal for run in runs if not is_of_a_later_run(run, end) for signal in run)
        threads, _ = observe(signals, whole_text=False)
        own = [
            t for t in threads if session.id == (t.parent_id if t.is_side_call else t.session.id)
        ]
        with_telemetry([session], own)

    def move_to(self, since: int, windows: dict[str, Window]) -> None:
        """Moves each file's window to the first line that is still needed."""
        self._since = since
        self._drop_old_signals()
        for path, (tail, reader) in self._files.items():
            line = min((signal.line for signal in reader.signals), default=tail.intake.line + 1)
            with suppress(UnreadableLog):
                windows[path] = windows[path].moved_to(line, tail.path, ())

    def _drop_old_signals(self) -> None:
        for _, reader in self._files.values():
            reader.signals = [own for own in reader.signals if (own.end or 0) >= self._since]
