"""Keeping up with the telemetry that `record --history` writes beside a running session."""

from contextlib import suppress
from pathlib import Path

from turnclock.analyzer.metrics.turns import turns_of
from turnclock.analyzer.model.errors import UnreadableLog
from turnclock.analyzer.model.session import Session
from turnclock.analyzer.pipeline.telemetry import end_of, is_of_a_later_run, with_telemetry
from turnclock.analyzer.readers.agent import Head, Observed
from turnclock.analyzer.readers.otel import SignalReader, observe
from turnclock.analyzer.sources.records import Intake
from turnclock.analyzer.sources.tail import Tail, Window


class DailyTail:
    """The latest signals in the files of a session's daily telemetry."""

    def __init__(self, windows: dict[str, Window]) -> None:
        """`windows` says where each file is read from. It may gain files, and is moved in place."""
        self._windows = windows
        self._files: dict[str, tuple[Tail, SignalReader]] = {}

    def read_more(self) -> None:
        for path, window in self._windows.items():
            if path not in self._files:
                reader = SignalReader(Path(path), Head(), whole_text=False)
                self._files[path] = Tail(Path(path), Intake(reader), window), reader
            with suppress(UnreadableLog):  # The user may delete these files at any time.
                self._files[path][0].read_more()

    def forget_before(self, at: int) -> None:
        """Drops the signals that ended earlier, and moves each window to the first one left."""
        for path, (tail, reader) in self._files.items():
            reader.signals = [signal for signal in reader.signals if (signal.end or 0) >= at]
            line = min((signal.line for signal in reader.signals), default=tail.intake.line + 1)
            if line - 1 > self._windows[path].lines_before:
                with suppress(UnreadableLog):
                    self._windows[path] = self._windows[path].moved_to(line, tail.path, ())

    def join_to(self, session: Session) -> None:
        # Telemetry can be ahead of the log, and a reply looks empty until the log has its calls.
        session.stops_mid_turn |= any(t.ending == "unfinished" for t in turns_of(session)[-1:])
        end = end_of(session)
        runs = (reader.signals for _, reader in self._files.values())
        signals = (signal for run in runs if not is_of_a_later_run(run, end) for signal in run)
        threads, _ = observe(signals, whole_text=False)
        with_telemetry([session], [thread for thread in threads if _is_part_of(thread, session)])


def _is_part_of(thread: Observed, session: Session) -> bool:
    """A subagent is left out, because a live view follows it in its own log."""
    owner = thread.parent_id if thread.is_side_call else thread.session.id
    return owner == session.id
