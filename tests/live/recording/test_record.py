import json
import shutil
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest

import turnclock
from tests.builders import BAKERY, ROOT, figures, session_of, spawn
from tests.live.helpers import saved
from tests.live.recording.conftest import AGENTS
from turnclock.analyzer.readers.agent import Launch
from turnclock.live.recording.launch import agent_started_by, switch_on
from turnclock.live.recording.own_logs import copy_own_logs

TRACING = """
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
said = '[{"parts": [{"type": "text", "content": "s3cret"}]}]'
facts = {"gen_ai.operation.name": "chat", "gen_ai.output.messages": said, "user.id": "someone"}
provider.get_tracer("t").start_span("s3cret", attributes=facts).end()
"""


def started():
    return json.loads(Path("started.json").read_text())


@pytest.mark.parametrize("program", AGENTS)
def test_a_recording_holds_the_telemetry_and_the_sessions_own_log(cli, install, program):
    logs = install(program)
    shutil.copy(BAKERY, saved(Path.home() / AGENTS[program][1] / "another.jsonl", ""))
    ran = cli("record", "--out", "run1", "--", program, "--help")
    assert (ran.code, ran.out) == (0, "the agent's own output\n")
    assert "with telemetry" in ran.err
    assert len(list(Path("run1").glob("[!.]*"))) == 2 and started()["argv"][-1] == "--help"
    assert figures(session_of("run1")) == figures(session_of(logs))


@pytest.mark.parametrize(
    "wrapper",
    [
        ["env", "codex", "exec"],
        ["npx", "-p", "@openai/codex", "codex", "exec"],
        ["sh", "-c", "codex exec"],
    ],
)
def test_the_switches_reach_an_agent_behind_a_wrapper(cli, install, wrapper):
    install("codex")
    Path(saved("bin/npx", '#!/bin/sh\nshift 2; exec "$@"')).chmod(0o755)
    assert cli("record", "--agent", "codex", "--max", "failed-requests=2", "--", *wrapper).code == 1
    assert [word[:13] for word in started()["argv"]] == ["-c", "otel.exporter", "exec"]


def test_the_commands_failure_outranks_the_budgets(cli, install, monkeypatch):
    install("gemini")
    monkeypatch.setenv("FAKE_EXIT", "7")
    ran = cli("record", "--max", "failed-requests=0", "-o", "a.json", "-o", "a.xml", "gemini")
    assert ran.code == 7 and "wall time" not in ran.err and "<failure" in Path("a.xml").read_text()
    assert json.loads(Path("a.json").read_text())["totals"]["failedRequests"] == 2


@pytest.mark.parametrize(("command", "code"), [("true", 3), ("false", 1), ("kill -9 $$", 137)])
def test_recording_nothing_is_never_a_pass(cli, command, code):
    ran = cli("record", "--", "sh", "-c", command)
    assert ran.code == code and "nothing was recorded: the command sent no telemetry" in ran.err


def test_a_recording_is_never_overwritten_and_bad_usage_starts_nothing(cli):
    saved("used/telemetry.jsonl", "kept")
    for options in (["--out", "used"], ["--max", "nonsense=1"], ["--agent", "nobody"]):
        assert cli("record", *options, "--", "touch", "ran").code == 2
    assert not Path("ran").exists() and Path("used/telemetry.jsonl").read_text() == "kept"
    assert "cannot run no-such-program" in cli("record", "no-such-program").err


def test_the_users_own_settings_are_overruled_named_and_left_alone(cli, install, monkeypatch):
    install("claude")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "authorization=theirs")
    own = {"env": {"OTEL_EXPORTER_OTLP_LOGS_ENDPOINT": "http://127.0.0.1:9"}}
    path = saved(Path.home() / ".claude/settings.json", own)
    assert "settings.json sends telemetry elsewhere" in cli("record", "claude").err
    option, settings = started()["argv"]
    assert (
        option == "--settings" and json.loads(settings)["env"].items() <= started()["env"].items()
    )
    assert (
        "OTEL_EXPORTER_OTLP_HEADERS" not in started()["env"] and json.loads(path.read_text()) == own
    )


def test_codex_is_not_given_a_switch_that_would_keep_it_from_starting(cli, install):
    install("codex")
    saved(Path.home() / ".codex/config.toml", '[otel.exporter.otlp-grpc]\nendpoint = "x"')
    assert "otlp-grpc" in cli("record", "codex").err and started()["argv"] == []


