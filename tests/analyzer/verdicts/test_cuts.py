"""A budget that a whole log breaks never passes on a part of it, unless the format hides
the cut.
"""

import json
import random
from contextlib import suppress
from pathlib import Path

import pytest

import turnclock
from benchmarks.truth import recordings
from tests.builders import RECORDINGS, log_of
from turnclock.analyzer.metrics.catalog import Figure
from turnclock.analyzer.verdicts.budgets import Budget, check
from turnclock.analyzer.verdicts.coverage import Allowed

FIGURES = ("tokens", "requests", "tool-calls")
# With blind spots accepted, only the signs of the cut itself can keep the gate shut.
ALLOWED = Allowed.typed(["blind-spot"])
CUTS_PER_LOG = 12


def main_logs():
    for recording in recordings():
        yield log_of(recording.relative_to(RECORDINGS))
        yield from recording.glob("stream.jsonl")


def sessions_in(lines):
    Path("part.jsonl").write_bytes(b"".join(lines))
    with suppress(turnclock.TurnclockError):
        return turnclock.analyze("part.jsonl")
    return None


def starts_a_run(lines):
    """A resumed run may begin with a header of its own, like a whole log."""
    first = json.loads(lines[0])
    return (
        first.get("subtype") == "init"
        or first.get("type") in ("init", "thread.started", "session")
        or "projectHash" in first
    )


def ends_like_a_turn(part, whole):
    """The part ends with a reply that looks final, by the cases that docs/ci.md lists."""
    (part,), (whole,) = part["sessions"], whole["sessions"]
    last = part["requests"][-1]
    if last["stopReason"] not in ("stop", "length"):
        return False
    truly = [row for row in whole["requests"] if row["line"] == last["line"]][-1:]
    if not truly:  # It was a compaction's summary, which Codex 0.77 logs like an empty stop.
        return whole["session"]["agentVersion"] == "0.77.0" or whole["timing"]["requests"] is None
    if truly[0]["toolCalls"]:  # Its text is written before its calls, and with no stop reason.
        return part["session"]["format"] == "gemini" or part["session"]["agentVersion"] == "2.0.76"
    return True


@pytest.mark.parametrize(
    "log", list(main_logs()), ids=lambda p: "/".join(p.relative_to(RECORDINGS).parts[:3])
)
def test_a_cut_log_never_passes_a_budget_that_the_whole_log_breaks(log):
    lines = log.read_bytes().splitlines(True)
    whole = sessions_in(lines)
    values = {name: Figure.named(name).read(whole["sessions"][0]) for name in FIGURES}
    budgets = [Budget.of(name, value - 1) for name, value in values.items() if value]
    chance = random.Random(log.name + str(len(lines)))
    for at in chance.sample(range(1, len(lines)), min(CUTS_PER_LOG, len(lines) - 1)):
        for is_start, kept in ((True, lines[at:]), (False, lines[:at])):
            part = sessions_in(kept)
            if part and any(check(part, [b], ALLOWED)["status"] == "pass" for b in budgets):
                assert starts_a_run(kept) if is_start else ends_like_a_turn(part, whole), (
                    is_start,
                    at,
                )
