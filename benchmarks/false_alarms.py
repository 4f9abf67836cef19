"""Prints the tables in docs/ci.md: how often a gate fails and a trend is marked, in simulation."""

import random
from typing import Any

import turnclock
from turnclock.analyzer.metrics.commits import Runs, shifts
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


def shift_rates(runs: int, spread: float, factor: float, trials: int) -> tuple[float, float]:
    """How often a trend of 20 commits has any mark, and how often one at the 13th commit.

    From that commit on, token counts are multiplied by `factor`.
    """
    chance, marked = random.Random(f"{runs} {spread} {factor}"), []
    for _ in range(trials):
        commits: dict[str | None, Runs] = {
            str(number): side(chance, 1, runs, spread, factor if number >= 13 else 1).runs
            for number in range(1, 21)
        }
        marked.append([shift["commit"] for shift in shifts(commits, ["tokens"])])
    return sum(map(bool, marked)) / trials, sum("13" in own for own in marked) / trials


if __name__ == "__main__":
    print("| Cases | Spread | Runs a side | False alarms | A 20% rise is caught |")
    print("|--:|--:|--:|--:|--:|")
    for cases in (1, 3, 4):
        for spread in (0.1, 0.3):
            for runs in (4, 8, 16):
                false, caught = (failure_rate(cases, runs, spread, f, TRIALS) for f in (1, 1.2))
                print(f"| {cases} | {spread:.0%} | {runs} | {false:.1%} | {caught:.0%} |")
    print("\n| Spread | Runs a commit | False marks | A 20% rise is marked | A 50% rise |")
    print("|--:|--:|--:|--:|--:|")
    for spread in (0.03, 0.1, 0.3):
        for runs in (1, 4):
            (false, _), (_, small), (_, large) = (
                shift_rates(runs, spread, factor, TRIALS) for factor in (1, 1.2, 1.5)
            )
            print(f"| {spread:.0%} | {runs} | {false:.1%} | {small:.0%} | {large:.0%} |")
