"""`top` shows the state of real agents in a terminal. docs/top.md has the same table."""

import json
import shutil
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from tests.builders import spawn, wait_for
from tests.external import terminals
from tests.external.helpers import call, program
from tests.external.terminals import terminal
from tests.live.helpers import saved

pytestmark = [pytest.mark.external, pytest.mark.timeout(900)]
HELLO = {"text": "Hello there"}
MODELS = {"claude": "claude-sonnet-4-6", "codex": "gpt-5.5", "pi": "claude-sonnet-4-6"}
READY = {"claude": "mode on", "codex": "Ask Codex", "pi": "(auto)"}


def shell(name, line):
    calls = {
        "claude": {"name": "Bash", "input": {"command": line}},
        "codex": {"name": "exec_command", "input": {"cmd": line, "yield_time_ms": 30_000}},
        "pi": {"name": "bash", "input": {"command": line}},
    }
    return {"toolCalls": [calls[name]]}


def ask(agent, prompt):
    agent.type(prompt)
    time.sleep(0.5)  # Codex takes an Enter that follows at once for part of a paste.
    agent.press("Enter")


@contextmanager
def greeted(name, *replies, before=()):
    mock = spawn("mock", saved("script.json", {"replies": [HELLO, *replies]}))
    command = getattr(terminals, name)(mock.stdout.readline().strip())
    with terminal([*before, *command]) as agent:
        agent.until(READY[name])
        time.sleep(3)
        ask(agent, "Say hi")
        agent.until(HELLO["text"])
        time.sleep(2)
        family = psutil.Process(agent.pid()).children(recursive=True)
        try:
            yield agent
        finally:
            for process in filter(psutil.Process.is_running, family):
                process.kill()


def row():
    agents = json.loads(call("turnclock", "top", "--once", "--format", "json"))["agents"]
    assert len(agents) == 1, agents
    return agents[0]


def holds(state, seconds=2, **fields):
    """Waits for the state, and checks that it lasts and that its clock runs."""

    def is_shown():
        shown = row()
        return shown["state"] == state and fields.items() <= shown.items()

    wait_for(is_shown)
    time.sleep(seconds)
    assert is_shown() and seconds * 1000 <= row()["stateForMs"] < 60_000, row()


@pytest.mark.parametrize("name", MODELS)
def test_the_six_situations(name):
    overloaded = {"status": 503 if name == "codex" else 529}
    replies = [
        {"firstTokenMs": 9000, **shell(name, "sleep 8")},
        *[overloaded] * 5,
        {"firstTokenMs": 9000, **shell(name, "touch made && sleep 6")},
        {"text": "All done"},
        {"firstTokenMs": 60_000},
    ]
    with greeted(name, *replies) as agent, terminal(["turnclock", "top"], "top") as top:
        ask(agent, "Fix the build")
        holds("model", 4, doing=MODELS[name])
        holds("tool", 3, doing="sleep")
        holds("retrying", attempt=6)
        holds("approval", doing="sleep")
        top.until("> approval")
        assert not Path("made").exists()
        agent.press("Enter")
        holds("tool", doing="sleep")
        holds("user")
        agent.until("All done")
        ask(agent, "Once more")
        holds("model")
        # Codex's background server would finish the turn, so it is killed too.
        started = psutil.Process(row()["pid"])
        for process in (*started.children(), started):
            process.kill()
        began = time.monotonic()
        top.until("> ended")
        assert time.monotonic() - began < 5 and row()["state"] == "ended"


@pytest.mark.parametrize("name", MODELS)
def test_an_agent_lists_the_skill_and_reports_on_its_own_session(name):
    call("turnclock", "setup", "--yes")
    asking = shell(name, f"{shutil.which('turnclock')} report --current --format json > own.json")
    with greeted(name, shell(name, "sleep 1"), asking, {"text": "All done"}) as agent:
        agent.type({"claude": "/turn", "codex": "$turn", "pi": "/skill:turn"}[name])
        agent.until("Explains where the time")
        agent.press("C-u")
        ask(agent, "Why was this session slow?")
        if name == "claude":
            agent.until("Do you want to proceed?")
            agent.press("Enter")
        agent.until("All done")
        if name == "claude":
            agent.until("active: model")
    (session,) = json.loads(Path("own.json").read_text())["sessions"]
    assert [event["command"] for event in session["toolEvents"]] == ["sleep"]


@pytest.mark.parametrize(
    ("name", "words"), [("GEMINI", "skills list"), ("OPENCODE", "debug skill")]
)
def test_the_other_agents_list_the_skill(name, words):
    command = [program(name), *words.split()]
    call("turnclock", "setup", "--yes")
    assert "skills/turnclock/SKILL.md" in call(*command)


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_daily_recording_shows_a_retry_while_the_agent_still_runs(name):
    daily = ["turnclock", "record", "--history", "--"]
    with greeted(name, {"status": 503}, {"text": "All done"}, before=daily) as agent:
        ask(agent, "Fix the build")
        agent.until("All done")
        holds("user")
        (session,) = json.loads(call("turnclock", "report", "--format", "json"))["sessions"]
    assert session["session"]["telemetry"] and session["warnings"] == []
    assert session["timing"]["retriedRequests"] == 1
