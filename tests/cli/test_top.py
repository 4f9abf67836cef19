"""The live views as commands, with real processes that stand in for agents."""

import json
import os
import pty
import select
import shutil
import signal
import subprocess
import termios
import time
from pathlib import Path

import pytest
from jsonschema import validate
from rich.cells import cell_len

from tests.builders import SPAWNED, T0, pi, read, session_of, spawn, wait_for, write
from tests.live.helpers import saved, script
from tests.live.servers.test_viewer import viewing
from turnclock.analyzer.metrics.alerts import Alerts
from turnclock.analyzer.model.clock import now_ms
from turnclock.analyzer.model.links import key_of

SESSIONS = ".pi/agent/sessions"
HOSTILE = "\x1b]0;owned\x07\x1b[2J[bold]\u202e ##[error] ghp_" + "a1" * 18


def now():
    return now_ms() - T0


def add(log, *records):
    with log.open("a") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)


@pytest.fixture
def later(monkeypatch):
    """Moves the clock of this process on."""

    def move(ms):
        earlier = time.time_ns
        monkeypatch.setattr(time, "time_ns", lambda: earlier() + ms * 10**6)

    return move


def running(title="Fix it", name="live", model="m"):
    """A pi that has just been prompted."""
    if not Path("pi").exists():
        Path("pi").symlink_to(shutil.which("sleep"))
    SPAWNED.append(subprocess.Popen(["./pi", "100"]))
    header = pi.header(now(), id=name, cwd=os.getcwd())
    change = {"type": "model_change", "modelId": model}
    log = Path.home() / SESSIONS / f"{name}.jsonl"
    return write(header, change, pi.prompt(now(), title), name=log), SPAWNED[-1]


def history(requests, cwd="/elsewhere", command_ms=100, name="old"):
    """Requests that took 1 s, 2 s and so on, each with a run of `make`."""
    records, at = [pi.header(cwd=cwd), pi.prompt(0)], 0
    for number in range(1, requests + 1):
        records.append(
            pi.reply(at, at := at + number * 1000, pi.call(f"c{number}", command="make"))
        )
        records.append(pi.result(at := at + command_ms, f"c{number}", command_ms))
    os.utime(write(*records, name=Path.home() / SESSIONS / f"{name}.jsonl"), (0, 0))


def only_row(cli, *options):
    (row,) = cli("top", "--once", "--format", "json", *options).json["agents"]
    return row


def test_without_any_agent_or_folder(cli):
    assert (cli("top").code, cli("top").out) == (0, "No agent is running.\n")
    assert cli("top", "--format", "json").json == {"schemaVersion": 1, "agents": []}
    assert "no such file or folder" in cli("top", "missing/logs").err


@pytest.mark.parametrize(
    ("samples", "ago", "expected"),
    [(19, 30_000, (None, None)), (21, 30_000, (11_000, True)), (21, 12_000, (11_000, False))],
)
def test_a_request_is_held_against_the_history(cli, later, samples, ago, expected):
    history(samples)
    log, process = running()
    later(ago)
    row = only_row(cli)
    assert (row["usualMs"], row["slow"]) == expected and row["stateForMs"] >= ago
    assert (row["state"], row["doing"], row["pid"], row["path"]) == (
        "model",
        "m",
        process.pid,
        str(log),
    )
    validate(cli("top", "--format", "json").json, cli("schema", "top").json)


def test_a_command_is_held_against_its_own_project_once_that_has_enough_runs(cli):
    history(60, command_ms=100)
    log, _ = running()
    add(log, pi.reply(now(), now() + 60_000, pi.call("open", command="make")))
    assert only_row(cli)["usualMs"] == 100
    history(20, os.getcwd(), 9000, "own")
    assert only_row(cli)["usualMs"] == 9000


