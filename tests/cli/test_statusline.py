import io
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.analyzer.running.machine import Claude, Machine, steps
from tests.builders import T0, claude
from turnclock.cli import renewal, statusline


@pytest.fixture
def agent(monkeypatch):
    machine = Machine()
    monkeypatch.setattr(statusline, "now_ms", lambda: T0 + machine.now)
    monkeypatch.setenv("NO_COLOR", "1")
    return Claude(machine)


@pytest.fixture
def renewals(monkeypatch):
    started = []
    monkeypatch.setattr(renewal, "start_renewal", started.append)
    return started


def told(agent):
    fields = {"session_id": agent.id, "transcript_path": str(agent.log)}
    return json.dumps(fields | {"cost": {"total_cost_usd": 1.5}, "context_window": None})


@pytest.fixture
def line(cli, agent, monkeypatch, renewals):
    def run(after=0, text=None):
        agent.machine.now += after
        data = (told(agent) if text is None else text).encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        ran = cli("statusline")
        return ran.out.rstrip("\n") if ran.code == 0 else ran

    return run


def test_it_is_empty_before_the_first_prompt(line):
    assert line() == ""


def test_it_has_the_split_the_context_the_cost_and_hidden_failures(agent, line):
    agent.prompt()
    agent.fails()
    assert line().startswith(f"retrying a request to {agent.model} for 0s (attempt 2) · 1 failed")
    steps(agent, 2, 15_000)
    agent.machine.now += 15_000
    agent.answers()
    figures = "1m15s active: model 60%, tools 40% · context 100 · $1.50"
    assert line(after=600_000) == f"1 failed request · {figures}"


def test_a_subagents_failures_count(agent, line):
    agent.prompt()
    fields = agent.fields | {"isSidechain": True, "agentId": "a"}
    records = claude.prompt(0, **fields), claude.block(5, "m", " ", "end_turn", **fields)
    agent.add(*records, log=agent.log.with_suffix("") / "subagents/agent-a.jsonl")
    assert line() == "1 empty stop · $1.50"


def test_the_slow_step_comes_first_and_is_the_last_to_be_cut(cli, agent, line, monkeypatch):
    agent.prompt()
    steps(agent, 20)
    cli("top", "--once")
    agent.calls("pytest -k private")
    assert line(after=500).startswith("40s active")
    assert line(after=4500).startswith("running pytest for 5s (slow: usually 1.0s) · 40s active")
    monkeypatch.setenv("COLUMNS", "50")
    assert line() == "running pytest for 5s (slow: usually 1.0s)"
    agent.asks()
    assert "pytest" not in line(after=20_000)


def test_text_from_the_log_stays_text(agent, line):
    agent.prompt()
    agent.calls("", "\x1b[2J\ntool")
    assert line(after=20_000).startswith("running \\x1b[2J tool for 20s")


def test_the_usual_times_are_renewed_once_an_hour_and_never_without_a_cache(
    line, renewals, monkeypatch
):
    for after in (0, 2000, 3_600_000):
        line(after)
    assert len(renewals) == 2
    Path("file").touch()
    monkeypatch.setenv("TURNCLOCK_CACHE_DIR", "file/cache")
    assert line(after=3_600_000) == "" and len(renewals) == 2


@pytest.mark.parametrize(
    "text", ["", "{}", "[1", '{"transcript_path": 5}', '{"transcript_path": "\\u0000"}']
)
def test_other_input_gets_one_line_with_its_cause(line, text):
    ran = line(text=text)
    assert ran.code == 2 and "is not Claude Code's status JSON" in ran.err


def test_it_loads_neither_the_parser_nor_the_other_agents(cli, agent):
    agent.prompt()
    cli("top", "--once")  # With fresh usual times, it starts no process.
    command = [sys.executable, "-X", "importtime", "-m", "turnclock", "statusline"]
    ran = subprocess.run(command, input=told(agent), text=True, capture_output=True, check=True)
    assert "$1.50" in ran.stdout
    assert not re.search(r"\b(typer|rich|psutil|codex|genai_prices|model\.report)\b", ran.stderr)
