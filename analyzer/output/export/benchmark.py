"""The custom format of github-action-benchmark, for its tool `customSmallerIsBetter`."""

from collections.abc import Iterator
from statistics import stdev
from typing import Any

from turnclock.analyzer.metrics.catalog import PASS_RATE, Figure
from turnclock.analyzer.metrics.commits import (
    TRACKED,
    by_case,
    has_several_arms,
    typical,
    values_of,
)
from turnclock.analyzer.model.report import SessionReport
from turnclock.analyzer.wording.units import counted


def benchmarks(sessions: list[SessionReport]) -> Iterator[dict[str, Any]]:
    """A figure that a run does not show is left out, since the action reads a null as zero."""
    for case, runs in by_case(sessions, has_several_arms(sessions)).items():
        for metric in TRACKED:
            values, value = values_of(metric, runs), typical(metric, runs)
            if value is None or len(values) < len(runs):
                continue
            if metric == PASS_RATE:  # It is the one figure for which more is better.
                name, unit, value, spread = "failed-runs", "%", 100 * (1 - value), None
            else:
                name, unit = metric, Figure.named(metric).metric.unit
                spread = f"± {float(f'{stdev(values):.3g}'):.10g}" if values[1:] else None
            yield {
                "name": f"{case}: {name}" if case else name,
                "unit": unit,
                "value": round(value, 6),
                **({"range": spread} if spread else {}),
                "extra": counted(len(runs), "run"),
            }
