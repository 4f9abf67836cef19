"""Points in time. The model holds them as whole milliseconds since the Unix epoch."""

import time
from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LATEST_MS = 253_402_300_799_999


def now_ms() -> int:
    return time.time_ns() // 10**6


def moment(epoch_ms: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=max(0, min(epoch_ms, _LATEST_MS)))


def iso_time(epoch_ms: int) -> str:
    return moment(epoch_ms).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def epoch_ms(when: datetime | None) -> int | None:
    """`when` must have a zone. This is twice as fast as `timestamp`, and runs for every record."""
    return None if when is None else round((when - _EPOCH).total_seconds() * 1000)
