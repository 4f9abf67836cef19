"""Checks against other programs. See docs/contributing.md."""

import json
import shutil
import socket
import subprocess
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from tests.builders import ROOT, session_of, wait_for
from tests.external.helpers import call, program
from tests.live.helpers import DONE, bash, saved, script
from turnclock.live.servers.scripted.script import Script
from turnclock.live.servers.scripted.server import serving

pytestmark = [pytest.mark.external, pytest.mark.timeout(900)]


def test_pi_exports_and_resumes_a_live_log(cli):
    pi, first = program("PI"), bash("echo marker-one", "true") | {"thinking": "Hm."}
    cli(
        "run",
        "Go",
        "--script",
        script({"status": 529}, first, DONE),
        "--workspace",
        ".",
        "--log",
        "run.jsonl",
    )
    call(pi, "--export", "run.jsonl", "run.html", PI_OFFLINE="1")
    with serving(Script.model_validate({"replies": [{"text": "Resumed."}]})) as server:
        saved(
            Path.home() / ".pi/agent/models.json",
            {"providers": {"anthropic": {"baseUrl": server.url}}},
        )
        out = call(
            pi,
            "--session",
            "./run.jsonl",
            "--model",
            "anthropic/claude-opus-4-5",
            "-p",
            "More",
            PI_OFFLINE="1",
        )
    assert "Resumed." in out and Path("run.html").exists()
    assert "marker-one" in json.dumps(server.requests[0]["messages"][2])
    assert [turn["requests"] for turn in session_of("run.jsonl")["turns"]] == [3, 1]


def test_pi_works_as_an_outside_arm(cli):
    settings = '{"providers": {"anthropic": {"baseUrl": "%s"}}}'
    start = (
        f"mkdir -p ~/.pi/agent; printf '{settings}' $TURNCLOCK_BASE_URL > ~/.pi/agent/models.json; "
    )
    arm = {
        "command": start + '"$PI" --model anthropic/claude-opus-4-5 -p "$TURNCLOCK_PROMPT"',
        "env": {"PI": program("PI"), "PI_OFFLINE": "1", "ANTHROPIC_API_KEY": "dummy"},
        "script": script(bash("echo hi > made"), DONE),
    }
    case = {"name": "c", "prompt": "Go", "checks": [{"file": "made"}, {"reply": "Done"}]}
    ran = cli(
        "eval", saved("suite.json", {"arms": {"pi": arm}, "cases": [case]}), "--format", "json"
    )
    (result,) = ran.json["results"]
    assert (ran.code, result["timing"]["requests"], result["session"]["origin"]) == (
        0,
        2,
        "scripted",
    )


@pytest.fixture
def llama():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = [
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "-t",
        "2",
        "-c",
        "4096",
        "-np",
        "1",
        "--offline",
    ]
    with subprocess.Popen(
        [program("LLAMA"), "-m", program("GGUF"), *options], stderr=subprocess.DEVNULL
    ) as server:

        def is_up():
            with suppress(OSError):
                return urllib.request.urlopen(f"http://127.0.0.1:{port}/health").status == 200

        try:
            wait_for(is_up)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def test_a_turn_runs_on_a_real_model(cli, llama):
    options = [
        "--param",
        "temperature=0",
        "--param",
        "max_tokens=30",
        "--follow-up",
        "And of Italy?",
        "--format",
        "json",
    ]
    result = cli("run", "What is the capital of France?", "--base-url", llama, *options).json
    assert result["success"] and "Paris" in result["textSegments"][0]
    assert result["usage"]["cacheReadTokens"] > 0 and result["speed"]["outputTokensPerSecond"] > 0


def test_the_example_suite_runs_on_a_real_model_with_other_arms(cli, llama):
    shutil.copytree(ROOT / "examples" / "blog", "blog")
    suite = yaml.safe_load(Path("blog/suite.yaml").read_text())
    for arm in suite["arms"].values():
        del arm["script"]
        arm |= {"baseUrl": llama, "params": {"max_tokens": 20}}
    results = cli("eval", saved("blog/real.json", suite), "--repeat", 1, "--format", "json").json[
        "results"
    ]
    assert [(run["lost"], run["usage"]["outputTokens"] > 0) for run in results] == [
        (False, True)
    ] * 6


def test_both_providers_run_under_promptfoo():
    shutil.copytree(ROOT / "examples", "examples")
    quiet = {"PROMPTFOO_DISABLE_TELEMETRY": "1", "PROMPTFOO_DISABLE_UPDATE": "1"}
    config = "examples/promptfoo/promptfooconfig.yaml"
    call(program("PROMPTFOO"), "eval", "--no-cache", "-c", config, "-o", "out.json", **quiet)
    results = json.loads(Path("out.json").read_text())["results"]["results"]
    assert [result["success"] for result in results] == [True, True]
    assert any(
        result["response"].get("tokenUsage", {}).get("numRequests") == 3 for result in results
    )


def test_actionlint_accepts_the_example_workflow():
    assert call(program("ACTIONLINT"), ROOT / ".github" / "workflows" / "example.yml") == ""
