"""What accounts for a difference, and which runs stand out."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from statistics import median
from typing import Any

from turnclock.analyzer.metrics.catalog import Figure
from turnclock.analyzer.metrics.tools import command_rows
from turnclock.analyzer.model.codes import PHASES
from turnclock.analyzer.model.report import SessionReport, threads
from turnclock.analyzer.verdicts.compare.rows import Noise, floor_of
from turnclock.analyzer.verdicts.compare.shapes import Cause, Outlier
from turnclock.analyzer.verdicts.compare.sides import comparable_commands
from turnclock.analyzer.verdicts.stats import outliers
from turnclock.analyzer.wording.units import amount, duration

_MOST_CAUSES = 3
_SMALLEST_OUTPUT_CHARS = 1000
_SMALLEST_OUTLIER_MS = 1000
_Parts = Callable[[SessionReport], Mapping[str, Any]]


def causes(base: list[SessionReport], new: list[SessionReport], noise: Noise) -> list[Cause]:
    def largest(parts: _Parts, floor: float) -> list[tuple[str, float]]:
        before, after = _medians(base, parts), _medians(new, parts)
        diffs = [(name, after.get(name, 0) - before.get(name, 0)) for name in {**before, **after}]
        diffs = [(name, diff) for name, diff in diffs if diff and abs(diff) >= floor]
        return sorted(diffs, key=lambda item: -abs(item[1]))[:_MOST_CAUSES]

    found: list[Cause] = []
    if all(run["timing"]["wallMs"] is not None for run in (*base, *new)):
        floor = floor_of(noise, "ms", "ms")
        for name, diff in largest(_phases, floor):
            found.append({"kind": "phase", "name": name, "unit": "ms", "diff": diff})
        for name, diff in largest(_tool_times, floor):
            found.append({"kind": "toolTime", "name": name, "unit": "ms", "diff": diff})
        for name, diff in largest(partial(_command_times, comparable_commands(*base, *new)), floor):
            found.append({"kind": "commandTime", "name": name, "unit": "ms", "diff": diff})
    for name, diff in largest(_tool_outputs, _SMALLEST_OUTPUT_CHARS):
        found.append({"kind": "toolOutput", "name": name, "unit": "chars", "diff": diff})
    return found


def find_outliers(side: str, runs: list[SessionReport]) -> Iterator[Outlier]:
    for name, why in (("tokens", _why_large), ("wall-time", _why_slow)):
        figure = Figure.named(name)
        known = [(value, run) for run in runs if (value := figure.read(run)) is not None]
        values = [value for value, _ in known]
        odd = outliers(values)
        if figure.metric.unit == "ms":
            odd = [index for index in odd if values[index] - median(values) >= _SMALLEST_OUTLIER_MS]
        usual = [pair for index, pair in enumerate(known) if index not in odd]
        for value, run in (known[index] for index in odd):
            yield {
                "side": side,
                "path": run["session"]["path"],
                "metric": name,
                "unit": figure.metric.unit,
                "value": value,
                "cause": why(run, [other for _, other in usual]),
                "medianWith": median(values),
                "medianWithout": median(other for other, _ in usual),
            }


def _phases(run: SessionReport) -> Mapping[str, Any]:
    return {PHASES[key]: ms for key, ms in run["breakdown"].items() if key in PHASES}


def _tool_times(run: SessionReport) -> Mapping[str, Any]:
    return {name: tool["totalMs"] for name, tool in run["timing"]["tools"].items()}


def _command_times(is_comparable: Callable[[str], bool], run: SessionReport) -> Mapping[str, Any]:
    times = Counter[str]()
    for name, row in command_rows(run):
        times[name] += row["totalMs"] or 0
    return {name: ms for name, ms in times.items() if is_comparable(name)}


def _tool_outputs(run: SessionReport) -> Mapping[str, Any]:
    sizes: dict[str, int] = {}
    for thread in threads(run):
        for name, tool in thread["timing"]["tools"].items():
            sizes[name] = sizes.get(name, 0) + (tool["outputChars"] or 0)
    return sizes


def _medians(runs: list[SessionReport], parts: _Parts) -> dict[str, float]:
    tables = [parts(run) for run in runs]
    names = {name: None for table in tables for name in table}
    return {name: median(table.get(name) or 0 for table in tables) for name in names}


def _why_large(run: SessionReport, usual: list[SessionReport]) -> str:
    def against(name: str) -> tuple[float, float]:
        figure = Figure.named(name)
        return figure.read(run) or 0, median(figure.read(other) or 0 for other in usual)

    output, usual_output = against("tool-output")
    if output >= max(3 * usual_output, 10 * _SMALLEST_OUTPUT_CHARS):
        return f"one call returned {amount(output)} chars"
    requests, usual_requests = against("requests")
    if requests >= 1.5 * usual_requests > 0:
        return f"it made {requests:.0f} requests, where {usual_requests:g} is usual"
    peak, usual_peak = against("peak-context")
    return f"its context reached {amount(peak)}, where {amount(usual_peak)} is usual"


def _why_slow(run: SessionReport, usual: list[SessionReport]) -> str:
    def largest_excess(parts: _Parts) -> tuple[float, str]:
        typical = _medians(usual, parts)
        excess = (((ms or 0) - typical.get(name, 0), name) for name, ms in parts(run).items())
        return max(excess, default=(0, ""))

    excess, name = largest_excess(_phases)
    if name == PHASES["toolsMs"]:
        excess, name = largest_excess(_tool_times)
    return f"{duration(excess)} more than usual went to {name}"
