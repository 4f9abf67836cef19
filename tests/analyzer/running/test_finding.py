"""Which processes are agents, and which session each of them has."""

import json
import os
import subprocess
import time
from itertools import count
from pathlib import Path

import pytest

from tests.analyzer.running.machine import Claude, Codex, Pi
from tests.builders import SPAWNED, T0, pi, wait_for
from turnclock.analyzer.model.clock import now_ms
from turnclock.analyzer.pipeline.running.search import Paced
from turnclock.analyzer.sources.processes import Processes


def states(machine, after=0):
    return {row["id"]: row["state"] for row in machine.rows(after)}


def test_a_new_session_in_a_folder_that_appears_later_is_noticed(machine):
    assert machine.rows() == []
    Codex(machine).prompt()
    assert machine.row(after=9000)["state"] == "model"


def test_a_process_has_a_row_before_it_has_a_log(machine):
    agent, other = Claude(machine), machine.start("gemini")
    rows = {row["pid"]: (row["state"], row["path"]) for row in machine.rows(after=60_000)}
    assert rows == {agent.process.pid: ("user", None), other.pid: ("unknown", None)}
    other.alive = False
    agent.prompt()
    assert machine.row(after=1)["title"] == "Fix it"


@pytest.mark.parametrize(
    ("name", "words", "agent"),
    [
        ("node", ["node", "--max-old-space-size=9", "/usr/bin/gemini", "-i"], "gemini"),
        ("MainThread", ["/opt/copilot-linux-x64/copilot", "-i", "pi"], "copilot"),
        ("node", ["pi", "", ""], "pi"),
        ("node", ["node", "/home/pi/server.js", "claude"], None),
        ("vim", ["vim", "codex"], None),
        ("python3", ["python3", "/bin/turnclock", "record", "--", "claude"], None),
    ],
)
def test_an_agent_is_known_by_its_program_and_never_by_an_argument(machine, name, words, agent):
    machine.start(name, words=words)
    assert [row["format"] for row in machine.rows()] == ([agent] if agent else [])


def test_a_launcher_and_its_program_are_one_agent(machine):
    launcher = machine.start("node", words=["node", "/usr/bin/codex"])
    program = machine.start("codex", parent=launcher.pid)
    assert machine.row()["pid"] == program.pid


@pytest.mark.parametrize(("arguments", "count"), [(["--yolo"], 1), (["-p", "Review it"], 2)])
def test_a_late_child_is_the_same_agent_if_it_has_the_same_arguments(machine, arguments, count):
    launcher = machine.start("node", words=["node", "/usr/bin/gemini", "--yolo"])
    machine.now += 8000
    words = ["node", "--max-old-space-size=4096", "/usr/bin/gemini", *arguments]
    machine.start("node", parent=launcher.pid, words=words)
    assert len(machine.rows()) == count


def test_an_agent_of_another_home_is_left_alone_unless_its_logs_are_named(machine, tmp_path):
    agent = Pi(machine)
    agent.prompt()
    elsewhere = tmp_path / "other"
    elsewhere.mkdir()
    (Path.home() / ".pi").rename(elsewhere / ".pi")
    agent.process.variables = lambda: {"HOME": str(elsewhere)}
    assert machine.rows(after=9000) == []
    machine.restart_top(elsewhere)
    assert machine.row()["state"] == "model"


def test_an_agent_whose_own_environment_moves_its_logs(machine, tmp_path):
    agent = Claude(machine)
    agent.prompt()
    moved = (Path.home() / ".claude").rename(tmp_path / "moved")
    variables = agent.process.variables() | {"CLAUDE_CONFIG_DIR": str(moved)}
    agent.process.variables = lambda: variables
    assert machine.state(after=9000) == ("model", 9000, agent.model)


@pytest.mark.parametrize("has_ticks", [True, False])
def test_a_reused_process_id_does_not_revive_claude_code(machine, has_ticks):
    agent = Claude(machine)
    agent.prompt()
    agent.publish("busy", **{} if has_ticks else {"procStart": "Mon Jun 1"})
    assert machine.row(after=60_000)["state"] == "model"
    agent.kill()
    stranger = machine.start("sleep")
    del machine.by_pid[stranger.pid]
    stranger.pid = agent.process.pid
    machine.by_pid[stranger.pid] = stranger
    assert machine.row(after=1000)["state"] == "ended"


@pytest.mark.parametrize("text", ["", '{"pid": 1', "[]", '{"pid": "x"}', "\xff"])
def test_a_broken_status_file_leaves_the_log_and_the_process_to_go_by(machine, text):
    agent = Claude(machine)
    agent.prompt()
    agent.status_file.write_text(text, "latin-1")
    assert machine.state(after=9000) == ("model", 9000, agent.model)


def test_the_status_of_a_claude_code_in_a_container_names_no_process_here(machine):
    agent = Claude(machine)
    agent.process.name = "sleep"
    agent.publish("idle", pidDomain="linux:abc:pid:[1]")
    assert machine.rows() == []


