"""The full-screen form of `top`: its keys, and when to draw."""

import signal
import time
from collections import deque
from contextlib import ExitStack, suppress
from pathlib import Path
from subprocess import Popen

from blessed import Terminal
from rich.text import Text

from turnclock.analyzer.metrics.alerts import Alerts
from turnclock.analyzer.model.clock import now_ms
from turnclock.analyzer.model.errors import UnreadableLog
from turnclock.analyzer.model.running import RunningAgent
from turnclock.analyzer.output.redact import Redactor
from turnclock.analyzer.output.render.text import printed
from turnclock.analyzer.output.render.top_screens import list_screen, steps_screen
from turnclock.analyzer.pipeline.follow import Follower
from turnclock.analyzer.pipeline.running.monitor import Monitor
from turnclock.analyzer.pipeline.running.usual_times import UsualTimes
from turnclock.analyzer.pipeline.store import Store
from turnclock.cli.renewal import start_renewal
from turnclock.cli.steps import Steps
from turnclock.cli.streams import emit

_LOOK_SECONDS = 0.5
_BETWEEN_RENEWALS_MS = 60_000
_MOST_STEPS = 500
_MOVES = {"KEY_UP": -1, "k": -1, "KEY_DOWN": 1, "j": 1}


class Screen:
    def __init__(self, monitor: Monitor, store: Store, rings: bool, is_redacted: bool) -> None:
        self._monitor, self._store, self._terminal = monitor, store, Terminal()
        self._alerts = Alerts() if rings else None
        self._redactor = Redactor() if is_redacted else None
        self._times = UsualTimes.stored(store, monitor.paths)
        self._renewal: Popen[bytes] | None = None
        self._next_renewal = 0
        self._rows: list[RunningAgent] = []
        self._chosen = 0
        self._steps: Steps | None = None
        """It is set while the chosen session is open."""
        self._step_rows: deque[Text] = deque(maxlen=_MOST_STEPS)
        self._drawn: object = None

    def run(self) -> None:
        terminal = self._terminal
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        modes = terminal.fullscreen(), terminal.hidden_cursor(), terminal.cbreak()
        with suppress(KeyboardInterrupt), ExitStack() as stack:
            for mode in modes:
                stack.enter_context(mode)
            self._look()
            # The looks keep in step with the wall clock, so that the times tick evenly.
            while self._obey(terminal.inkey(-time.time() % _LOOK_SECONDS, esc_delay=0.05)):
                self._look()

    def _look(self) -> None:
        is_held = self._rows and (self._chosen or self._steps)
        chosen = self._rows[self._chosen] if is_held else None
        rows = self._monitor.look(self._times.usual, now := now_ms())
        self._renew_history(now)
        # A session that was chosen stays so when the rows change places. Otherwise the first is.
        same = (i for i, row in enumerate(rows) if chosen and _key(row) == _key(chosen))
        if (place := next(same, None)) is None:
            self._steps = None
        self._rows = rows
        self._chosen = max(0, min(self._chosen, len(rows) - 1)) if place is None else place
        if self._alerts and self._alerts.has_news(rows):
            emit([b"\a"])
        self._draw()

    def _renew_history(self, now: int) -> None:
        if self._renewal and self._renewal.poll() is not None:
            self._renewal, self._times = None, UsualTimes.stored(self._store, self._monitor.paths)
        is_due = not self._renewal and now > self._next_renewal
        if is_due and self._times.is_stale(now, self._monitor.history_size()):
            self._renewal = start_renewal(self._monitor.paths)
            self._next_renewal = now + _BETWEEN_RENEWALS_MS

    def _obey(self, key: str) -> bool:
        """Returns whether to go on."""
        name = getattr(key, "name", None) or ""
        name = name if name in (*_MOVES, "KEY_ENTER", "KEY_ESCAPE", "KEY_LEFT") else str(key)
        if self._steps and name in ("KEY_ENTER", "KEY_ESCAPE", "KEY_LEFT"):
            self._steps = None
        elif name in _MOVES and self._rows and not self._steps:
            self._chosen = max(0, min(self._chosen + _MOVES[name], len(self._rows) - 1))
        elif name == "KEY_ENTER" and self._rows and (path := self._rows[self._chosen]["path"]):
            follower = Follower(Path(path), None, False, self._rows[self._chosen]["id"])
            self._steps = Steps(follower, self._redactor is not None)
            self._step_rows.clear()
        return name != "q"

    def _draw(self) -> None:
        terminal = self._terminal
        # A character in the last column would wrap the line on some terminals.
        width, height = terminal.width - 1, terminal.height
        rows = self._redactor.agents(self._rows) if self._redactor else self._rows
        if steps := self._steps:
            if steps.restart_if_replaced():
                self._step_rows.clear()
            with suppress(UnreadableLog):
                self._step_rows += steps.new_rows(width)
            latest = [*self._step_rows, *steps.open_rows()]
            lines = steps_screen(rows[self._chosen], latest, steps.totals, width, height)
        else:
            is_reading = self._renewal is not None and not self._times.made_at
            lines = list_screen(rows, self._chosen, is_reading, width, height)
        if (drawn := (width, height, lines)) != self._drawn:
            self._drawn, end = drawn, terminal.clear_eol
            body = f"{end}\n".join(printed(lines, width, terminal=True).splitlines())
            emit([f"{terminal.home}{body}{end}{terminal.clear_eos}".encode()])


def _key(row: RunningAgent) -> object:
    return (row["path"], row["id"]) if row["path"] else row["pid"]
