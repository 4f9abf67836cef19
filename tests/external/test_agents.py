"""Each real agent under `record` against `mock`, with its report held against the script."""

import os
import subprocess
from pathlib import Path

import pytest

import turnclock
from tests.builders import column, session_of, spawn
from tests.external.agents import AGENTS, programs_of
from tests.live.helpers import saved

pytestmark = [pytest.mark.external, pytest.mark.timeout(300)]
HIDE_RETRIES = ("oh-my-pi", "opencode-2", "mini-swe-agent")
"""Neither their logs nor their telemetry show a retried error, so the report has to say that."""
SLOW_MS, REPLY_MS = 1500, 500
# An agent takes time of its own to prepare a request.
SLACK_MS = 1500


def script_for(name):
    agent = AGENTS[name]
    batch = [agent.running(command) for command in ("sleep 1.5", "sleep 0.3", "exit 3")]
    last = {"text": "Done."}
    if name == "mini-swe-agent":
        last = {"toolCalls": [agent.running("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")]}
    usages = {"input": 12_000, "output": 60}, {"input": 50, "output": 3, "cacheRead": 12_000}
    return [
        {"status": 500},
        {"toolCalls": batch, "usage": usages[0], "durationMs": REPLY_MS},
        last | {"usage": usages[1], "durationMs": REPLY_MS},
    ]


def run(name):
    if not programs_of(name).exists():
        pytest.skip("run make test-agents")
    mock = spawn("mock", saved("script.json", {"replies": script_for(name)}), "--log", "mock.jsonl")
    arguments, variables = AGENTS[name].start(mock.stdout.readline().strip())
    variables |= {"PATH": f"{programs_of(name)}:{os.environ['PATH']}", "PWD": os.getcwd()}
    command = ["turnclock", "record", "--out", "out", "--", AGENTS[name].program, *arguments]
    inherited = {key: os.environ[key] for key in ("HOME", "TMPDIR", "ANTHROPIC_API_KEY")}
    ran = subprocess.run(
        command, env=inherited | variables, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    mock.terminate()
    assert (ran.returncode, mock.wait()) == (0, 0), ran.stderr


@pytest.mark.parametrize("name", AGENTS)
def test_the_report_gives_what_the_script_played(name):
    Path(".git").rmdir()
    run(name)
    served, session = session_of("mock.jsonl"), session_of("out")
    assert column(served["requests"], "stopReason")[:2] == ["error", "toolUse"]
    assert (len(served["requests"]), len(served["turns"]), served["subagents"]) == (3, 1, [])

    timing, spots = session["timing"], column(session["blindSpots"], "code")
    failed = 0 if name in HIDE_RETRIES else 1
    assert ("hidden-retries" in spots) == (name in HIDE_RETRIES)
    assert column(session["requests"], "stopReason")[:-1] == ["error"] * failed + ["toolUse"]
    assert (timing["retriedRequests"], timing["emptyStops"]) == (failed, 0)
    assert (session["usage"]["totalTokens"], timing["peakContextTokens"]) == (24_113, 12_050)
    assert column(session["toolEvents"], "isError")[:3] == [False, False, True]
    # The server saw how long the batch took. A call may start while its reply is still streaming.
    assert SLOW_MS - 50 <= timing["toolWallMs"] <= served["timing"]["toolWallMs"] + REPLY_MS
    timed = 1 if name == "mini-swe-agent" else 2  # It does not log when its first request began.
    assert timed * REPLY_MS - 200 <= timing["modelMs"] <= timed * REPLY_MS + SLACK_MS
    assert "Plan my trip" in session["turns"][0]["prompt"] and len(session["turns"]) == 1
    assert (session["session"]["ending"], session["warnings"]) == ("completed", [])
    assert turnclock.analyze("out")["skipped"] == []
    print(f"{name}: {timing['toolWallMs']} ms of tools, {timing['modelMs']} ms of model, {spots}")
