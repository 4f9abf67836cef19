"""Prints the tables of docs/accuracy.md: reported minus true time, per agent version."""

import shutil
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median

from benchmarks.truth import TELEMETRY, Replay, recordings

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


def seen(replay: Replay, counts: Counter[str], errors: Errors) -> None:
    """Counts what a report shows of all that happened, and collects its errors."""
    attempts = [r for r in replay.truth.every("requests") if r["thread"] == "main"]
    counts["failed"] += replay.total("failedRequests")
    counts["truly failed"] += sum(request["outcome"] == "error" for request in attempts)
    counts["empty"] += replay.total("emptyStops")
    counts["truly empty"] += sum(request["empty"] for request in attempts)
    errors["model"].append(
        replay.total("modelMs") - sum(r["end_ms"] - r["start_ms"] for r in attempts)
    )
    errors["tool"] += [(row["durationMs"] or 0) - ms for row, ms in replay.stamped_calls]
    for row, fact in replay.requests if replay.sessions[0]["session"].get("telemetry") else ():
        if row["firstTokenMs"] is not None and fact["first_token_ms"]:
            errors["first"].append(row["firstTokenMs"] - fact["first_token_ms"] + fact["start_ms"])


def telemetry_table() -> str:
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    errors: dict[tuple[str, str], Errors] = defaultdict(lambda: defaultdict(list))
    for recording in recordings(TELEMETRY):
        with tempfile.TemporaryDirectory() as scratch:
            alone = shutil.copytree(recording / "logs", Path(scratch, "logs"))
            (alone / "telemetry.jsonl").unlink()
            for source, logs in (("log", alone), ("with telemetry", recording / "logs")):
                key = recording.parent.name, source
                seen(Replay.of(recording, str(logs)), counts[key], errors[key])
    heads = ["Agent", "Source", "Failures", "Empty stops", "Model time", "Tool time", "First token"]
    rows = [heads, ["---", "---", *["--:"] * 5]]
    for key, count in counts.items():
        shares = (f"{count[kind]} of {count[f'truly {kind}']}" for kind in ("failed", "empty"))
        rows.append(
            [*key, *shares, *(described(errors[key][k]) for k in ("model", "tool", "first"))]
        )
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def tables() -> list[str]:
    by_agent: dict[str, Errors] = defaultdict(lambda: defaultdict(list))
    for recording in recordings():
        errors_of(Replay.of(recording), by_agent[recording.parent.name])
    return [
        table(by_agent, {"Request time": "request", "Tool time": "tool", "Tool wall time": "wall"}),
        table(by_agent, {"Requests marked ≤": "request ≤", "Calls marked ≤": "tool ≤"}),
        telemetry_table(),
    ]


if __name__ == "__main__":
    print("\n\n".join(tables()))
