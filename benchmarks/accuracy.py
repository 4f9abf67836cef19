"""Prints the tables of docs/accuracy.md: reported minus true time, per agent version."""

from collections import defaultdict
from statistics import median

from benchmarks.truth import Replay, recordings

Errors = dict[str, list[float]]


def errors_of(replay: Replay, errors: Errors) -> None:
    spans = [("request", row, fact["ms"]) for row, fact in replay.requests]
    for kind, row, true_ms in [*spans, *(("tool", *pair) for pair in replay.stamped_calls)]:
        if row["durationMs"] is not None:
            column = f"{kind} ≤" if row["precision"] == "upperBound" else kind
            errors[column].append(row["durationMs"] - true_ms)
    if replay.truth.tool_spans:
        errors["wall"].append(replay.total("toolWallMs") - replay.truth.tool_wall_ms)


def described(errors: list[float]) -> str:
    if not errors:
        return "none"
    return f"{median(errors):+.0f} / {max(errors, key=abs):+.0f} ({len(errors)})"


def table(by_agent: dict[str, Errors], columns: dict[str, str]) -> str:
    rows = [["Agent", *columns], ["---", *("--:" for _ in columns)]]
    for agent, errors in by_agent.items():
        rows.append([agent, *(described(errors[key]) for key in columns.values())])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def tables() -> list[str]:
    by_agent: dict[str, Errors] = defaultdict(lambda: defaultdict(list))
    for recording in recordings():
        errors_of(Replay.of(recording), by_agent[recording.parent.name])
    return [
        table(by_agent, {"Request time": "request", "Tool time": "tool", "Tool wall time": "wall"}),
        table(by_agent, {"Requests marked ≤": "request ≤", "Calls marked ≤": "tool ≤"}),
    ]


if __name__ == "__main__":
    print("\n\n".join(tables()))
