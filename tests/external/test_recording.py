"""Real agents and frameworks under `turnclock record`. See docs/contributing.md."""

import shlex
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.builders import ROOT, column, session_of, wait_for
from tests.external.helpers import call, program
from tests.live.helpers import DONE, saved
from turnclock.live.servers.scripted.script import Script
from turnclock.live.servers.scripted.server import serving

pytestmark = [pytest.mark.external, pytest.mark.timeout(900)]
RECORD = ("turnclock", "record", "--out", "out", "--")
CODEX_SETTINGS = """
model = "gpt-5.5"
model_provider = "local"
approval_policy = "never"
sandbox_mode = "danger-full-access"
[model_providers.local]
name = "local"
base_url = "{url}/v1"
env_key = "LOCAL_KEY"
[projects."{folder}"]
trust_level = "trusted"
"""


@contextmanager
def failing_once(tool, arguments):
    replies = [{"status": 503}, {"toolCalls": [{"name": tool, "input": arguments}]}, DONE]
    with serving(Script.model_validate({"replies": replies})) as server:
        yield server.url


def assert_shows_the_retry(status):
    session = session_of("out")
    failed = session["requests"][0]
    assert (failed["stopReason"], failed["status"], failed["retried"]) == ("error", status, True)
    assert (session["timing"]["requests"], session["timing"]["emptyStops"]) == (3, 0)
    assert session["blindSpots"] == [] and session["session"]["answered"]
    assert column(session["toolEvents"], "precision") == ["measured"]
    assert "trip" not in Path("out/telemetry.jsonl").read_text().replace('"trip"', "")


def test_claude_code_even_if_its_settings_name_another_collector():
    shell = {"toolCalls": [{"name": "Bash", "input": {"command": "echo hi"}}]}
    saved(
        Path.home() / ".claude/settings.json",
        {
            "env": {
                "OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:9",
                "OTEL_LOGS_EXPORTER": "none",
            }
        },
    )
    with serving(Script.model_validate({"replies": [{"status": 529}, shell, DONE]})) as server:
        call(*RECORD, program("CLAUDE"), "-p", "Plan my trip", ANTHROPIC_BASE_URL=server.url)
    assert_shows_the_retry(529)
    assert session_of("out")["requests"][1]["firstTokenMs"] is not None


def test_codex_even_if_the_user_compresses_exports():
    with failing_once("exec_command", {"cmd": "sleep 0.3"}) as url:
        saved(Path.home() / ".codex/config.toml", CODEX_SETTINGS.format(url=url, folder=Path.cwd()))
        command = program("CODEX"), "exec", "--skip-git-repo-check", "Plan my trip"
        call(*RECORD, *command, LOCAL_KEY="dummy", OTEL_EXPORTER_OTLP_COMPRESSION="gzip")
    assert_shows_the_retry(503)


def gemini_variables(url):
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}}
    }
    saved(Path.home() / ".gemini/settings.json", settings)
    return {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": url}


def test_gemini():
    with failing_once("run_shell_command", {"command": "sleep 0.3"}) as url:
        command = program("GEMINI"), "-m", "gemini-2.5-pro", "--yolo", "-p", "Plan my trip"
        call(*RECORD, *command, **gemini_variables(url))
    assert_shows_the_retry(503)


def test_gemini_in_a_terminal_with_a_wait_for_permission():
    def tmux(*words):
        return call("tmux", "-S", "tmux.socket", *words, **variables)

    def until(text):
        wait_for(lambda: text in tmux("capture-pane", "-p", "-S", "-200"))

    with failing_once("run_shell_command", {"command": "touch made"}) as url:
        variables = gemini_variables(url) | {"LANG": "C.UTF-8"}
        command = shlex.join(
            [*RECORD, program("GEMINI"), "-m", "gemini-2.5-pro", "-i", "Plan my trip"]
        )
        tmux("new-session", "-d", "-x", "120", "-y", "60", f"{command}; echo exit $?; sleep 60")
        try:
            until("Allow once")
            time.sleep(2)
            tmux("send-keys", "Enter")
            until("Done.")
            for keys in ("/quit", "Enter"):
                time.sleep(1)
                tmux("send-keys", keys)
            until("exit 0")
            until("hit an overloaded provider (HTTP 503)")
        finally:
            tmux("kill-server")
    assert_shows_the_retry(503)
    assert session_of("out")["breakdown"]["userMs"] >= 2000


@pytest.mark.parametrize("name", ["pydantic_ai", "openai_agents", "langgraph"])
def test_the_recipe_for_a_framework(name):
    with failing_once("weather", {"city": "Lyon"}) as url:
        example = ROOT / "examples" / "frameworks" / f"with_{name}.py"
        call(
            *RECORD,
            program("FRAMEWORKS"),
            example,
            OPENAI_API_KEY="dummy",
            OPENAI_BASE_URL=f"{url}/v1",
        )
    assert_shows_the_retry(503)
    assert session_of("out")["timing"]["tools"]["weather"]["outputChars"] == len(
        "It is sunny in Lyon."
    )
