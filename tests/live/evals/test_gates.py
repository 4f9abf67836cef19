import shutil
from pathlib import Path

import pytest

from tests.live.helpers import DONE, bash, saved, script


def suite(*checks, arms=None, cases=1, **keys):
    listed = [
        {"name": f"c{n}", "prompt": "Go", "checks": checks or [{"reply": "Done"}]}
        for n in range(cases)
    ]
    return saved(
        "suite.json", {"arms": arms or {"a": {"script": script(DONE)}}, "cases": listed, **keys}
    )


def using(tokens):
    return {"script": script(DONE | {"usage": {"input": tokens}}, name=f"{tokens}.json")}


def test_a_rise_in_every_case_fails_a_limit_and_is_pointed_out_without_one(cli):
    keys = {
        "arms": {"old": using(100), "new": using(1500)},
        "cases": 4,
        "repeat": 4,
        "baseline": "old",
    }
    ran = cli("eval", suite(**keys), "--out", "out")
    assert ran.code == 0 and "add --fail-on tokens=+10%" in ran.out
    ran = cli("eval", suite(**keys), "--out", "out", "--resume", "--fail-on", "tokens=+10%")
    assert ran.code == 1 and "in 4 of 4 cases" in ran.out and "that takes --repeat 5" in ran.err
    assert (
        cli("eval", suite(**keys, failOn={"tokens": "+10%"}), "--out", "out", "--resume").code == 1
    )
    assert cli("eval", "suite.json", "--out", "out", "--resume", "--arm", "new").code == 3


def test_an_eval_that_was_stopped_early_passes_no_gate(cli):
    cli("eval", suite(repeat=10), "--out", "out")
    assert cli("check", "out/a", "--max", "requests=1").code == 0
    for number in range(3, 11):
        shutil.rmtree(f"out/a/c0/{number}")
    for command in (
        ["check", "out", "--max", "requests=1"],
        ["compare", "out/a", "out/a/c0", "--fail-on", "tokens=+10%"],
    ):
        ran = cli(*command)
        assert ran.code == 3 and "8 of the eval's 10 runs have no result" in ran.out


def test_lost_runs_are_counted_even_where_errors_are_accepted(cli):
    cli("eval", suite(arms={"a": {"script": script({"status": 401})}}, repeat=2), "--out", "out")
    ran = cli("check", "out", "--max", "requests=9", "--allow", "error")
    assert ran.code == 3 and "2 of the 2 runs were lost" in ran.out


@pytest.mark.parametrize("check", [{"python": "checks.py:holds"}, {"command": "python checks.py"}])
def test_assertions_stay_on_and_a_changed_helper_makes_a_result_stale(cli, monkeypatch, check):
    monkeypatch.setenv("PYTHONOPTIMIZE", "1")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    saved(
        "checks.py",
        "import helper\ndef holds(run):\n    assert helper.OK\nif __name__ == '__main__': holds(0)",
    )
    saved("helper.py", "OK = True")
    assert cli("eval", suite(check), "--out", "out").code == 0
    assert "1 results stand" in cli("eval", "suite.json", "--out", "out", "--resume").err
    saved("helper.py", "OK = False")
    assert cli("eval", "suite.json", "--out", "out", "--resume").code == 1


@pytest.mark.parametrize("written", ["+1", "1_000", "0x1F"])
def test_a_number_in_yaml_is_looked_for_as_it_was_written(cli, written):
    text = "arms: {a: {script: script.json}}\n"
    text += "cases: [{name: c, prompt: Go, checks: [{reply: {contains: %s}}]}]"
    for said, code in (("1 1000 31", 1), (written, 0)):
        script({"text": said})
        assert cli("eval", saved("suite.yaml", text % written), "--out", f"out{code}").code == code


def test_a_key_is_hidden_as_it_was_sent_and_across_a_cut(run, monkeypatch):
    key = "sk-ant-0123456789abcdefghijklmnop"
    monkeypatch.setenv("ANTHROPIC_API_KEY", key + " \r")
    saved("work/text", "x" * 30 + key + "y" * 500)
    ran = run([bash("cat text"), {"status": 400, "message": f"bad key {key}"}], "--max-output", 100)
    assert "[masked]" in ran.json["error"] and key[:10] not in Path(ran.json["log"]).read_text()


def test_a_word_that_stands_in_for_a_key_is_not_hidden(run, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "placeholder")
    assert (
        run([bash("echo a placeholder"), DONE]).json["toolResults"][0]["text"] == "a placeholder\n"
    )
