"""Quantities as people read and type them."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from typing import Literal

from turnclock.analyzer.model.errors import TurnclockError

Unit = Literal["ms", "count", "tokens", "chars", "usd"]

UNKNOWN = "–"
_NUMBER = r"(?:[1-9]\d{0,2}(?:[,_]\d{3})+|\d+)(?:\.\d+)?|\.\d+"
_SCALES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}
_TIME_UNITS = {
    "ms": 1,
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1000),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60_000),
    **dict.fromkeys(("h", "hr", "hour", "hours"), 3_600_000),
    **dict.fromkeys(("d", "day", "days"), 86_400_000),
    **dict.fromkeys(("w", "week", "weeks"), 604_800_000),
}
_EXAMPLES: dict[Unit, str] = {
    "ms": "a time with its unit, such as 90s, 2m30s or 500ms",
    "count": "a whole number, such as 0 or 40",
    "tokens": "a whole number, such as 20000, 150k or 1.5M",
    "chars": "a whole number of characters, such as 20000 or 50k",
    "usd": "an amount in dollars, such as 0.50 or '$0.50'",
}


def duration(ms: float | None) -> str:
    if ms is None:
        return UNKNOWN
    if ms < 999.5:
        return f"{ms:.0f}ms"
    if ms < 299_500:
        return f"{ms / 1000:.{1 if ms < 99_950 else 0}f}s"
    minutes, seconds = divmod(round(ms / 1000), 60)
    if minutes < 60:
        return f"{minutes}m{seconds:02}s"
    return f"{minutes // 60}h{minutes % 60:02}m"


def amount(number: float | None) -> str:
    if number is None:
        return UNKNOWN
    for scale, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if number >= scale * 0.9995:
            return f"{number / scale:.{1 if number < scale * 9.95 else 0}f}{suffix}"
    return f"{number:.0f}"


def dollars(usd: float | None) -> str:
    if usd is None:
        return UNKNOWN
    return f"${usd:.4f}" if 0 < usd < 0.1 else f"${usd:,.2f}"


def cents(usd: float | None) -> str:
    """For a running total, which must keep a steady width."""
    return UNKNOWN if usd is None else "<$0.01" if 0 < usd < 0.005 else f"${usd:,.2f}"


def about_dollars(usd: float | None) -> str:
    """For an estimate, whose cents mean nothing from $10 on."""
    return dollars(usd) if usd is None or usd < 0.01 else f"${usd:,.{2 if usd < 9.995 else 0}f}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Sequence[str]) -> str:
    """As in a sentence: "a, b and c"."""
    return " and ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))


def short(value: float | None, unit: Unit) -> str:
    """Rounded for reading."""
    if unit == "count":
        return UNKNOWN if value is None else f"{value:,.1f}".removesuffix(".0")
    return {"ms": duration, "usd": dollars}.get(unit, amount)(value)


def signed(value: float | None, unit: Unit) -> str:
    """A difference, rounded for reading."""
    if not value:
        return UNKNOWN if value is None else "0"
    return ("+" if value > 0 else "-") + short(abs(value), unit)


def percentage(share: float) -> str:
    return f"{share * 100:.4g}%"


def exact(value: float | None, unit: Unit, beside: Iterable[float | None] = ()) -> str:
    """Unrounded, so that a breach never reads as "150k is over 150k".

    Dollars go to the cent if that tells apart the values that they stand `beside`.
    """
    if value is None:
        return UNKNOWN
    if unit == "ms":
        return f"{value / 1000:,.3f}".rstrip("0").rstrip(".") + "s"
    if unit == "usd":
        known = {other for other in beside if other is not None}
        if known and min(known) >= 0.1 and len({round(other, 2) for other in known}) == len(known):
            return f"${value:,.2f}"
        return "$" + re.sub(r"0{1,4}$", "", f"{value:.6f}")
    return f"{value:,.2f}".rstrip("0").rstrip(".")


def parse(text: str, unit: Unit) -> float:
    """Read a quantity such as `150k`, `2m30s` or `$0.50`. A time needs its unit."""
    typed = text.strip().lower()
    value = _parse_time(typed) if unit == "ms" else _parse_number(typed, unit)
    if value is None or not math.isfinite(value):
        raise TurnclockError(f"{text!r} is not {_EXAMPLES[unit]}")
    return float(value)


def _decimal(digits: str) -> Decimal:
    return Decimal(digits.replace(",", ""))


def _parse_time(typed: str) -> Decimal | None:
    if typed == "0":
        return Decimal(0)
    part = rf"({_NUMBER})\s*([a-z]+)\s*"
    parts = re.findall(part, typed)
    if not parts or re.sub(part, "", typed) or any(name not in _TIME_UNITS for _, name in parts):
        return None
    return sum((_decimal(digits) * _TIME_UNITS[name] for digits, name in parts), Decimal(0))


def _parse_number(typed: str, unit: Unit) -> Decimal | None:
    if unit == "usd":
        # "0,500" is half a dollar to some people and 500 dollars to others: no separators.
        match = re.fullmatch(r"\$?\s*(\d+(?:\.\d+)?|\.\d+)\s*(?:usd|\$)?", typed)
        return Decimal(match[1]) if match else None
    match = re.fullmatch(rf"({_NUMBER})\s*([kmb]?)", typed)
    if not match or ("," in typed and match[2]):
        return None
    value = _decimal(match[1]) * _SCALES[match[2]]
    return value if value == value.to_integral_value() else None


def local_time(iso: str) -> str:
    """Every date that people read is in the local time zone, as `--since` and `--by day` are."""
    moment = datetime.fromisoformat(iso)
    with suppress(OverflowError, OSError, ValueError):  # The system cannot convert every year.
        moment = moment.astimezone()
    return f"{moment.date()} {moment:%H:%M %Z}"
