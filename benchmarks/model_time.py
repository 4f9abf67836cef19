"""How far the fitted split of model time is from real first-token times.

    python -m benchmarks.model_time LOG...
    python -m benchmarks.model_time --ask URL --log FILE

The first form hides the first-token times of logs that have them, fits the split, and compares.
For every log it also predicts half of the requests from the other half, with and without a term
for uncached input. The second form first makes such a log, by asking a Messages API server.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import turnclock
from turnclock.analyzer.metrics.extras import samples_in
from turnclock.analyzer.metrics.model_time import split
from turnclock.analyzer.metrics.pace import FEWEST_POINTS, fit
from turnclock.analyzer.model.report import RequestRow

_TOPICS = ("rivers", "bread", "clocks", "bees", "trains", "chess")
_ASKS = (
    "Name one fact about {}.",
    "Write a story about {}.",
    "Is it fun to study {}? Say yes or no.",
    "List three things about {}.",
)


def ask(url: str, log: Path) -> None:
    first, *others = (form.format(topic) for topic in _TOPICS for form in _ASKS)
    options = ["--base-url", url, "--log", str(log), "--param", "max_tokens=64"]
    with tempfile.TemporaryDirectory() as home:
        subprocess.run(
            [
                sys.executable,
                "-m",
                "turnclock",
                "run",
                first,
                *options,
                *(f"--follow-up={text}" for text in others),
            ],
            env={"HOME": home, "ANTHROPIC_API_KEY": "placeholder"},
            stdout=subprocess.DEVNULL,
            check=False,
        )


def held_back_errors(rows: list[RequestRow]) -> tuple[float, float] | None:
    points = [
        (
            row["outputTokens"],
            row["durationMs"],
            (row["contextTokens"] or 0) - (row["cacheReadTokens"] or 0),
        )
        for row, sample in zip(rows, samples_in(rows), strict=True)
        if sample.is_whole and not sample.is_bound and row["durationMs"] and row["outputTokens"]
    ]
    known, held = points[::2], points[1::2]
    if len(held) < FEWEST_POINTS or not (line := fit([(out, ms) for out, ms, _ in known])):
        return None
    rests = [(new, ms - line.expected(out)) for out, ms, new in known]
    slopes = [(b[1] - a[1]) / (b[0] - a[0]) for a in rests for b in rests if b[0] > a[0]]
    per_input = max(0.0, median(slopes or [0]))
    shift = median(rest - per_input * new for new, rest in rests)
    return (
        median(abs(line.expected(out) / ms - 1) for out, ms, _ in held),
        median(
            abs((line.expected(out) + shift + per_input * new) / ms - 1) for out, ms, new in held
        ),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="*", type=Path)
    parser.add_argument("--ask", metavar="URL")
    parser.add_argument("--log", type=Path, default=Path("asked.jsonl"))
    options = parser.parse_args()
    if options.ask:
        ask(options.ask, options.log)
    for session in turnclock.analyze(*options.logs, *[options.log] * bool(options.ask))["sessions"]:
        rows, true = session["requests"], session["modelTime"]
        words = [f"{len(rows)} requests"]
        if errors := held_back_errors(rows):
            words.append(f"held-back error {errors[0]:.1%}, with uncached input {errors[1]:.1%}")
        if true["precision"] == "measured":
            fitted = split([s._replace(first_token_ms=None) for s in samples_in(rows)]).time
            words += [
                f"{part} true {true.get(part)}, fitted {fitted.get(part)}"
                for part in ("waitingMs", "writingMs", "otherMs")
            ]
        if len(words) > 1:
            print(f"{session['session']['path']}: {'; '.join(words)}")


if __name__ == "__main__":
    main()
