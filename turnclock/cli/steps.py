"""The steps of a growing session as rows, for `replay --follow` and `top`."""

from rich.text import Text

from turnclock.analyzer.metrics.changes import ChangeTracker
from turnclock.analyzer.model.session import Damage
from turnclock.analyzer.output.redact import Redactor
from turnclock.analyzer.output.render.waterfall import GrowingWaterfall, totals
from turnclock.analyzer.pipeline.follow import Follower


class Steps:
    def __init__(self, follower: Follower, is_redacted: bool) -> None:
        self._follower, self._redactor = follower, Redactor() if is_redacted else None
        self._sessions: dict[int, tuple[ChangeTracker, GrowingWaterfall]] = {}
        self.totals = Text()
        self.damage: list[Damage] = []

    def restart_if_replaced(self) -> bool:
        if was_replaced := self._follower.was_replaced():
            self._follower.restart()
            self._sessions = {}
        return was_replaced

    def new_rows(self, width: int) -> list[Text]:
        lines = []
        sessions = self._follower.poll()
        self.damage = [d for session in sessions for own in session.family() for d in own.damage]
        for index, session in enumerate(sessions):
            tracker, rows = self._sessions.setdefault(index, (ChangeTracker(), GrowingWaterfall()))
            changes = tracker.changes(session)
            if redactor := self._redactor:
                for requests, calls in ((own.requests, own.calls) for own in changes.threads):
                    safe = redactor.requests([*requests.values()])
                    requests.update(zip(requests, safe, strict=True))
                    calls.update(zip(calls, redactor.rows([*calls.values()]), strict=True))
            lines += rows.rows(changes, width)
            self.totals = totals(changes.timing, changes.bounds)
        return lines

    def open_rows(self) -> list[Text]:
        return [row for _, rows in [*self._sessions.values()][-1:] for row in rows.open_rows()]
