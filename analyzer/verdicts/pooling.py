"""Percentiles and rates across a set of sessions."""

import re

from msgspec import Struct

from turnclock.analyzer.metrics.catalog import METRICS, Figure
from turnclock.analyzer.metrics.intervals import percentile
from turnclock.analyzer.metrics.items import Item, worst
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.report import SessionReport
from turnclock.analyzer.wording.units import counted

_RATE_BASES = {
    "failed-requests": ("requests", "request"),
    "retried-requests": ("requests", "request"),
    "empty-stops": ("requests", "request"),
    "tool-errors": ("tool-calls", "call"),
}
_PER_ITEM = {"request-time": "request", "turn-time": "turn", "tool-output": "call"}


class Pooled(Struct):
    value: float | None
    at_least: float | None
    """The value if every upper bound were zero."""
    at_most: float | None
    """The value if every estimated wait for a person were work."""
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


def pool(statistic: str, parts: list[tuple[SessionReport, Figure]]) -> Pooled:
    """`parts` has each session, with the figure as that session spells its tool."""
    name = parts[0][1].metric.name
    if statistic == "rate":
        base, noun = _RATE_BASES[name]
        counts = [
            (f.read(report), Figure(METRICS[base], f.tool).read(report)) for report, f in parts
        ]
        known = [(part or 0, whole) for part, whole in counts if whole is not None]
        part, whole = sum(pair[0] for pair in known), round(sum(pair[1] for pair in known))
        rate = round(part / whole, 12) if whole else 0 if known and noun == "call" else None
        return Pooled(rate, rate, rate, f"{part:.0f} of {counted(whole, noun)}")
    share = float(statistic[1:]) / 100
    items: list[Item] = []
    if name in _PER_ITEM:
        items = [i for r, f in parts for i in f.metric.items(r, f.tool) if i.size is not None]
        values = [item.size or 0 for item in items]
        least, most = [item.least for item in items], [item.most for item in items]
    else:
        shown = [(report, f) for report, f in parts if f.read(report) is not None]
        values = [f.read(report) or 0 for report, f in shown]
        least = [f.at_least(report) for report, f in shown]
        most = [f.at_most(report) for report, f in shown]
    basis = f"over {counted(len(values), _PER_ITEM.get(name, 'session'))}"
    return Pooled(
        percentile(sorted(values), share),
        percentile(sorted(least), share),
        percentile(sorted(most), share),
        basis,
        name not in _PER_ITEM,
        worst(items),
    )
