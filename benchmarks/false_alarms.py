"""Prints the table in docs/ci.md: how often `--fail-on tokens=+10%` fails, on simulated runs."""

import random
from typing import Any

import turnclock
from turnclock.analyzer.verdicts.compare import Terms, compare
from turnclock.analyzer.verdicts.compare.rows import Gate
from turnclock.analyzer.verdicts.compare.sides import Side
from turnclock.cli.options import SAMPLE_LOG

TRIALS = 1000
_TEMPLATE: Any = turnclock.analyze(SAMPLE_LOG, summary=True)["sessions"][0]
_TEMPLATE["timing"]["tools"] = {}
_TERMS = Terms([Gate.typed("tokens=+10%")])


def side(chance: random.Random, cases: int, runs: int, spread: float, factor: float) -> Side:
    """Token counts are log-normal around 100k times `factor`."""

    def run(case: int) -> Any:
        tokens = round(100_000 * factor * chance.lognormvariate(0, spread))
        label = {"arm": "", "case": str(case), "repeat": 1, "passed": True, "lost": False}
        totals = _TEMPLATE["withSubagents"] | {"totalTokens": tokens}
        return _TEMPLATE | {"withSubagents": totals, "evalRun": label}

    return Side.of("", [run(case) for case in range(cases) for _ in range(runs)])


def failure_rate(cases: int, runs: int, spread: float, factor: float, trials: int) -> float:
    chance = random.Random(f"{cases} {runs} {spread} {factor}")
    sides = ([side(chance, cases, runs, spread, f) for f in (1, factor)] for _ in range(trials))
    return sum(compare(base, new, _TERMS)["status"] == "fail" for base, new in sides) / trials


if __name__ == "__main__":
    print("| Cases | Spread | Runs a side | False alarms | A 20% rise is caught |")
    print("|--:|--:|--:|--:|--:|")
    for cases in (1, 3, 4):
        for spread in (0.1, 0.3):
            for runs in (4, 8, 16):
                false, caught = (failure_rate(cases, runs, spread, f, TRIALS) for f in (1, 1.2))
                print(f"| {cases} | {spread:.0%} | {runs} | {false:.1%} | {caught:.0%} |")
