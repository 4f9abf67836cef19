"""A budget that a whole log breaks never passes on a part of it, unless the format hides the cut.

The cuts that may pass are those that docs/ci.md lists.
"""

import json
import random
import re
from contextlib import closing, suppress
from pathlib import Path

import pytest

import turnclock
from benchmarks.truth import TELEMETRY, recordings
from tests.builders import RECORDINGS, log_of, replaced
from tests.live.helpers import DONE, post
from turnclock.analyzer.metrics.catalog import Figure
from turnclock.analyzer.pipeline.run import Query, profile
from turnclock.analyzer.verdicts.budgets import Budget, check
from turnclock.analyzer.verdicts.coverage import Allowed
from turnclock.live.recording.recorder import Recorder
from turnclock.live.servers.scripted.script import Script
from turnclock.live.servers.scripted.server import serving
from turnclock.live.servers.server_log import ServerLog
from turnclock.live.system.secrets import Scrubber

FIGURES = (
    *("tokens", "cost", "peak-context", "requests", "failed-requests", "empty-stops"),
    *("tool-calls", "tool-errors", "tool-time", "model-time", "active-time", "wall-time"),
)
# With blind spots accepted, only the signs of the cut itself can keep the gate shut.
ALLOWED = Allowed.typed(["blind-spot"])
CUTS_PER_LOG = 8
QUERY = Query()
TELEMETRY_FILES = sorted(TELEMETRY.glob("*/*/logs/telemetry.jsonl"))


def main_logs():
    for recording in recordings():
        yield log_of(recording.relative_to(RECORDINGS))
        yield from recording.glob("stream.jsonl")


def sessions_in(lines):
    replaced("part.jsonl", b"".join(lines))
    with suppress(turnclock.TurnclockError):
        return profile(["part.jsonl"], QUERY).report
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


def is_linked(lines, at):
    """Whether a later record names this one as its parent, or shows its loss by a number."""
    record, rest = json.loads(lines[at]), b"".join(lines[at + 1 :])
    own_id = record.get("uuid") or record.get("id")
    named = rf'"(parentUuid|logicalParentUuid|parentId)": ?"{re.escape(str(own_id))}"'
    return "ordinal" in record or re.search(named.encode(), rest) is not None


def passing_cuts(lines, seed, allowed=ALLOWED):
    """Each sampled cut after which a budget just under the whole's figure passes."""
    whole = sessions_in(lines)
    values = {name: Figure.named(name).at_least(whole["sessions"][0]) for name in FIGURES}
    budgets = [
        Budget(Figure.named(name), value * 0.9999) for name, value in values.items() if value
    ]
    for at in random.Random(seed).sample(range(1, len(lines)), min(CUTS_PER_LOG, len(lines) - 1)):
        cuts = {"start": lines[at:], "end": lines[:at], "line": lines[:at] + lines[at + 1 :]}
        for kind, kept in list(cuts.items())[: 2 if at == len(lines) - 1 else 3]:
            if part := sessions_in(kept):
                verdicts = check(part, budgets, allowed)["verdicts"]
                failing = {v["budget"] for v in verdicts if v["status"] != "pass"}
                if len(failing) < len(budgets):
                    yield kind, at, part, whole


def label(path):
    return "/".join(path.relative_to(RECORDINGS.parent).parts[1:4])


@pytest.mark.parametrize("log", list(main_logs()), ids=label)
def test_a_cut_log_never_passes_a_budget_that_the_whole_log_breaks(log):
    lines = log.read_bytes().splitlines(True)
    for kind, at, part, whole in passing_cuts(lines, log.name + str(len(lines))):
        if kind == "line":
            assert not is_linked(lines, at), at
        else:
            is_hidden = (
                starts_a_run(lines[at:]) if kind == "start" else ends_like_a_turn(part, whole)
            )
            assert is_hidden, (kind, at)


def starts_a_process(lines):
    """The first batch of events has a process's first event."""
    first = next(line for line in lines if b"resourceLogs" in line and b"event.name" in line)
    numbered_zero = re.search(rb'"event.sequence", ?"value": ?\{"intValue": ?"?0\b', first)
    return numbered_zero or b"codex.conversation_starts" in first or b"gemini_cli.config" in first


@pytest.mark.parametrize("file", TELEMETRY_FILES, ids=label)
def test_an_agents_telemetry_never_passes_without_its_start_or_a_numbered_batch(file):
    lines = file.read_bytes().splitlines(True)
    for kind, at, part, _ in passing_cuts(lines, label(file), Allowed()):
        if kind == "start":
            assert starts_a_process(lines[at:]), at
        elif kind == "line":
            assert b"event.sequence" not in lines[at], at
        else:
            assert part["sessions"][0]["requests"][-1]["toolCalls"] == 0, at


@pytest.mark.parametrize("file", TELEMETRY_FILES[1::4], ids=label)
def test_no_part_of_our_own_recording_passes(file):
    with Recorder(Path("telemetry.jsonl"), 0, has_token=True, keep_text=False) as recorder:
        recorder.start(Scrubber())
        for body in file.read_bytes().splitlines():
            post(recorder.url, body, kind="traces" if b"resourceSpans" in body else "logs")
    recorder.seal()
    lines = recorder.path.read_bytes().splitlines(True)
    assert sessions_in(lines)["sessions"][0]["warnings"] == []
    assert list(passing_cuts(lines, label(file))) == []


@pytest.mark.parametrize("is_one_conversation", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_no_part_of_our_own_servers_log_passes(seed, is_one_conversation):
    path, messages = Path("session.jsonl"), []
    script = Script.model_validate({"replies": [DONE] * 3})
    log = ServerLog(path, keep_text=False, scripted=False)
    with closing(log), serving(script, log=log) as server:
        for number in range(3):
            messages = messages if is_one_conversation else []
            messages.append({"role": "user", "content": f"Task {number}"})
            body = json.dumps({"model": "m", "max_tokens": 1, "messages": messages})
            assert post(server.url, body, kind="messages") == 200
            messages.append({"role": "assistant", "content": DONE["text"]})
    lines = path.read_bytes().splitlines(True)
    assert sessions_in(lines)["sessions"][0]["warnings"] == []
    assert [cut[:2] for cut in passing_cuts(lines, seed)] == []
