"""Phrases and cells that several views share."""

from collections.abc import Iterable, Mapping
from statistics import median
from typing import Any

from turnclock.analyzer.model.report import PHASES, Skipped
from turnclock.analyzer.output.views.document import Bar, Cell, Dots, Note, Notes, Table
from turnclock.analyzer.wording.units import Unit, counted, duration, short

MARKS = {"measured": "", "inferred": "≈", "upperBound": "≤", "unknown": ""}
MARK_LEGEND = {"≈": "inferred or estimated", "≤": "upper bound", "–": "unknown"}
SCRIPTED = "scripted model"


def marked(ms: float | None, precision: str) -> str:
    return ("" if ms is None else MARKS[precision]) + duration(ms)


def cell(value: float | None, unit: Unit = "count") -> Cell:
    return Cell(short(value, unit), value)


def span_cell(row: Mapping[str, Any]) -> Cell:
    return Cell(marked(row["durationMs"], row["precision"]), row["durationMs"])


def percent(share: float | None) -> Cell:
    if share is None:
        return Cell("–")
    return Cell(f"{share:.{1 if 0 < share < 0.1 else 0}%}", share)


def bar(buckets: Mapping[str, Any], what: str) -> list[Bar]:
    total = sum(ms or 0 for ms in buckets.values())
    parts = [
        (key, ms, f"{PHASES[key]} {duration(ms)} {ms / total:.0%}")
        for key, ms in buckets.items()
        if ms and ms / total >= 0.005
    ]
    return [Bar(f"{duration(total)} {what}", parts)] if parts else []


def tool_table(title: str, tools: Iterable[Mapping[str, Any]]) -> Table:
    return Table(
        title,
        ["Tool", "Calls", "Total", "Longest", "Chars", "Errors"],
        [
            [
                row["tool"],
                cell(row["calls"]),
                Cell(("≤" if row["upperBound"] else "") + duration(row["totalMs"]), row["totalMs"]),
                cell(row["maxMs"], "ms"),
                cell(row["outputChars"], "chars"),
                cell(row["errors"]),
            ]
            for row in tools
        ],
    )


def first(notes: list[Note], most: int | None, noun: str) -> list[Note]:
    if most is None or len(notes) <= most + 1:
        return notes
    return [*notes[:most], Note(f"and {counted(len(notes) - most, f'more {noun}')}", "dim")]


def skipped_notes(skipped: Iterable[Skipped], most: int | None) -> Notes:
    notes = [Note(f"{item['path']}: {item['reason']}", "warn") for item in skipped]
    return Notes("Skipped", first(notes, most, "file"))


def dots(title: str, unit: Unit, series: Iterable[tuple[str, list[float]]]) -> list[Dots]:
    def point(value: float) -> tuple[float, str]:
        return value, short(value, unit)

    rows = [
        (name, [*map(point, values)], point(median(values))) for name, values in series if values
    ]
    return [Dots(title, rows)] if rows else []
