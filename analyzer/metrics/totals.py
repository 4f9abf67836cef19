"""The report on a set of sessions."""

from collections.abc import Sequence
from typing import Any, cast

from turnclock.analyzer.metrics.intervals import known_max, known_sum
from turnclock.analyzer.metrics.spend import summed
from turnclock.analyzer.model.report import (
    SCHEMA_VERSION,
    Report,
    SessionReport,
    Skipped,
    WithSubagents,
)


def combine(parts: Sequence[Any]) -> WithSubagents:
    sums = {
        name: known_sum([part[name] for part in parts]) for name in WithSubagents.__annotations__
    }
    sums["peakContextTokens"] = known_max([part["peakContextTokens"] for part in parts])
    return cast(WithSubagents, sums)


def report_of(sessions: list[SessionReport], skipped: list[Skipped]) -> Report:
    combined = combine([session["withSubagents"] for session in sessions])
    if combined["costUsd"] is not None:
        combined["costUsd"] = round(combined["costUsd"], 9)
    timings = [session["timing"] for session in sessions]
    prices = [session["pricing"] for session in sessions]
    return {
        "schemaVersion": SCHEMA_VERSION,
        "sessions": sessions,
        "totals": {
            "sessions": len(sessions),
            "wallMs": known_sum([timing["wallMs"] for timing in timings]),
            "activeMs": known_sum([timing["activeMs"] for timing in timings]),
            "modelMs": known_sum([timing["modelMs"] for timing in timings]),
            "toolWallMs": known_sum([timing["toolWallMs"] for timing in timings]),
            **combined,
            "costEstimated": any(price["estimated"] for price in prices),
            "unpricedModels": sorted({m for price in prices for m in price["unpricedModels"]}),
            "sessionsWithoutCost": sum(s["withSubagents"]["costUsd"] is None for s in sessions),
            "spend": summed([session["spend"] for session in sessions]),
        },
        "skipped": skipped,
    }