def test_pi_needs_only_its_log(cli):
    saved("reply.json", {"replies": [{"text": "Hi"}]})
    shutil.copy(BAKERY, saved(Path.home() / ".pi/agent/sessions/other.jsonl", ""))
    write_log = (
        "turnclock run Go --script reply.json --workspace . --log ~/.pi/agent/sessions/a.jsonl"
    )
    assert cli("record", "--agent", "pi", "--out", "out", "--", "sh", "-c", write_log).code == 0
    assert sorted(path.name for path in Path("out").iterdir()) == [".gitignore", "a.jsonl"]


@pytest.mark.parametrize("options", [[], ["--keep-text"]])
def test_any_program_that_uses_opentelemetry_is_recorded(cli, options):
    assert cli("record", "--out", "out", *options, "--", sys.executable, "-c", TRACING).code == 0
    stored = Path("out/telemetry.jsonl").read_text()
    assert ("s3cret" in stored) == bool(options) and "someone" not in stored
    assert session_of("out")["requests"][0]["hasText"] is True


def test_the_command_keeps_its_input_and_gets_our_signals():
    script = "trap 'exit 42' TERM; read line; echo $line; while :; do sleep 0.05; done"
    process = spawn("record", "--", "sh", "-c", script, stdin=subprocess.PIPE)
    process.stdin.write("typed\n")
    process.stdin.flush()
    assert process.stdout.readline() == "typed\n"
    process.terminate()
    process.communicate()
    assert process.returncode == 42


def test_an_eval_records_its_outside_agent(cli, install, tmp_path):
    install("codex")
    case = {"name": "c", "prompt": "Go", "checks": [{"budget": {"failed-requests": 3}}]}
    suite = saved("suite.json", {"arms": {"a": {"command": "codex exec"}}, "cases": [case]})
    ran = cli("eval", suite, "--out", "out", "--format", "json")
    assert (ran.code, ran.json["results"][0]["timing"]["failedRequests"]) == (0, 3)
    assert session_of("out")["timing"]["failedRequests"] == 3


@pytest.mark.parametrize(
    ("command", "agent"),
    [
        (["python", "agent.py", "--provider", "gemini"], None),
        (["npx", "-y", "@google/gemini-cli@latest"], "gemini"),
        ("mkdir -p x && KEY=1 /opt/bin/codex exec 'use claude'", "codex"),
    ],
)
def test_only_a_word_in_command_position_names_the_agent(command, agent):
    assert getattr(agent_started_by(command), "name", None) == agent


@pytest.mark.parametrize(
    ("program", "case", "place"),
    [
        ("opencode", "opencode-v2-database/opencode.db", ".local/share/opencode"),
        ("openclaw", "openclaw-scripted/openclaw-agent.sqlite", ".openclaw/agents/main/agent"),
        ("mini", "mini-2/last_mini_run.traj.json", ".config/mini-swe-agent"),
        ("studio", "studio-scripted/session.jsonl", ".studio/sessions"),
    ],
)
@pytest.mark.parametrize("is_meant", [True, False])
def test_a_session_from_another_folder_is_kept_if_the_command_holds_its_prompt(
    program, case, place, is_meant
):
    source = ROOT / "tests/cases/agents" / case
    (Path.home() / place).mkdir(parents=True)
    data = source.read_bytes().replace(b'"cwd":""', b'"cwd":"/testbed"')
    (Path.home() / place / source.name).write_bytes(data)
    latest = max(turnclock.analyze(source)["sessions"], key=lambda s: s["session"]["startedAt"])
    words = [program, latest["turns"][0]["prompt"] if is_meant else "Another prompt"]
    began = datetime.fromisoformat(latest["session"]["startedAt"]).timestamp() - 60
    Path("out").mkdir()
    copy_own_logs(
        agent_started_by(words), Launch(words, {}, Path.home(), Path.cwd()), began, Path("out")
    )
    assert [path.suffix[:5] for path in Path("out").iterdir()] == [".json"] * is_meant
    assert not is_meant or figures(session_of("out")) == figures(latest)


def test_opencodes_telemetry_is_switched_on_beside_the_users_own_settings():
    own = {"OPENCODE_CONFIG_CONTENT": '{"model": "m", "experimental": {"a": 1}}'}
    launch = Launch(["opencode"], own, Path.home(), Path.cwd())
    switched = switch_on(agent_started_by("opencode"), "http://127.0.0.1:9", launch, Path.cwd())
    settings = json.loads(switched.environment["OPENCODE_CONFIG_CONTENT"])
    assert settings == {"model": "m", "experimental": {"a": 1, "openTelemetry": True}}
