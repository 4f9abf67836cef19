"""Percentiles and rates across a set of sessions."""

import re

from msgspec import Struct

from turnclock.analyzer.metrics.catalog import METRICS, Figure
from turnclock.analyzer.metrics.intervals import percentile
from turnclock.analyzer.metrics.items import Item, worst
from turnclock.analyzer.model.codes import NO_LISTS
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.report import SessionReport, has_blind_spot
from turnclock.analyzer.wording.units import counted

_RATE_BASES = {
    "failed-requests": ("requests", "request"),
    "retried-requests": ("requests", "request"),
    "empty-stops": ("requests", "request"),
    "tool-errors": ("tool-calls", "call"),
}
_PER_ITEM = {"request-time": "request", "turn-time": "turn", "tool-output": "call"}
_MOST_UNSEEN_ITEMS = 10**6


class Part(Struct):
    """One session's share in a budget."""

    report: SessionReport
    figure: Figure
    """The figure, as this session spells its tool."""
    unseen: list[float] = []
    """The sizes of the doubts on that figure."""


class Range(Struct):
    """A figure, and how far the logs allow it to be off."""

    value: float | None
    least: float
    """The value if every upper bound were zero."""
    most_seen: float
    """The value if every estimated wait for a person were work."""
    most: float
    """The same, with the most that the logs can have left out."""


class Pooled(Struct):
    range: Range
    basis: str
    """What it was taken over, in words."""
    is_per_session: bool = False
    worst: Item | None = None


def split_statistic(name: str) -> tuple[str, str]:
    """Takes `rate` or a percentile such as `p95` off the front of a budget's name."""
    first, colon, rest = (part.strip() for part in name.partition(":"))
    if not colon or not re.fullmatch(r"rate|p\d+(\.\d+)?", first):
        return "", name
    if first != "rate" and float(first[1:]) > 100:
        raise TurnclockError(f"{first} is no percentile; they run from p0 to p100")
    return first, rest


def parse_rate(figure: Figure, text: str) -> float:
    if figure.metric.name not in _RATE_BASES:
        raise TurnclockError(f"only {', '.join(_RATE_BASES)} have a rate")
    if not (typed := re.fullmatch(r"\s*(?:(\d+(?:\.\d+)?)\s*%|0)\s*", text)):
        raise TurnclockError(f"{text!r} is not a percentage, such as 2%")
    return round(float(typed[1] or 0) / 100, 12)


def pool(statistic: str, parts: list[Part]) -> Pooled:
    name = parts[0].figure.metric.name
    if statistic == "rate":
        return _rate(parts, *_RATE_BASES[name])
    if name in _PER_ITEM and any(has_blind_spot(part.report, NO_LISTS) for part in parts):
        return Pooled(Range(None, 0, 0, 0), f"a saved summary lists no single {_PER_ITEM[name]}")
    items: list[Item] = []
    if name in _PER_ITEM:
        listed = (i for p in parts for i in p.figure.metric.items(p.report, p.figure.tool))
        items = [item for item in listed if item.size is not None]
        values = [item.size or 0 for item in items]
        least, most = [item.least for item in items], [item.most for item in items]
        with_unseen = most + [size for part in parts for size in _unseen_items(part)]
    else:
        shown = [part for part in parts if part.figure.read(part.report) is not None]
        values = [part.figure.read(part.report) or 0 for part in shown]
        least = [part.figure.at_least(part.report) for part in shown]
        most = [part.figure.at_most(part.report) for part in shown]
        items = _behind_the_highest(shown)
        with_unseen = [
            part.figure.metric.with_unseen(seen, part.unseen)
            for part, seen in zip(shown, most, strict=True)
        ]
    share = float(statistic[1:]) / 100
    value, *bounds = (percentile(sorted(own), share) for own in (values, least, most, with_unseen))
    basis = f"over {counted(len(values), _PER_ITEM.get(name, 'session'))}"
    at_least, at_most, with_all = (bound or 0 for bound in bounds)
    return Pooled(
        Range(value, at_least, at_most, max(at_most, with_all)),
        basis,
        name not in _PER_ITEM,
        worst(items) or next(iter(items), None),
    )


def _rate(parts: list[Part], base: str, noun: str) -> Pooled:
    counts = [
        (part.figure.read(part.report), Figure(METRICS[base], part.figure.tool).read(part.report))
        for part in parts
    ]
    known = [(part or 0, whole) for part, whole in counts if whole is not None]
    some, whole = sum(pair[0] for pair in known), round(sum(pair[1] for pair in known))
    rate = round(some / whole, 12) if whole else 0 if known and noun == "call" else None
    # A failure that is unseen may belong to a request or call that is counted already.
    unseen = sum(size for part in parts for size in part.unseen)
    most = min(1, round((some + unseen) / max(1, whole), 12))
    basis, failures = f"{some:.0f} of {counted(whole, noun)}", _behind_the_highest(parts)
    return Pooled(Range(rate, rate or 0, rate or 0, most), basis, worst=next(iter(failures), None))


def _behind_the_highest(parts: list[Part]) -> list[Item]:
    """The items of the session whose figure is highest."""
    part = max(parts, key=lambda part: part.figure.read(part.report) or 0, default=None)
    return part.figure.metric.items(part.report, part.figure.tool) if part else []


def _unseen_items(part: Part) -> list[float]:
    """Each request that the log may lack counts as one more item, as large as all of them."""
    if not part.unseen:
        return []
    rows = [*part.figure.blind_spots(part.report), *part.report["warnings"]]
    count = sum((row.get("atMost") or {}).get("requests", 0) for row in rows)
    most = part.figure.at_most(part.report) + sum(part.unseen)
    return [most] * min(max(1, count), _MOST_UNSEEN_ITEMS)
