"""Live views join the telemetry of `record --history` to a log, as reports do."""

import json
import shutil
from pathlib import Path

import pytest

from benchmarks.truth import TELEMETRY
from tests.analyzer.running.machine import Claude, glance_at, steps
from tests.builders import T0, session_of
from turnclock.analyzer.metrics.sums import cost_of
from turnclock.analyzer.model.clock import iso_time
from turnclock.analyzer.pipeline.daily import daily_folder, note_sessions
from turnclock.analyzer.pipeline.running import watch
from turnclock.analyzer.readers.otel import SignalReader

RECORDINGS = [logs for logs in sorted(TELEMETRY.glob("*/*/logs")) if "subagents" not in logs.parts]


def keep(session_id, lines, name="run.jsonl"):
    daily_folder().mkdir(parents=True, exist_ok=True)
    with (daily_folder() / name).open("ab") as file:
        file.writelines(lines)
    note_sessions(daily_folder() / name, [session_id])


def parts_of(logs):
    """The session's id, and the lines of its log and of its telemetry."""
    identity = session_of(logs)["session"]
    files = Path(identity["path"]), logs / "telemetry.jsonl"
    shutil.copy(files[0], "log.jsonl")
    return identity["id"], *(file.read_bytes().splitlines(True) for file in files)


def sends(agent, name, **attributes):
    """A synthetic event of Claude Code, about a request that took no time."""
    fields = {"session.id": agent.id, "model": agent.model, "duration_ms": 0} | attributes
    event = {"eventName": f"claude_code.{name}", "timeUnixNano": str((T0 + agent.now) * 10**6)}
    event["attributes"] = [{"key": k, "value": {"stringValue": str(v)}} for k, v in fields.items()]
    return json.dumps({"resourceLogs": [{"scopeLogs": [{"logRecords": [event]}]}]}).encode() + b"\n"


@pytest.mark.parametrize("logs", RECORDINGS, ids=lambda logs: "/".join(logs.parts[-3:-1]))
def test_failures_and_cost_are_the_reports(machine, logs):
    session_id, _, telemetry = parts_of(logs)
    keep(session_id, telemetry)
    sums, report = glance_at(Path("log.jsonl"), machine.store).sums, session_of(logs)
    assert sums.failed_requests == report["timing"]["failedRequests"]
    assert sums.empty_stops == report["timing"]["emptyStops"]
    assert cost_of(sums) == pytest.approx(report["usage"]["costUsd"])


def test_a_retry_shows_that_only_the_telemetry_has(machine):
    session_id, lines, telemetry = parts_of(TELEMETRY / "gemini-0.72.0/retry_5xx/logs")
    (log := Path("log.jsonl")).write_bytes(b"".join(lines[:5]))
    assert glance_at(log, machine.store).step.state == "model"
    failed = next(n for n, line in enumerate(telemetry) if b"gemini_cli.api_error" in line)
    keep(session_id, telemetry[: failed + 1])
    step = glance_at(log, machine.store).step
    assert (step.state, step.attempt) == ("retrying", 2)
    assert iso_time(step.since) == "2026-12-26T07:00:39.865Z"
    log.write_bytes(b"".join(lines[:11]))
    assert glance_at(log, machine.store).step.state == "model"


def test_a_retry_lasts_while_its_last_attempt_is_being_answered(machine):
    session_id, lines, telemetry = parts_of(TELEMETRY / "codex-0.177.3/retry_5xx/logs")
    result = next(n for n, line in enumerate(lines) if b'"function_call_output"' in line)
    (log := Path("log.jsonl")).write_bytes(b"".join(lines[: result + 1]))
    keep(session_id, telemetry[:6])  # It ends with a 503, a 500 and the headers of a 200.
    step = glance_at(log, machine.store).step
    assert (step.state, step.attempt) == ("retrying", 3)


@pytest.mark.parametrize(("agent", "logged"), [("gemini-0.72.0", 6), ("claude-code-2.1.358", 25)])
def test_a_reply_that_the_log_does_not_have_yet_is_no_empty_stop(machine, agent, logged):
    session_id, lines, telemetry = parts_of(TELEMETRY / agent / "parallel/logs")
    (log := Path("log.jsonl")).write_bytes(b"".join(lines[:logged]))
    for line in telemetry:
        keep(session_id, [line])
        assert glance_at(log, machine.store).sums.empty_stops == 0


@pytest.fixture
def events_read(monkeypatch):
    lines, feed = [], SignalReader.feed
    monkeypatch.setattr(SignalReader, "feed", lambda *own: lines.append(feed(*own)))
    return lines


def test_the_telemetry_from_before_a_clear_is_read_only_once(machine, events_read):
    earlier = Claude(machine)
    machine.now += 60_000
    (agent := Claude(machine)).prompt()
    machine.now -= 60_000
    keep(agent.id, [sends(earlier, "api_error", error="overloaded")] * 50)
    machine.now += 60_000
    glance_at(agent.log, machine.store)
    steps(agent, 1)
    glance_at(agent.log, machine.store)
    assert 50 <= len(events_read) < 55


@pytest.mark.parametrize("steps_in_a_batch", [1, 10])
def test_late_telemetry_counts_once_and_old_telemetry_is_not_read_again(
    machine, monkeypatch, events_read, steps_in_a_batch
):
    monkeypatch.setattr(watch, "WINDOW_BYTES", 1)
    (agent := Claude(machine)).prompt()
    keep(agent.id, unsent := [])
    for step in range(1, 31):
        machine.now += 300
        unsent.append(sends(agent, "api_error", error="overloaded"))
        machine.now += 300
        agent.calls("pytest")
        unsent.append(sends(agent, "api_request", input_tokens=100, output_tokens=50))
        agent.runs()
        machine.now += 300
        agent.returns()
        if step % steps_in_a_batch == 0:
            keep(agent.id, unsent)
            unsent.clear()
        sums = glance_at(agent.log, machine.store).sums
    assert sums.failed_requests == 30
    assert cost_of(sums) == pytest.approx(30 * (100 * 3 + 50 * 15) / 1e6)
    events_read.clear()
    steps(agent, 1)
    glance_at(agent.log, machine.store)
    assert 0 < len(events_read) < 30


def test_other_threads_later_runs_and_deleted_files_add_nothing(machine):
    (agent := Claude(machine)).prompt()
    steps(agent, 1)
    others = [{"agent_id": "a"}, {"session.id": "another"}]
    keep(agent.id, [sends(agent, "api_error", error="overloaded", **own) for own in others])
    note_sessions(Path("deleted.jsonl"), [agent.id])
    machine.now += 60_000
    keep(agent.id, [sends(agent, "api_error", error="overloaded")], "later.jsonl")
    assert glance_at(agent.log, machine.store).sums.failed_requests == 0
    steps(agent, 1)
    assert glance_at(agent.log, machine.store).sums.failed_requests == 1