@pytest.mark.parametrize("was_seen", [True, False])
def test_of_two_agents_in_one_folder_the_killed_one_has_ended(machine, was_seen):
    first = Pi(machine)
    machine.now += 60_000
    second = Pi(machine)
    machine.now += 1000
    first.prompt()
    machine.now += 1000
    second.prompt()
    assert not was_seen or set(states(machine).values()) == {"model"}
    second.kill()
    assert states(machine, after=4000) == {first.id: "model", second.id: "ended"}


def test_a_process_that_starts_a_new_session_leaves_its_old_one(machine):
    agent = Pi(machine)
    agent.prompt()
    agent.answers()
    old = machine.row(after=60_000)["id"]
    agent.id, agent.log = "new", agent.log.with_name("new.jsonl")
    agent.began()
    agent.prompt()
    assert states(machine, after=30_000) == {"new": "model", old: "ended"}


def test_a_later_process_in_the_same_folder_does_not_revive_a_session(machine):
    agent = Pi(machine)
    agent.prompt()
    agent.kill()
    machine.now += 60_000
    machine.start("pi")
    assert states(machine) == {agent.id: "ended", None: "unknown"}


def served(machine, server, cwd):
    agent = Codex(machine, cwd)
    server.files.append(agent.process.files.pop())
    agent.prompt()
    return agent


@pytest.fixture
def server(machine):
    machine.start("codex", words=["codex", "app-server", "daemon", "pid-update-loop"])
    return machine.start("codex", words=["codex", "app-server", "--listen", "unix://"])


def test_codexs_server_finishes_the_turn_of_a_killed_terminal_and_no_more(machine, server):
    agent = served(machine, server, "/app")
    assert machine.row()["state"] == "model"
    agent.kill()
    assert machine.row(after=9000)["state"] == "model"
    agent.answers()
    assert machine.row(after=100)["state"] == "ended"


@pytest.mark.parametrize("start_up_ms", [0, 4000])
@pytest.mark.parametrize("quits", [0, 1])
def test_of_two_terminals_in_one_folder_the_one_that_quit_has_ended(
    machine, server, quits, start_up_ms, monkeypatch
):
    began = Codex.began
    monkeypatch.setattr(Codex, "began", lambda self: None)
    terminals = [Codex(machine)]
    machine.now += 3000
    terminals.append(Codex(machine))
    for agent in terminals:
        now, machine.now = machine.now, agent.process.started_at - T0 + start_up_ms
        began(agent)
        machine.now = now + 5000
        server.files.append(agent.process.files.pop())
        agent.prompt()
        agent.answers()
        machine.rows()
    pids = {row["id"]: row["pid"] for row in machine.rows()}
    assert pids == {agent.id: agent.process.pid for agent in terminals}
    terminals[quits].kill()
    assert states(machine, 4000) == {terminals[quits].id: "ended", terminals[1 - quits].id: "user"}


def test_a_costly_search_is_repeated_less_often(monkeypatch):
    seconds, searches = count(0, 0.01), []
    monkeypatch.setattr(time, "process_time", lambda: next(seconds))
    paced = Paced(lambda: searches.append(1) or searches)
    assert [len(paced.get(now, 0.01)) for now in (0, 900, 1100, 1200)] == [1, 1, 2, 2]


def test_a_turn_dies_with_codexs_server(machine, server):
    agent = served(machine, server, "/app")
    assert machine.row(after=5000)["pid"] == agent.process.pid
    server.alive = False
    assert states(machine, after=1000)[agent.id] == "ended"


def test_a_command_of_another_session_in_the_same_server_is_no_sign(machine, server):
    asking, running = served(machine, server, "/a"), served(machine, server, "/b")
    asking.calls("make")
    running.calls("make")
    machine.start("make", parent=server.pid, CODEX_THREAD_ID=running.id)
    assert states(machine, after=5000) == {asking.id: "approval", running.id: "tool"}


def test_a_log_that_grows_without_a_visible_process_is_trusted_for_a_minute(machine):
    agent = Pi(machine)
    agent.kill()
    assert machine.row(after=10_000)["state"] == "ended"
    agent.prompt()
    machine.row()
    assert machine.state(after=30_000) == ("model", 30_000, agent.model)
    assert machine.row(after=60_000)["state"] == "unknown"


def test_an_outside_agent_of_an_eval_shows_although_it_has_a_home_of_its_own(machine, tmp_path):
    runner = machine.start("turnclock", words=["python", "/bin/turnclock", "eval", "suite.yaml"])
    machine.start("pi", parent=runner.pid, HOME=str(tmp_path))
    (folder := tmp_path / ".pi/agent/sessions").mkdir(parents=True)
    records = pi.header(id="own", cwd="/app"), pi.prompt(0)
    (folder / "a.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    assert states(machine, after=9000) == {"own": "model"}


def test_a_real_process_is_dated_well_and_is_dead_before_it_is_reaped():
    began = now_ms()
    SPAWNED.append(shell := subprocess.Popen(["sh", "-c", "sleep 60; :"], start_new_session=True))
    table = Processes()

    def children():
        table.update(now_ms())
        return table.started_by(table.by_pid[shell.pid], T0)

    wait_for(children)
    assert began - 100 <= children()[0].started_at <= now_ms() + 100
    process = table.by_pid[shell.pid]
    assert process.is_alive() and process.cwd() == os.getcwd()
    os.killpg(shell.pid, 9)
    wait_for(lambda: not process.is_alive())
