"""The real Claude Code, before and after a finding's remedy, saves what the finding promised."""

import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from tests.builders import session_of
from tests.external.helpers import program
from turnclock.live.servers.scripted.script import Script
from turnclock.live.servers.scripted.server import serving

pytestmark = [
    pytest.mark.external,
    pytest.mark.timeout(900),
    pytest.mark.usefixtures("any_saving_counts"),
]
DONE = {"text": "Done"}
ANSWER_SECONDS = 4
OPTIONS = """-p --verbose --input-format stream-json --output-format stream-json
    --permission-prompt-tool stdio --permission-mode default --model claude-sonnet-4-6"""


def played(replies, settings=None):
    """Runs one turn, approving calls after a pause. Gives its report and its requests."""
    shutil.rmtree(Path.home() / ".claude", ignore_errors=True)
    Path(".claude").mkdir(exist_ok=True)
    Path(".claude/settings.json").write_text(json.dumps(settings or {}))
    trusted = {"projects": {str(Path.cwd()): {"hasTrustDialogAccepted": True}}}
    (Path.home() / ".claude.json").write_text(json.dumps(trusted))
    with serving(Script.model_validate({"replies": replies})) as server:
        names = ("PATH", "HOME", "ANTHROPIC_API_KEY")
        environment = {name: os.environ[name] for name in names} | {
            "ANTHROPIC_BASE_URL": server.url
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(
            [program("CLAUDE"), *OPTIONS.split()], env=environment, **pipes
        ) as agent:
            converse(agent)
    return session_of(Path.home() / ".claude/projects"), server.requests


def converse(agent):
    def send(**message):
        print(json.dumps(message), file=agent.stdin, flush=True)

    send(type="user", message={"role": "user", "content": "Go"})
    for event in map(json.loads, agent.stdout):
        if event["type"] == "control_request":
            time.sleep(ANSWER_SECONDS)
            allowed = {"behavior": "allow", "updatedInput": event["request"]["input"]}
            answer = {"subtype": "success", "request_id": event["request_id"], "response": allowed}
            send(type="control_response", response=answer)
        elif event["type"] == "result":
            agent.stdin.close()


def step(tool, **arguments):
    return {"toolCalls": [{"name": tool, "input": arguments}]}


def finding_in(session, code):
    (finding,) = (found for found in session["findings"] if found["code"] == code)
    return finding


def quoted(finding):
    return re.findall("`([^`]+)`", finding["remedy"])


def assert_saved(finding, before, after):
    key = "savesUsd" if finding["savesUsd"] else "savesMs"
    section, figure = ("timing", "wallMs") if key == "savesMs" else ("usage", "costUsd")
    saved = before[section][figure] - after[section][figure]
    print(f"{finding['code']}: promised {finding[key]}, saved {saved}")
    assert finding[key] == pytest.approx(saved, rel=0.2)


@pytest.mark.parametrize("kind", ["command", "exact command", "edit"])
def test_the_rule_ends_the_waits(kind):
    Path("Makefile").write_text("test:\n\ttrue\n")
    lines = ("make test", "make test 2>&1 | tail -5", "make test")
    steps = {
        "command": lambda _: [step("Bash", command=f"npm test{more}") for more in ("", " a", " b")],
        "exact command": lambda _: [step("Bash", command=line) for line in lines],
        "edit": lambda run: [
            step("Write", file_path=f"{Path.cwd()}/{run}/{n}.py", content="") for n in "abc"
        ],
    }[kind]
    before, _ = played([*steps("before"), DONE])
    finding = finding_in(before, "permission-wait")
    after, _ = played([*steps("after"), DONE], {"permissions": {"allow": quoted(finding)}})
    assert_saved(finding, before, after)


def test_an_async_hook_is_not_waited_for():
    def with_hook(**more):
        hook = {"type": "command", "command": "sleep 4; echo checked", **more}
        steps = [step("Bash", command=f"echo {n}") for n in range(3)]
        return played([*steps, DONE], {"hooks": {"PostToolUse": [{"hooks": [hook]}]}})[0]

    before = with_hook()
    finding = finding_in(before, "slow-hook")
    assert_saved(finding, before, with_hook(**json.loads(f"{{{quoted(finding)[0]}}}")))


def test_shorter_instructions_save_their_tokens():
    def with_instructions(tokens):
        Path("CLAUDE.md").write_text("Do. " * tokens)
        return played([*(step("Bash", command=f"echo {n}") for n in range(9)), DONE])[0]

    before = with_instructions(9000)
    finding = finding_in(before, "starting-prompt")
    cut = float(re.match(r"Cut ([\d.]+)k tokens", finding["remedy"])[1])
    assert "instructions ≈9" in finding["message"]
    assert_saved(finding, before, with_instructions(9000 - round(1000 * cut)))


def test_the_cache_lifetime_setting_asks_for_an_hour():
    _, requests = played([DONE], {"promptCacheTtl": "1h"})
    assert '"ttl": "1h"' in json.dumps(requests)


def test_the_smaller_window_compacts_where_the_saving_assumes():
    for number in range(24):
        Path(f"{number}.txt").write_text(f"{number:02} {'word ' * 15}\n" * 250)
    steps = [step("Bash", command=f"cat {number}.txt") for number in range(24)]
    steps += [step("Bash", command=f"echo {number}") for number in range(80)]
    before, _ = played([*steps, DONE])
    finding = finding_in(before, "long-context")
    at = next(n for n, row in enumerate(before["requests"]) if row["contextTokens"] > 117_000)
    summary = {"text": f"<summary>{'word' * 4000}</summary>"}
    setting = json.loads(f"{{{quoted(finding)[0]}}}")
    after, _ = played([*steps[:at], summary, *steps[at:], DONE], setting)
    assert len(after["compactions"]) == 1 and after["timing"]["peakContextTokens"] < 120_000
    assert_saved(finding, before, after)
