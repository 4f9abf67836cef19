import shutil
from pathlib import Path

import pytest

from tests.analyzer.running.machine import glance_at, steps
from tests.builders import BAKERY, log_of, session_of
from turnclock.analyzer.metrics.sums import cost_of
from turnclock.analyzer.pipeline.running import watch
from turnclock.analyzer.sources.records import Intake


@pytest.fixture(autouse=True)
def small_window(monkeypatch):
    monkeypatch.setattr(watch, "WINDOW_BYTES", 1)


def test_the_sums_of_a_log_that_was_read_in_pieces_are_the_reports(machine, agent):
    for turn in range(4):
        for _ in range(3):
            agent.fails()
            steps(agent, 2)
            machine.now += 10
            glance = glance_at(agent.log, machine.store)
        agent.answers()
        machine.now += 60_000
        agent.prompt(f"Prompt {turn}")
    glance, report = glance_at(agent.log, machine.store), session_of(agent.log)
    sums, timing = glance.sums, report["timing"]
    assert (sums.active_ms, sums.model_ms, sums.tools_ms, sums.failed_requests) == tuple(
        timing[key] for key in ("activeMs", "modelMs", "toolWallMs", "failedRequests")
    )
    assert cost_of(sums) == pytest.approx(report["usage"]["costUsd"])
    assert (glance.title, glance.cwd, glance.context) == ("Fix it", "/app", 100)


def test_a_later_command_reads_only_the_end_and_still_knows_the_model(machine, agent, monkeypatch):
    steps(agent, 200)
    glance_at(agent.log, machine.store)
    fed, feed_lines = [], Intake.feed_lines
    monkeypatch.setattr(
        Intake,
        "feed_lines",
        lambda self, lines: feed_lines(self, (fed.append(p) or p for p in lines)),
    )
    glance_at(agent.log, machine.store)
    assert fed == []
    steps(agent, 1)
    step = glance_at(agent.log, machine.store).step
    assert 0 < len(fed) < 50 and (step.state, step.doing) == ("model", agent.model)


def test_a_log_that_was_replaced_is_read_anew(machine, agent):
    steps(agent, 20)
    before = agent.log.read_bytes()
    glance_at(agent.log, machine.store)
    agent.log.write_bytes(before.replace(b"Fix it", b"Mend it"))
    assert glance_at(agent.log, machine.store).title == "Mend it"


def test_half_a_line_waits_for_its_rest(machine):
    log, data = Path("log.jsonl"), BAKERY.read_bytes()
    for end in range(len(data) // 7, len(data), len(data) // 7):
        log.write_bytes(data[:end])
        glance_at(log, machine.store)
    log.write_bytes(data)
    assert cost_of(glance_at(log, machine.store).sums) == session_of(log)["usage"]["costUsd"]


def test_a_model_without_a_price_makes_the_cost_unknown_for_good(machine, agent):
    priced, agent.model = agent.model, "a-local-model"
    agent.prompt()
    steps(agent, 1)
    agent.model = priced
    agent.prompt()
    for _ in range(3):
        steps(agent, 5)
        assert machine.row()["costUsd"] is None


def test_a_fork_costs_only_its_own_work(machine):
    fork = max(log_of("pi-1.10.0/fork").parent.glob("*.jsonl"))
    log = Path(shutil.copy(fork, "fork.jsonl"))
    assert cost_of(glance_at(log, machine.store).sums) == session_of(log)["usage"]["costUsd"]


def test_the_cache_holds_no_argument_and_no_later_prompt(machine, agent):
    agent.answers()
    machine.now += 1000
    agent.prompt("a private remark")
    agent.calls("make private_target=1")
    machine.row()
    machine.store.save()
    stored = b"".join(path.read_bytes() for path in Path("cache").iterdir())
    assert b"Fix it" in stored and b"private" not in stored
