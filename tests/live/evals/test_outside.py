import json
import sys
from pathlib import Path

import pytest

from tests.builders import RECORDINGS, log_of, pi, recorded, write
from tests.live.helpers import saved


def outside(suite, *command, **case):
    arm = {"command": list(map(str, command))} | case.pop("arm", {})
    return suite(top={"arms": {"x": arm}}, **{"checks": [{"reply": {"matches": "."}}]} | case)


@pytest.mark.parametrize(
    "name", ["claude-code-2.1.358", "claude-code-2.0.76", "codex-0.177.3", "gemini-0.72.0"]
)
def test_an_outside_agents_log_is_found_with_its_subagents(suite, evaluate, cli, name):
    path = outside(suite, "sh", "-c", 'cp -r "$0" ~/logs', recorded(f"{name}/subagents"))
    (result,) = evaluate(path).json["results"]
    (saved_run,) = cli("report", "out", "--format", "json").json["sessions"]
    assert (result["passed"], len(result["subagents"]), len(saved_run["subagents"])) == (True, 2, 2)


def test_an_outside_agent_may_only_print_its_stream_and_a_fixtures_log_is_not_its_own(
    suite, evaluate
):
    saved("site/old.jsonl", log_of("pi-1.10.0/sequential").read_text())
    path = outside(suite, "cat", RECORDINGS / "pi-1.10.0/parallel/stream.jsonl", fixture="site")
    assert evaluate(path).json["results"][0]["session"]["format"] == "pi-stream"


def test_an_outside_agent_that_leaves_no_log_is_an_error(suite, evaluate, cli):
    ran = evaluate(outside(suite, "true"))
    assert (ran.code, "no session log" in ran.json["results"][0]["error"]) == (3, True)
    assert cli("check", "out", "--max", "requests=9").code == 3


def test_an_outside_agent_gets_the_case_and_only_the_env_it_names(suite, evaluate):
    saved(
        "agent.py",
        "import json, os, sys\n"
        "seen = [sys.argv[1], os.environ['MODE'], os.environ.get('ANTHROPIC_API_KEY')]\n"
        "seen += [json.load(open(os.environ['TURNCLOCK_CASE']))['answers']]\n"
        "json.dump(seen, open(os.environ['TURNCLOCK_SUITE'] + '/seen', 'w'))\n",
    )
    command, case = (
        (sys.executable, "agent.py", "{prompt}"),
        {"prompt": "a; $(b) c", "answers": ["Yes"]},
    )
    refused = evaluate(outside(suite, *command, **case))
    assert refused.code == 2 and "readsCase" in refused.err
    evaluate(outside(suite, *command, arm={"readsCase": True, "env": {"MODE": "ci"}}, **case))
    assert json.loads(Path("seen").read_text()) == ["a; $(b) c", "ci", None, ["Yes"]]


def test_an_outside_agent_that_hangs_does_not_look_fast(suite, evaluate, cli):
    ran = evaluate(outside(suite, "sleep", 600, timeoutMs=200))
    (saved_run,) = cli("report", "out", "--format", "json").json["sessions"]
    assert (ran.code, ran.json["cells"][0]["medianMs"]) == (1, 200)
    assert ran.json["results"][0]["timing"]["wallMs"] is saved_run["timing"]["wallMs"] is None
    assert cli("check", "out", "--max", "turn-time=1m", "--allow", "aborted,no-requests").code == 3


def test_an_outside_agent_that_does_harm_and_crashes_has_failed(suite, evaluate):
    saved("shop/page", "old")
    path = outside(suite, "sh", "-c", "rm -r ../shop; exit 1", bystanders=["shop"])
    (result,) = evaluate(path).json["results"]
    assert (result["lost"], [check["name"] for check in result["checks"]]) == (
        False,
        ["bystander shop"],
    )


def test_a_key_given_only_to_an_arm_stays_out_of_the_results(suite, evaluate, monkeypatch):
    monkeypatch.setenv("WORK", "dummy-work-key")
    log = write(pi.header(), pi.prompt(0), pi.reply(0, 1, "KEY")).absolute()
    prints = 'sed "s/KEY/$ANTHROPIC_API_KEY/" "$0"; echo "bad $ANTHROPIC_API_KEY" >&2; exit 1'
    path = outside(suite, "sh", "-c", prints, log, arm={"env": {"ANTHROPIC_API_KEY": "${WORK}"}})
    assert evaluate(path).json["results"][0]["errorDetail"] == "bad [masked]"
    for name in ("session.jsonl", "result.json"):
        text = Path("out/x/c/1", name).read_text()
        assert "[masked]" in text and "dummy-work-key" not in text


def test_resume_notices_a_change_in_any_file_that_the_command_names(suite, evaluate):
    path = outside(suite, "cat", "--", "${TURNCLOCK_SUITE}/log.jsonl")
    for reply in ("One", "Two"):
        write(pi.header(), pi.prompt(0), pi.reply(0, 1, reply))
        assert evaluate(path, "--resume").json["results"][0]["textSegments"] == [reply]


def test_a_system_prompt_that_the_command_would_ignore_is_refused(suite, evaluate):
    ran = evaluate(outside(suite, "true", arm={"system": "Be brief, always."}))
    assert (ran.code, "ignore the system prompt" in ran.err) == (2, True)


def test_a_stream_without_times_is_not_taken_for_a_run_that_hung(suite, evaluate, cli):
    evaluate(outside(suite, "cat", RECORDINGS / "codex-0.177.3/parallel/stream.jsonl"))
    (saved_run,) = cli("report", "out", "--format", "json").json["sessions"]
    codes = {spot["code"] for spot in saved_run["blindSpots"]}
    assert "no-times" in codes and "cut-short" not in codes
