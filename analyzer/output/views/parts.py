"""Phrases and cells that several views share."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import median
from typing import Any

from turnclock.analyzer.metrics.model_time import tokens_per_second, wait_per_request
from turnclock.analyzer.model.report import (
    PHASES,
    Finding,
    ModelTime,
    ModelTimeBasis,
    NoSplit,
    Skipped,
)
from turnclock.analyzer.output.views.document import Bar, Cell, Dots, Note, Notes, Table
from turnclock.analyzer.wording.units import Unit, counted, dollars, duration, short

MARKS = {"measured": "", "inferred": "≈", "upperBound": "≤", "unknown": ""}
MARK_LEGEND = {"≈": "inferred or estimated", "≤": "upper bound", "–": "unknown"}
SCRIPTED = "scripted model"
_NO_SPLIT: dict[NoSplit, str] = {
    "no-times": "",
    "no-output-counts": "waiting and writing are unknown: the log lacks output counts",
    "too-few-requests": "waiting and writing are unknown: too few requests to tell",
    "poor-fit": "waiting and writing are unknown: times do not follow reply length",
}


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


def bounded(row: Mapping[str, Any], key: str) -> Cell:
    return Cell(marked(row[key], "upperBound" if row["upperBound"] else "measured"), row[key])


def clipped(text: str | None, most: int) -> str:
    return text or "" if len(text or "") <= most else (text or "")[: most - 1].rstrip() + "…"


def saving(findings: Sequence[Finding]) -> str:
    ms = sum(finding.get("savesMs") or 0 for finding in findings)
    usd = sum(finding.get("savesUsd") or 0 for finding in findings)
    parts = [duration(ms)] * bool(ms) + [dollars(usd)] * (usd >= 0.0005)
    return " and ".join(f"≈{part}" for part in parts)


def advice(findings: Sequence[Finding]) -> str:
    """The first finding's remedy, after what all of them would save."""
    saved = saving(findings)
    return (f"Saves {saved}. " if saved else "") + findings[0]["remedy"]


def model_split(time: ModelTime, basis: ModelTimeBasis) -> str:
    """The parts of model time in words, or why there are none."""
    if basis["noSplit"]:
        return _NO_SPLIT[basis["noSplit"]]
    how, pace = time["precision"], tokens_per_second(time, basis)
    each = f"{basis['requests']:,} × {duration(wait_per_request(time, basis))}"
    details = [f"{pace:,.0f} tokens/s"] if pace else []
    if basis["reasoningTokens"] and basis["outputTokens"]:
        details.append(f"{basis['reasoningTokens'] / basis['outputTokens']:.0%} reasoning")
    parts = [
        f"{marked(time['waitingMs'], how)} waiting ({each})",
        f"{marked(time['writingMs'], how)} writing"
        + (f" ({', '.join(details)})" if details else ""),
    ]
    parts += [f"{duration(time['failedMs'])} failed"] if time["failedMs"] else []
    if (time["otherMs"] or 0) > 0.01 * ((time["waitingMs"] or 0) + (time["writingMs"] or 0)):
        parts.append(f"{marked(time['otherMs'], how)} unexplained")
    return ", ".join(parts)


def _tool_name(row: Mapping[str, Any], key: str) -> str:
    return f"{row[key]} (shell)" if row.get("shell") else str(row[key])


def tool_table(title: str, tools: Iterable[Mapping[str, Any]], key: str = "tool") -> Table:
    return Table(
        title,
        [key.capitalize(), "Calls", "Total", "Longest", "Chars", "Errors"],
        [
            [
                _tool_name(row, key),
                cell(row["calls"]),
                bounded(row, "totalMs"),
                bounded(row, "maxMs"),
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
