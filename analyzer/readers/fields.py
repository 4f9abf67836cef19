"""Field types for the typed views of a log's JSON."""

from datetime import datetime
from typing import Annotated

import msgspec

# Bounds keep a corrupt number from becoming a figure, and every sum within 64 bits.
_LONGEST_MS = 1e11
Time = Annotated[datetime, msgspec.Meta(tz=True)]
EpochMs = Annotated[float, msgspec.Meta(ge=0, le=253_402_300_799_999)]
Millis = Annotated[float, msgspec.Meta(ge=0, le=_LONGEST_MS)]
Tokens = Annotated[int, msgspec.Meta(ge=0, le=10**12)]
Dollars = Annotated[float, msgspec.Meta(ge=0, le=1e9)]

ABSENT = msgspec.Raw()


class Fields(msgspec.Struct, gc=False):
    """Base of the typed views of a log's JSON. Fields that a view does not name are skipped."""


def millis(value: object) -> int | None:
    """A duration that is only further evidence, so that an odd one must not cost its record."""
    return round(value) if isinstance(value, int | float) and 0 <= value <= _LONGEST_MS else None
