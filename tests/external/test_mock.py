"""Real agents finish a turn against `turnclock mock`."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.builders import session_of, spawn
from tests.external.helpers import program

pytestmark = [pytest.mark.external, pytest.mark.timeout(900)]


def pi(url):
    provider = {
        "baseUrl": f"{url}/v1",
        "api": "openai-completions",
        "apiKey": "placeholder",
        "models": [{"id": "m"}],
    }
    folder = Path.home() / ".pi/agent"
    folder.mkdir(parents=True)
    (folder / "models.json").write_text(json.dumps({"providers": {"mock": provider}}))
    return [program("PI"), "--provider", "mock", "--model", "m", "-p", "Go"]


def codex(url):
    provider = f'model_providers.mock={{name="mock", base_url="{url}/v1", wire_api="responses"}}'
    options = [
        "--skip-git-repo-check",
        "--dangerously-bypass-approvals-and-sandbox",
        "-m",
        "gpt-5.5",
    ]
    return [program("CODEX"), "exec", "-c", provider, "-c", "model_provider=mock", *options, "Go"]


@pytest.mark.parametrize(
    ("agent", "call"),
    [
        (pi, {"name": "bash", "input": {"command": "touch made"}}),
        (codex, {"name": "exec_command", "input": {"cmd": "touch made"}}),
    ],
)
def test_a_real_agent_finishes_a_turn(agent, call):
    Path("s.json").write_text(
        json.dumps({"replies": [{"thinking": "Hm", "toolCalls": [call]}, {"text": "All done"}]})
    )
    mock = spawn("mock", "s.json", "--log", "log.jsonl")
    try:
        command = agent(mock.stdout.readline().strip())
        ran = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=90
        )
    finally:
        mock.terminate()
        mock.wait()
    assert "All done" in ran.stdout, ran.stderr
    session = session_of("log.jsonl")
    assert Path("made").exists() and (
        session["timing"]["requests"],
        session["session"]["answered"],
    ) == (2, True)
