"""Phrases and cells that several views share."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from math import ceil
from pathlib import PurePath
from typing import Any

from turnclock.analyzer.metrics.model_time import tokens_per_second, wait_per_request
from turnclock.analyzer.metrics.overview import precisions_of
from turnclock.analyzer.model.codes import MISSING_START, PHASES
from turnclock.analyzer.model.report import (
    ModelTime,
    ModelTimeBasis,
    NoSplit,
    Report,
    SessionReport,
    Skipped,
    WarningRow,
    notable_blind_spots,
    short_id,
    threads,
)
from turnclock.analyzer.output.views.document import Bar, Cell, Note, Notes, Table
from turnclock.analyzer.wording.clip import clipped
from turnclock.analyzer.wording.units import Unit, counted, duration, short

MARKS = {"measured": "", "inferred": "≈", "upperBound": "≤", "unknown": ""}
NOTABLE_SHARE, SMALLEST_SHARE = 0.1, 0.01
"""A caveat must concern the first share of a figure to be mentioned, and a part the second."""
MARK_LEGEND = {"≈": "inferred or estimated", "≤": "upper bound", "–": "unknown"}
SCRIPTED = "scripted model"
_SPARKS = "▁▂▃▄▅▆▇█"
_NAME_CHARS = 90
_RANDOM_ID_CHARS = 24
_NOTABLE_OVERLAP = 0.025
_TOP_HOOKS = 3
_NOTABLE_HOOKS_MS = 1000
_TOOL_KINDS = {"shell": " (shell)", "subagent": " (subagents)", "question": " (asks the user)"}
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


def sparkline(values: Sequence[float], low: float = 0) -> str:
    """The scale runs from `low` to the largest value."""
    extent = max(values) - low or 1
    return "".join(_SPARKS[max(0, ceil(len(_SPARKS) * (v - low) / extent) - 1)] for v in values)


def percent(share: float | None) -> Cell:
    if share is None:
        return Cell("–")
    return Cell(f"{share:.{1 if 0 < share < 0.1 else 0}%}", share)


def bar(sessions: Sequence[SessionReport], is_brief: bool = False) -> list[Bar]:
    """Active time by what filled it. In full, it has small parts too, and the wait for the user."""
    breakdowns: list[Any] = [session["breakdown"] for session in sessions]
    buckets = {key: sum([breakdown[key] or 0 for breakdown in breakdowns]) for key in PHASES}
    waited, total = buckets.pop("userMs"), sum(buckets.values())
    known = precisions_of(sessions)
    marks = {"modelMs": known["modelPrecision"], "toolsMs": known["toolWallPrecision"]}
    # The model and the tools show their whole time, as everywhere else, so an overlap is in both.
    shown = buckets | {
        "modelMs": sum([session["timing"]["modelMs"] or 0 for session in sessions]),
        "toolsMs": sum([session["timing"]["toolWallMs"] or 0 for session in sessions]),
    }
    if is_brief and buckets["bothMs"] < _NOTABLE_OVERLAP * total:
        buckets["modelMs"] += buckets.pop("bothMs")
    names = PHASES | {"bothMs": "of these, both at once"}
    parts = [
        (
            key,
            ms,
            f"{names[key]} {marked(shown[key], marks.get(key, 'measured'))}"
            + f" {shown[key] / total:.0%}",
        )
        for key, ms in buckets.items()
        if total and shown[key] / total >= (SMALLEST_SHARE if is_brief else 0.005)
    ]
    aside = f"and {duration(waited)} waiting for the user" if waited and not is_brief else ""
    most = sum([session["bounds"]["activeAtMostMs"] or 0 for session in sessions])
    return (
        [Bar(f"{'≈' * (most > total)}{duration(total)} active time", parts, aside)] if parts else []
    )


def slowest_hooks(sessions: Sequence[SessionReport]) -> str:
    """The events whose hooks took longest, or nothing if they are not worth a line."""
    ms, calls = Counter[str](), Counter[str]()
    for session in sessions:
        for event, totals in session["hooks"].items():
            ms[event] += totals["totalMs"] or 0
            calls[event] += totals["calls"]
    return ", ".join(
        f"{event} {duration(total)} ({calls[event]:,}×)"
        for event, total in ms.most_common(_TOP_HOOKS)
        if total >= _NOTABLE_HOOKS_MS
    )


def bounded(row: Mapping[str, Any], key: str) -> Cell:
    return Cell(marked(row[key], row["precision"]), row[key])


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
    return f"{row[key]}{_TOOL_KINDS.get('shell' if row.get('shell') else row.get('kind', ''), '')}"


def tool_table(title: str, tools: Iterable[Mapping[str, Any]], key: str = "tool") -> Table:
    spread = {} if key == "server" else {"Median": "medianMs", "p90": "p90Ms"}
    return Table(
        title,
        [key.capitalize(), "Calls", "Total", "Longest", "Chars", "Errors", *spread],
        [
            [
                _tool_name(row, key),
                cell(row["calls"]),
                *(
                    Cell("n/a") if row.get("kind") == "question" else bounded(row, name)
                    for name in ("totalMs", "maxMs")
                ),
                cell(row["outputChars"], "chars"),
                cell(row["errors"]),
                *(bounded(row, name) for name in spread.values()),
            ]
            for row in tools
        ],
    )


def first(notes: list[Note], most: int | None, noun: str) -> list[Note]:
    if most is None or len(notes) <= most + 1:
        return notes
    return [*notes[:most], Note(f"and {counted(len(notes) - most, f'more {noun}')}", "dim")]


def is_blind(report: Report, figure: str, code: str | None = None) -> bool:
    """Whether some log leaves out part of a figure, for the reason `code` if that is given."""
    family = (thread for session in report["sessions"] for thread in threads(session))
    spots = (spot for thread in family for spot in notable_blind_spots(thread))
    return any(figure in spot["figures"] and code in (None, spot["code"]) for spot in spots)


def lost_text(warning: WarningRow) -> str:
    line, message = warning["line"], warning["message"]
    is_skipped = line is not None and warning["code"] != MISSING_START
    return f"line {line} was skipped: {message}" if is_skipped else message


def copied_notes(session: SessionReport) -> list[Note]:
    copied = session["copiedRequests"]
    left_out = f"Left out {counted(copied, 'request')} copied from another session"
    return [Note(f"{left_out} (see --include-copied).", "dim")] if copied else []


def skipped_notes(skipped: Iterable[Skipped]) -> Notes:
    notes = [Note(f"{item['path']}: {item['reason']}", "warn") for item in skipped]
    return Notes("Skipped", notes)


def title_of(session: SessionReport) -> str | None:
    return "(archived)" if session["session"]["archived"] else session["session"]["title"]


def name_of(session: SessionReport) -> str:
    """What pages call a session."""
    title = clipped(title_of(session), _NAME_CHARS)
    return title or PurePath(session["session"]["path"]).name


def heading_of(session: SessionReport) -> str:
    """A short id was made up by someone, and then the file's name says more."""
    identity = session["session"]
    if len(identity["id"] or "") >= _RANDOM_ID_CHARS:
        return short_id(session)
    return "standard input" if identity["path"] == "-" else PurePath(identity["path"]).name
