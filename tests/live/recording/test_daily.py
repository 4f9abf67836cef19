"""`record --history`, and how commands find recordings without being told where."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
import urllib.request
from datetime import date, timedelta
from pathlib import Path

import pytest

from tests.builders import figures, session_of, spawn
from tests.live.helpers import saved
from tests.live.recording.conftest import AGENTS
from turnclock.live.servers.receiver import Receiver

DAILY = ("record", "--history", "--")


def kept():
    return sorted((Path.home() / ".local/share/turnclock").glob("telemetry/*"))


def own_log(program):
    (log,) = (Path.home() / AGENTS[program][1]).rglob("*.jsonl")
    return log


def only_session(cli, *arguments):
    report = cli("report", *arguments, "--format", "json").json
    assert len(report["sessions"]) == 1 and report["skipped"] == []
    return report["sessions"][0]


@pytest.mark.parametrize("program", AGENTS)
def test_it_is_silent_and_every_command_joins_its_telemetry(cli, install, monkeypatch, program):
    expected = figures(session_of(install(program)))
    monkeypatch.setenv("FAKE_EXIT", "7")
    saved("turnclock.toml", "this is not TOML")
    ran = cli(*DAILY, program)
    Path("turnclock.toml").unlink()
    assert (ran.code, ran.out, ran.err) == (7, "the agent's own output\n", "")
    (file,) = kept()
    assert file.stat().st_mode & 0o777 == 0o600 and not Path(".turnclock").exists()
    log = own_log(program)
    for session in (only_session(cli), only_session(cli, "--last"), only_session(cli, log)):
        assert figures(session) == expected and session["session"]["telemetry"]
    assert figures(session_of(log)) == expected
    assert cli("check", log, "--max", "failed-requests=3").code == 0


def test_unclosed_telemetry_is_used_but_lifts_no_blind_spot_and_spoils_no_log(cli, install):
    install("codex")
    cli(*DAILY, "codex")
    (file,) = kept()
    file.write_bytes(b"".join(file.read_bytes().splitlines(True)[:-1]))
    session = only_session(cli)
    assert (session["timing"]["failedRequests"], session["warnings"]) == (3, [])
    assert cli("check", own_log("codex"), "--max", "failed-requests=3").code == 3


@pytest.mark.parametrize(("command", "code"), [("true", 0), ("exit 3", 3), ("kill -9 $$", 137)])
def test_a_command_that_sends_nothing_keeps_its_code_and_leaves_no_file(cli, command, code):
    ran = cli(*DAILY, "sh", "-c", command)
    assert (ran.code, ran.err, kept()) == (code, "", [])
    assert cli(*DAILY, "no-such-program").code == 127


@pytest.mark.parametrize("fault", ["folder", "server", "collector"])
def test_the_agent_starts_whatever_goes_wrong_and_keeps_its_own_collector(cli, monkeypatch, fault):
    if fault == "folder":
        monkeypatch.setenv("TURNCLOCK_DATA_DIR", f"{saved('file', '')}/data")
    elif fault == "server":
        monkeypatch.setattr(Receiver, "app", lambda self: 1 / 0)
    else:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:9")
    script = 'echo "[$OTEL_EXPORTER_OTLP_ENDPOINT]"; exit 5'
    ran = cli("record", "--history", "--agent", "claude", "--", "sh", "-c", script)
    assert (ran.code, ran.err, kept()) == (5, "", [])
    expected = {"folder": "[]", "server": "[http://127", "collector": "[http://127.0.0.1:9]"}
    assert ran.out.startswith(expected[fault])


def test_options_that_it_would_ignore_are_refused(cli):
    assert cli("record", "--history", "--max", "cost=1", "--", "touch", "ran").code == 2
    assert not Path("ran").exists()


def test_the_command_goes_on_after_ctrl_z_and_fg():
    process = spawn(*DAILY, "sh", "-c", "echo up; read line; exit 9", stdin=subprocess.PIPE)
    assert process.stdout.readline() == "up\n"
    for _ in range(6):
        time.sleep(0.15)
        process.send_signal(signal.SIGSTOP)
        time.sleep(0.15)
        process.send_signal(signal.SIGCONT)
    assert (process.communicate("\n")[1], process.returncode) == ("", 9)


@pytest.mark.parametrize("program", AGENTS)
def test_a_bare_report_uses_a_recording_and_counts_its_copy_once(cli, install, program):
    expected = figures(session_of(install(program)))
    cli("record", "--", "true")
    cli("record", "--", program)
    # The copy has its secrets masked, so it need not begin with the same bytes as the log.
    log = own_log(program)
    log.write_bytes(log.read_bytes().replace(b"{", b'{"token":"ghp_%s",' % (b"a1" * 18), 1))
    for arguments in ([], ["--last"]):
        session = only_session(cli, *arguments)
        assert figures(session) == expected and session["session"]["recordWith"] is None


def test_a_listener_restarts_into_its_folder(cli, install):
    logs = install("codex")
    bodies = (logs / "telemetry.jsonl").read_bytes().splitlines()
    shutil.copytree(logs, Path.home() / AGENTS["codex"][1], ignore=lambda *_: ["telemetry.jsonl"])
    for part in (bodies[: len(bodies) // 2], bodies[len(bodies) // 2 :]):
        listener = spawn("record", "--port", "0", "--out", "out")
        url = listener.stderr.readline().split()[2]
        os.utime(own_log("codex"))
        for body in part:
            kind = "traces" if "resourceSpans" in json.loads(body) else "logs"
            headers = {"Content-Type": "application/json"}
            urllib.request.urlopen(urllib.request.Request(f"{url}/v1/{kind}", body, headers))
        listener.terminate()
        listener.communicate()
    assert figures(session_of("out")) == figures(session_of(logs))
    assert cli("record", "--out", "out", "--", "true").code == 2
    saved("mine/telemetry.jsonl", "kept")
    assert cli("record", "--port", "0", "--out", "mine").code == 2


def resumed_a_day_later(logs):
    """The same recording again, as if its session had gone on with the same work."""
    later = Path(shutil.copytree(logs, "later"))
    (log,) = later.rglob("rollout-*.jsonl")
    day = json.loads(log.read_text().splitlines()[0])["timestamp"][:10]
    next_day = str(date.fromisoformat(day) + timedelta(days=1))
    log.write_text(log.read_text() + log.read_text().replace(day, next_day))
    telemetry = (later / "telemetry.jsonl").read_text().replace(day, next_day)
    nanos = re.sub(r'(?<=Nano":")\d{19}', lambda m: str(int(m[0]) + 86_400 * 10**9), telemetry)
    (later / "telemetry.jsonl").write_text(nanos)
    return later.resolve()


@pytest.mark.parametrize("second", [DAILY, ("record", "--")])
def test_a_resumed_session_counts_once_and_its_first_recording_stays_the_same(
    cli, install, monkeypatch, second
):
    logs = install("codex")
    cli("record", "--", "codex")
    (first,) = Path(".turnclock/recordings").iterdir()
    before = figures(session_of(first))
    monkeypatch.setenv("FAKE_LOGS", str(resumed_a_day_later(logs)))
    cli(*second, "codex")
    session = only_session(cli)
    assert session["timing"]["failedRequests"] == 6
    assert session["session"]["path"] == str(own_log("codex"))
    assert figures(session_of(first)) == before


@pytest.mark.parametrize(
    ("variables", "settings"),
    [
        ({"OTEL_METRICS_EXPORTER": "prometheus"}, {}),
        ({"OTEL_LOGS_EXPORTER": "otlp"}, {}),
        ({"CLAUDE_CODE_ENABLE_TELEMETRY": "0"}, {}),
        ({}, {"env": {"CLAUDE_CODE_ENABLE_TELEMETRY": "0"}}),
    ],
)
def test_no_telemetry_setting_of_the_user_is_changed(cli, monkeypatch, variables, settings):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    saved(Path.home() / ".claude/settings.json", settings)
    # It has no #! line, which a shell allows.
    Path(saved("claude", 'echo "[$*$OTEL_EXPORTER_OTLP_ENDPOINT]"')).chmod(0o755)
    assert cli(*DAILY, "./claude").out == "[]\n"
