"""Tables of sessions, requests and tool calls, as Parquet or CSV."""

import io
from collections.abc import Iterator, Mapping
from typing import Any, get_args, get_type_hints

import polars as pl

from turnclock.analyzer.model.report import (
    Breakdown,
    Commit,
    Identity,
    ModelTime,
    RequestRow,
    SessionReport,
    Timing,
    ToolEvent,
    UsageTotals,
)

_TYPES = {bool: pl.Boolean, int: pl.Int64, float: pl.Float64}
_CONTROLS = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"
_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"


def _columns(shape: type, *without: str) -> dict[str, Any]:
    """Fixed types, so that a column of nulls still matches other exports."""
    return {
        name: next((_TYPES[t] for t in (hint, *get_args(hint)) if t in _TYPES), pl.String)
        for name, hint in get_type_hints(shape).items()
        if name not in without
    }


def _phase(key: str) -> str:
    return f"breakdown{key[0].upper()}{key[1:]}"


def _part(key: str) -> str:
    return f"modelTime{key[0].upper()}{key[1:]}"


_KEY = {"session": pl.Int64}
_SCHEMAS: dict[str, dict[str, Any]] = {
    "sessions": {
        **_KEY,
        "parent": pl.Int64,
        **_columns(
            Identity,
            "telemetry",
            "title",
            "terminalReason",
            "replayed",
            "agent",
            "project",
            "recordWith",
            "keptCommands",
            "archived",
            *Commit.__annotations__,
        ),
        **_columns(Timing, "tools"),
        **{_phase(key): pl.Int64 for key in _columns(Breakdown, "hooksMs")},
        **_columns(UsageTotals),
        "costEstimated": pl.Boolean,
        "blindSpots": pl.String,
        "warnings": pl.Int64,
        "telemetry": pl.Boolean,  # New columns go last, so that the others keep their places.
        **{_part(key): kind for key, kind in _columns(ModelTime).items()},
        _phase("hooksMs"): pl.Int64,
        "archived": pl.Boolean,
        **_columns(Commit),
    },
    "requests": {**_KEY, "request": pl.Int64, **_columns(RequestRow)},
    "tool_calls": {
        **_KEY,
        **_columns(ToolEvent, "errorMessage", "alsoRan", "atLeastMs", "atMostMs", "action"),
    },
}


def tables(sessions: list[SessionReport]) -> dict[str, pl.DataFrame]:
    """A subagent is a row of `sessions` with a `parent`. Each row has its own thread's figures."""
    family = list(_numbered(sessions))
    rows: dict[str, Iterator[Mapping[str, Any]]] = {
        "sessions": (_session_row(*member) for member in family),
        "requests": (
            {"session": key, "request": number, **row}
            for key, _, thread in family
            for number, row in enumerate(thread["requests"], 1)
        ),
        "tool_calls": (
            {"session": key, **row} for key, _, thread in family for row in thread["toolEvents"]
        ),
    }
    return {
        name: pl.DataFrame([[*map(row.get, schema)] for row in rows[name]], schema, orient="row")
        for name, schema in _SCHEMAS.items()
    }


def parquet(table: pl.DataFrame) -> bytes:
    if "startedAt" in table.columns:
        parsed = pl.col("startedAt").str.to_datetime("%+", time_unit="ms", time_zone="UTC")
        table = table.with_columns(parsed)
    buffer = io.BytesIO()
    table.write_parquet(buffer)
    return buffer.getvalue()


def csv(table: pl.DataFrame) -> bytes:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    text = pl.col(pl.String).str.replace_all(_CONTROLS, "\ufffd")
    safe = table.with_columns(text.str.replace(_FORMULA, "'${1}"))
    return safe.write_csv(quote_style="non_numeric").encode()


def _numbered(sessions: list[SessionReport]) -> Iterator[tuple[int, int | None, SessionReport]]:
    queue: list[tuple[int | None, SessionReport]] = [(None, session) for session in sessions]
    for key, (parent, thread) in enumerate(queue, 1):
        queue.extend((key, subagent) for subagent in thread["subagents"])
        yield key, parent, thread


def _session_row(key: int, parent: int | None, thread: SessionReport) -> dict[str, Any]:
    return {
        "session": key,
        "parent": parent,
        **thread["session"],
        "models": ",".join(thread["session"]["models"]),
        **thread["timing"],
        **{_phase(name): ms for name, ms in thread["breakdown"].items()},
        **{_part(name): value for name, value in thread["modelTime"].items()},
        **thread["usage"],
        "costEstimated": thread["pricing"]["estimated"],
        "blindSpots": ",".join(spot["code"] for spot in thread["blindSpots"]),
        "warnings": len(thread["warnings"]),
    }
