"""The usual times of a history. They are stored, since working them out takes a whole report."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct, msgpack

from turnclock.analyzer.model.running import Usual
from turnclock.analyzer.pipeline.store import Store

_LIFETIME_MS = 3_600_000
_NOTABLE_CHANGE = 0.1


class UsualTimes(Struct, frozen=True):
    usual: Usual = {}
    made_at: int = 0
    size: int = 0
    """The bytes of the logs that it was made from."""

    @classmethod
    def stored(cls, store: Store, paths: Sequence[Path]) -> "UsualTimes":
        """Without paths, it is the history in the agents' usual folders."""
        data = store.get(store.key(("usual", paths)))
        return msgpack.decode(data, type=cls) if data else cls()

    def keep(self, store: Store, paths: Sequence[Path]) -> None:
        store.put(store.key(("usual", paths)), msgpack.encode(self))

    def is_stale(self, now: int, size: int | None = None) -> bool:
        has_changed = size is not None and abs(size - self.size) > _NOTABLE_CHANGE * self.size
        return has_changed or abs(now - self.made_at) > _LIFETIME_MS

    @staticmethod
    def claim_renewal(store: Store, now: int) -> bool:
        """Lets one command an hour renew the times. False if the cache cannot be written."""
        key, hour = store.key("renewal"), b"%d" % (now // _LIFETIME_MS)
        if store.get(key) == hour:
            return False
        store.put(key, hour)
        store.save()
        return store.get(key) == hour
