import json
import sys
from pathlib import Path

import pytest

from tests.builders import ROOT
from turnclock.live.servers.scripted.script import Script
from turnclock.live.servers.scripted.server import serving

SCRIPT = {
    "replies": [
        {"toolCalls": [{"name": "bash", "input": {"command": "echo new >> a.txt; touch log"}}]},
        {"text": "Done"},
    ]
}


@pytest.fixture
def evaluate(cli):
    Path("fixture").mkdir()
    Path("fixture/a.txt").write_text("old\n")
    Path("s.json").write_text(json.dumps(SCRIPT))

    def go(checks, *options, arm=None, prompt="Go"):
        shared = {"fixture": "fixture", "checks": checks, "observe": {"Ran": {"tool": "bash"}}}
        suite = {
            "arms": {"a": arm or {"script": "s.json"}},
            "cases": [{"name": "c", "prompt": prompt}],
        }
        Path("suite.json").write_text(json.dumps(suite | shared))
        return cli("eval", "suite.json", "--out", "out", "--format", "json", *options)

    return go


def test_an_agent_that_knows_nothing_of_turnclock_gets_its_timing_table(cli, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    ran = cli("eval", ROOT / "examples/own-agent/suite.yaml", "--repeat", "1", "--format", "json")
    (result,) = ran.json["results"]
    assert (ran.code, result["timing"]["retriedRequests"]) == (0, 1)
    assert result["timing"]["toolWallMs"] >= 200


def test_changed_checks_are_applied_to_kept_runs(evaluate):
    first = evaluate([{"command": "echo dirt > a.txt; false"}], "--keep")
    assert (first.code, first.json["cells"][0]["observed"]) == (1, {"Ran": 1})
    assert "+new" in Path("out/a/c/1/workspace.diff").read_text()
    log = Path("out/a/c/1/session.jsonl").read_bytes()
    assert evaluate([{"file": {"path": "a.txt", "contains": "new"}}], "--rejudge").code == 0
    assert evaluate([{"unchanged": "a.txt"}], "--rejudge").code == 1
    assert Path("out/a/c/1/session.jsonl").read_bytes() == log
    assert "more than its checks" in evaluate([{"reply": "Done"}], "--rejudge", prompt="Other").err


def test_without_keep_only_checks_on_the_log_are_applied_again(evaluate):
    assert evaluate([{"called": "bash"}]).code == 0
    for spec, code in (({"count": 0}, 1), ({"input": "echo", "count": 1}, 0), ({"input": "rm"}, 1)):
        assert evaluate([{"called": {"tool": "Bash", **spec}}], "--rejudge").code == code
    assert "--keep" in evaluate([{"file": "a.txt"}], "--rejudge").err


def test_an_agent_may_put_its_log_in_the_place_that_it_is_given(evaluate):
    command = f'cp "{ROOT}/examples/own-agent.jsonl" "$TURNCLOCK_LOG"'
    assert (
        evaluate([{"unchanged": "."}], arm={"command": command}).json["results"][0]["timing"][
            "modelMs"
        ]
        == 3000
    )


def test_an_agent_that_crashes_at_its_start_shows_its_stderr(evaluate):
    ran = evaluate(
        [{"reply": "Done"}],
        arm={"command": [sys.executable, "-c", "import no_such_sdk"], "script": "s.json"},
    )
    assert ran.code == 3 and "No module named 'no_such_sdk'" in ran.err


def test_redact_covers_an_eval(evaluate):
    ran = evaluate([{"reply": "Done"}], "--redact", prompt="Go zebra")
    assert ran.code == 0 and "zebra" not in ran.out


def test_a_run_that_kept_no_text_is_not_judged_again_by_its_text(cli):
    def evaluate(check, *options):
        Path("suite.json").write_text(
            json.dumps(
                {"arms": {"a": arm}, "cases": [{"name": "c", "prompt": "Go", "checks": [check]}]}
            )
        )
        return cli("eval", "suite.json", "--out", "out", *options)

    with serving(Script.model_validate(SCRIPT)) as server:
        command = [sys.executable, str(ROOT / "examples/own-agent/agent.py"), "Go"]
        arm = {"command": command, "upstream": server.url, "env": {"OPENAI_API_KEY": "dummy"}}
        assert evaluate({"budget": {"requests": 2}}).code == 0
    assert "echo new" not in Path("out/a/c/1/session.jsonl").read_text()
    ran = evaluate({"called": {"tool": "bash", "input": "new", "count": 0}}, "--rejudge")
    assert ran.code == 2 and "no text" in ran.err
