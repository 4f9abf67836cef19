"""When a live view has something to tell a person who is not looking at it."""

from collections.abc import Sequence

from turnclock.analyzer.model.running import NEEDS_A_PERSON, RunningAgent

# One step in twenty is slow by definition, and a quick tool is slow after a moment.
_SHORTEST_SLOW_MS = 5000


class Alerts:
    def __init__(self) -> None:
        self._reasons: dict[object, str | None] = {}

    def has_news(self, rows: Sequence[RunningAgent]) -> bool:
        """Whether an agent that was there at the last look has begun to wait or become slow."""
        before = self._reasons
        self._reasons = {(row["path"], row["id"]): _reason(row) for row in rows if row["path"]}
        return any(why not in (None, before.get(key, why)) for key, why in self._reasons.items())


def _reason(row: RunningAgent) -> str | None:
    if row["state"] in NEEDS_A_PERSON:
        return row["state"]
    return "slow" if row["slow"] and (row["stateForMs"] or 0) >= _SHORTEST_SLOW_MS else None
