"""Finding the records that a log has lost, from the ids or numbers of those that are left."""

from turnclock.analyzer.model.session import Gap


class Chain:
    def __init__(self) -> None:
        self.ids: set[str] = set()
        self.last_at: int | None = None
        """The time of the last record that had one."""
        self._next_number: int | None = None
        self._breaks: list[tuple[Gap, str | None]] = []
        """Each gap, and the id that is missing there."""

    def link(self, own_id: str | None, parent: str | None, line: int, at: int | None) -> bool:
        """Takes a record that names an earlier one. Returns whether that one is missing so far."""
        is_broken = parent is not None and parent not in self.ids
        if is_broken:
            self._breaks.append((Gap(line, self._since_last(at)), parent))
        if own_id:
            self.ids.add(own_id)
        self.last_at = at or self.last_at
        return is_broken

    def count(self, number: int, line: int, at: int | None) -> None:
        """Takes a record of a format that numbers them. A lower number starts the count anew."""
        if self._next_number is not None and number > self._next_number:
            self._breaks.append((Gap(line, self._since_last(at), number - self._next_number), None))
        self._next_number, self.last_at = number + 1, at or self.last_at

    def gaps(self) -> list[Gap]:
        """A record that was only written late leaves no gap."""
        return [gap for gap, missing in self._breaks if missing not in self.ids]

    def _since_last(self, at: int | None) -> int | None:
        return None if at is None or self.last_at is None else abs(at - self.last_at)