@pytest.mark.parametrize("width", [80, 200])
def test_text_from_a_log_stays_text_and_a_row_stays_one_line(cli, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    running("項目\n" + HOSTILE + " and more" * 30, model=HOSTILE)
    lines = cli("top", "--once").out.splitlines()
    assert len(lines) == 3 and max(map(cell_len, lines)) <= width and "項目" in lines[2]
    assert lines[2].isprintable() and "##[" not in lines[2] and "ghp_" not in lines[2]
    assert "ghp_" not in cli("top", "--format", "json").out


def test_redact_leaves_only_well_known_names(cli):
    log, _ = running("Our secret plan")
    add(log, pi.reply(now(), now(), pi.call("a", command="./secret-tool")))
    for output in ("text", "json"):
        out = cli("top", "--redact", "--format", output).out
        assert "secret" not in out and os.getcwd() not in out and "project-1" in out
    assert "secret" not in cli("report", log, "--redact", "--format", "json").out


def test_a_path_or_an_id_narrows_the_rows(cli):
    log, _ = running(name="first-1234")
    running(name="second-5678")
    assert only_row(cli, log)["id"] == only_row(cli, "first-1234")["id"] == "first-1234"


def test_a_report_says_what_is_running_until_the_process_is_gone(cli, later):
    log, process = running()
    later(50_000)
    assert "Now: waiting for m for 5" in cli("report", "--last").words
    add(log, pi.reply(now() - 9000, now() - 8000, pi.call("a", command="make")))
    ran = cli("report", log)
    assert "Now: waiting for your approval of make for " in ran.words
    assert "no result" not in ran.words and "unfinished" not in ran.words
    assert cli("report", log, "--format", "json").json["sessions"][0]["running"]["doing"] == "make"
    process.kill()
    process.wait()
    assert "running" not in cli("report", log).words and "no result" in cli("report", log).words


@pytest.mark.parametrize("is_named", [True, False])
def test_current_is_the_asking_session_without_the_asking_call(cli, monkeypatch, is_named):
    asking = pi.call("b", command="'/my tools/turnclock' report --current")
    work = (
        pi.reply(0, 10, pi.call("a", command="make")),
        pi.result(20, "a"),
        pi.reply(20, 30, asking),
    )
    own = "/unrelated" if is_named else os.getcwd()
    write(
        pi.header(id="own", cwd=own), pi.prompt(0), *work, name=Path.home() / SESSIONS / "a.jsonl"
    )
    other = pi.header(cwd=os.getcwd() if is_named else "/unrelated"), pi.prompt(99_000)
    write(*other, name=Path.home() / SESSIONS / "b.jsonl")
    monkeypatch.setenv("PI_SESSION_ID", "own" if is_named else "")
    (session,) = cli("report", "--current", "--format", "json").json["sessions"]
    assert [call["command"] for call in session["toolEvents"]] == ["make"]
    assert session["findings"] == []
    monkeypatch.setenv("PI_SESSION_ID", "unsaved")
    assert "found no log of session unsaved" in cli("report", "--current").err


def test_view_says_what_is_running_until_the_process_is_gone():
    log, agent = running()
    get = viewing(log)
    session = f"session/{key_of(session_of(log))}"
    assert "Now: waiting for m for" in get(session) and "data-running" in get(session)
    agent.kill()
    agent.wait()
    assert "Now: " not in get(session)


def test_follow_takes_the_last_session_and_ends_with_its_state():
    history(1)
    log, agent = running()
    add(log, pi.reply(now() - 9000, now(), pi.call("a", "read")), pi.result(now(), "a"))
    follow = spawn("replay", "--follow", "--last")
    assert any(line.startswith("Now: waiting for m for ") for line in follow.stdout)
    agent.kill()
    assert any(line.startswith("Now: ended") for line in follow.stdout)


def test_a_live_run_shows_with_its_log_anywhere(cli):
    run = spawn("run", "Go", "--script", script({"firstTokenMs": 60_000}), "--log", "own/a.jsonl")
    wait_for(
        lambda: Path("own/a.jsonl").exists() and "request_start" in Path("own/a.jsonl").read_text()
    )
    row = only_row(cli)
    assert (row["state"], row["doing"], row["pid"]) == ("model", "scripted", run.pid)
    run.kill()
    run.wait()
    assert only_row(cli)["state"] == "ended"


def test_an_eval_of_the_built_in_agent_shows_its_run(cli, scratch):
    arms = {"slow": {"script": script({"firstTokenMs": 60_000})}}
    case = {"name": "a", "prompt": "Go", "checks": [{"reply": "Done"}]}
    suite = saved("suite.json", {"arms": arms, "cases": [case]})
    run = spawn("eval", suite, "--out", "out", "--repeat", "1")
    wait_for(lambda: any("request_start" in own.read_text() for own in scratch.rglob("*.jsonl")))
    row = only_row(cli)
    assert (row["state"], row["title"], row["pid"]) == ("model", "Go", run.pid)


def test_the_full_screen_follows_keys_and_logs_and_restores_the_terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm-256color")
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 120))
    modes, seen = termios.tcgetattr(theirs), []
    top = spawn("top", "--bell", stdin=theirs, stdout=theirs)

    def until(text):
        shown, deadline = b"", time.monotonic() + 30
        while text.encode() not in shown:
            assert select.select([ours], [], [], 30)[0] and time.monotonic() < deadline, shown
            shown += os.read(ours, 2**16)
        seen.append(shown)

    until("No agent is running")
    log, _ = running(HOSTILE)
    until("model")
    assert b"\a" not in b"".join(seen)
    add(log, pi.reply(now(), now(), pi.call("a", command="make dist # \x1b]0;owned")))
    until("\a")
    os.write(ours, b"\r")
    until("make dist # \\x1b")
    os.write(ours, b"\x1b")
    until("> ")
    top.send_signal(signal.SIGTERM)
    until("\x1b[?1049l")
    assert (top.wait(), termios.tcgetattr(theirs)) == (0, modes)
    assert b"\x1b]0" not in b"".join(seen)


def test_the_bell_rings_once_for_each_new_wait_or_slow_step():
    alerts = Alerts()
    looks = [
        ("user", 0, None, False),  # It was waiting before we looked.
        ("tool", 300, True, False),
        ("tool", 6000, True, True),
        ("tool", 7000, True, False),
        ("approval", 0, None, True),
        ("approval", 9000, None, False),
        ("model", 9000, False, False),
        ("user", 0, None, True),
    ]
    for state, ms, slow, rings in looks:
        row = {"path": "a", "id": "a", "state": state, "stateForMs": ms, "slow": slow}
        assert alerts.has_news([row]) == rings, (state, ms)


def test_an_open_call_that_also_does_other_work_stays_in_the_report():
    call = pi.call("a", command="pytest && turnclock report --last")
    assert len(read(pi.header(), pi.prompt(0), pi.reply(0, 10, call))["toolEvents"]) == 1
