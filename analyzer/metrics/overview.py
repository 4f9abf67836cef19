"""Tables across sessions, on polars."""

from typing import Any, Literal

import polars as pl

from turnclock.analyzer.model.extras import Sample
from turnclock.analyzer.model.report import SessionReport, threads

Grouping = Literal["day", "agent", "model", "project", "tool"]
Groups = list[dict[str, Any]]

_TIMES = ("wallMs", "activeMs", "modelMs", "toolWallMs")
_COUNTS = ("requests", "failedRequests", "emptyStops", "toolCalls", "totalTokens")


def _known_sum(name: str) -> pl.Expr:
    return pl.when(pl.col(name).is_not_null().any()).then(pl.col(name).sum()).alias(name)


def by_model(samples: list[Sample]) -> Groups:
    columns: dict[str, Any] = {
        "model": pl.String,
        "ms": pl.Int64,
        "output": pl.Int64,
        "failed": pl.Boolean,
        "empty": pl.Boolean,
    }
    frame = pl.DataFrame([tuple(row) for row in samples], columns, orient="row")
    ms, output = pl.col("ms"), pl.col("output")
    paced = ms.is_not_null() & output.is_not_null() & ~pl.col("failed")
    paced_ms = ms.filter(paced).sum()
    table = frame.group_by("model").agg(
        requests=pl.len(),
        p50Ms=ms.median().round().cast(pl.Int64),
        p95Ms=ms.quantile(0.95, "linear").round().cast(pl.Int64),
        maxMs=ms.max(),
        outputTokensPerSecond=pl.when(paced_ms > 0).then(
            (output.filter(paced).sum() * 1000 / paced_ms).round(1)
        ),
        failureRate=pl.col("failed").mean(),
        emptyStopRate=pl.col("empty").mean(),
    )
    return table.sort("requests", "model", descending=[True, False]).to_dicts()


def by_tool(sessions: list[SessionReport]) -> Groups:
    figures = ("calls", "totalMs", "maxMs", "outputChars", "errors")
    rows = [
        {"tool": name, **totals, "upperBound": name in thread["bounds"]["upperBoundTools"]}
        for session in sessions
        for thread in threads(session)
        for name, totals in thread["timing"]["tools"].items()
    ]
    columns = {"tool": pl.String, **dict.fromkeys(figures, pl.Int64), "upperBound": pl.Boolean}
    sums = (pl.col(name).max() if name == "maxMs" else _known_sum(name) for name in figures)
    table = pl.DataFrame(rows, columns).group_by("tool").agg(*sums, pl.col("upperBound").any())
    return table.sort("totalMs", "tool", descending=[True, False], nulls_last=True).to_dicts()


def by_key(by: str, keys: list[str | None], sessions: list[SessionReport]) -> Groups:
    summed = (*_TIMES, *_COUNTS, "costUsd")
    columns: dict[str, Any] = {
        by: pl.String,
        **dict.fromkeys((*summed, "peakContextTokens"), pl.Int64),
        "costUsd": pl.Float64,
    }
    rows = [
        {by: key, **s["timing"], **s["withSubagents"]}
        for key, s in zip(keys, sessions, strict=True)
    ]
    table = (
        pl.DataFrame([{name: row[name] for name in columns} for row in rows], columns)
        .group_by(by)
        .agg(
            pl.len().alias("sessions"),
            *map(_known_sum, summed),
            pl.col("peakContextTokens").max(),
            sessionsWithoutCost=pl.col("costUsd").null_count(),
        )
        .with_columns(pl.col("costUsd").round(9))
    )
    if by == "day":
        return table.sort(by, nulls_last=True).to_dicts()
    return table.sort("activeMs", by, descending=[True, False], nulls_last=True).to_dicts()
