"""How far the fitted split of model time is from real first-token times.

    python -m benchmarks.model_time PATH
    python -m benchmarks.model_time NEW_FOLDER --ask URL

The first form hides the first-token times of logs that have them, fits the split, and compares.
For every log it also predicts half of the requests from the other half, with and without a term
for uncached input. The second form first makes such logs, by asking a Messages API server.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from statistics import median

import turnclock
from turnclock.analyzer.metrics.model_time import split
from turnclock.analyzer.metrics.pace import FEWEST_POINTS, fit
from turnclock.analyzer.model.report import RequestRow
from turnclock.analyzer.model.table import Rows

_TOPICS = ("rivers", "bread", "clocks", "bees")
_LENGTHS = (4, 48, 12, 96, 24, 8)


def ask(url: str, folder: Path) -> None:
    """Each request is a conversation of its own, since a small model slows as its context grows."""
    folder.mkdir(parents=True)
    for topic, length in product(_TOPICS, _LENGTHS):
        log, prompt = folder / f"{topic}-{length}.jsonl", f"Tell {length} stories about {topic}."
        options = ["--base-url", url, "--log", str(log), "--param", f"max_tokens={length}"]
        with tempfile.TemporaryDirectory() as home:
            subprocess.run(
                [sys.executable, "-m", "turnclock", "run", prompt, *options],
                env={"HOME": home, "ANTHROPIC_API_KEY": "placeholder"},
                capture_output=True,
                check=False,
            )


def held_back_error(rows: Sequence[RequestRow]) -> float | None:
    """The median error of a line that was fitted to every other request, on the rest."""
    points = [
        (row["outputTokens"], row["durationMs"])
        for row in rows
        if row["stopReason"] in ("stop", "toolUse", "length") and row["precision"] != "upperBound"
        if row["durationMs"] and row["outputTokens"]
    ]
    known, held = points[::2], points[1::2]
    if len(held) < FEWEST_POINTS or not (line := fit(known)):
        return None
    return median(abs((line.wait + line.per_token * out) / ms - 1) for out, ms in held)


def describe(name: str, rows: Sequence[RequestRow]) -> None:
    words, requests = [], Rows.of(rows)
    if (error := held_back_error(rows)) is not None:
        words.append(f"held-back error {error:.1%}")
    if (true := split(requests).time)["precision"] == "measured":
        fitted = split(requests.with_columns(firstTokenMs=lambda: [None] * len(rows))).time
        parts = ("waitingMs", "writingMs", "otherMs")
        words += [f"{part} true {true.get(part)}, fitted {fitted.get(part)}" for part in parts]
    if words:
        print(f"{name}: {len(rows)} requests; {'; '.join(words)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path)
    parser.add_argument("--ask", metavar="URL")
    options = parser.parse_args()
    if options.ask:
        ask(options.ask, options.logs)
    sessions = turnclock.analyze(options.logs)["sessions"]
    if options.ask:
        describe(options.ask, [row for session in sessions for row in session["requests"]])
    for session in () if options.ask else sessions:
        describe(session["session"]["path"], session["requests"])


if __name__ == "__main__":
    main()
