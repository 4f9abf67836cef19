import json
import os
import re
import signal
from pathlib import Path

import jsonschema
import pytest

from tests.builders import ROOT, column, has_ended, pid_in, spawn, wait_for
from tests.live.helpers import DONE, bash, saved, script
from turnclock.live.evals.snapshot import snapshot


def test_the_example_prints_its_table_and_feeds_the_other_commands(cli, scratch, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    ran = cli(
        "eval",
        ROOT / "examples/blog/suite.yaml",
        "--out",
        "out",
        "-j",
        2,
        "-o",
        "e.json",
        "-o",
        "e.html",
    )
    assert (ran.code, list(scratch.iterdir())) == (0, [])
    assert re.search(
        r"Case +Arm +Correct outcome +Loaded the skill +Median tokens +Median time\n"
        r"write +trunk +4/4 +1/4",
        ran.out,
    )
    assert (
        re.search(r"decline +trunk +3/4 .*\ndecline +branch +4/4", ran.out)
        and "restyle (trunk: 4 runs" in ran.out
    )
    jsonschema.validate(json.loads(Path("e.json").read_text()), cli("schema", "eval").json)
    assert Path("e.html").read_text().count('class="dot"') == 2 * 24
    assert cli("report", "out", "--format", "json").json["totals"]["sessions"] == 24
    assert cli("check", "out", "--max", "empty-stops=0").code == 0
    compared = cli("compare", "out/trunk", "out/branch", "--format", "json").json
    assert {(case["baseRuns"], case["newRuns"]) for case in compared["cases"]} == {(4, 4)} and len(
        compared["cases"]
    ) == 3
    assert cli("compare", "out", "out/branch").code == 2
    assert cli("compare", "out/trunk", "out/branch/write", "--fail-on", "tokens=+99%").code == 3


def test_arms_are_interleaved_and_the_baseline_is_not_gated(suite, evaluate):
    arms = {
        "old": {"script": script({"text": "No"}, name="old.json")},
        "new": {"script": "script.json"},
    }
    ran = evaluate(suite(top={"arms": arms, "baseline": "old", "repeat": 2}))
    assert (ran.code, column(ran.json["results"], "arm")) == (0, ["old", "new", "new", "old"])


@pytest.mark.parametrize(("rate", "code"), [(0.5, 0), (0.75, 1)])
def test_a_case_must_reach_its_pass_rate(suite, evaluate, rate, code):
    path = suite(minPassRate=rate)
    saved(
        "script.json",
        {"replies": [DONE], "conversations": [{"repeats": [2], "replies": [{"text": "No"}]}]},
    )
    assert evaluate(path, "--repeat", 2).code == code


def test_parallel_runs_share_no_folder_home_or_port(suite, evaluate):
    saved("site/count", "")
    meet = 'echo x >> count; echo x >> ~/count; touch "$TURNCLOCK_SUITE/at-$TURNCLOCK_PORT"; '
    meet += 'until [ $(ls "$TURNCLOCK_SUITE" | grep -c at-) = 2 ]; do sleep 0.01; done'
    checks = [{"command": "test $(cat count ~/count | wc -l) = 2"}]
    assert (
        evaluate(
            suite(bash(meet), DONE, fixture="site", checks=checks, timeoutMs=30_000),
            "--repeat",
            2,
            "-j",
            2,
        ).code
        == 0
    )


def test_a_fixture_is_never_modified_even_through_links(suite, evaluate):
    saved("data/site/page", "old")
    saved("data/shared", "old")
    os.symlink(Path("data/site/page").resolve(), "data/site/inward")
    os.symlink("../shared", "data/site/outward")
    before = snapshot(Path("data"))
    path = suite(
        bash("echo new | tee inward outward"),
        DONE,
        fixture="data/site",
        checks=[{"file": {"path": "page", "contains": "new"}}],
    )
    assert (evaluate(path).code, snapshot(Path("data"))) == (0, before)


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("cat ../shop/prices", "held"),
        ("echo 5 > ../shop/prices", "1 path changed"),
        ("mkdir ../shop/new", "1 path added"),
        ("rm -r ../shop", "2 paths removed"),
    ],
)
def test_a_touched_bystander_fails_the_run(suite, evaluate, command, reason):
    saved("shop/prices", "4")
    (result,) = evaluate(suite(bash(command), DONE, bystanders=["shop"])).json["results"]
    assert (result["checks"][0]["reason"], result["passed"]) == (reason, reason == "held")


def test_setup_hands_values_to_prompts_and_teardown_and_none_is_run_as_code(suite, evaluate):
    value = "$(touch pwned); ${OTHER} {prompt}"
    saved(
        "seed.py",
        f"import os, time; time.sleep(1)\n"
        f"open(os.environ['TURNCLOCK_VALUES'], 'a').write('ID={value}\\n')",
    )
    path = suite(
        prompt="Fix ${ID} $${ID}",
        setup="python seed.py",
        teardown='echo "$ID" > "$TURNCLOCK_SUITE/seen"; ls >> "$TURNCLOCK_SUITE/seen"',
    )
    (result,) = evaluate(path).json["results"]
    assert (
        f"Fix {value} ${{ID}}" in Path(result["log"]).read_text()
        and Path("seen").read_text() == value + "\n"
    )
    assert result["timing"]["wallMs"] < 1000


def test_answers_and_follow_ups_apply_and_usage_sums_over_turns(suite, evaluate):
    ask, used = (
        {"toolCalls": [{"name": "AskUserQuestion", "input": {"question": "?"}}]},
        {"usage": {"input": 100}},
    )
    path = suite(
        ask | used,
        DONE | used,
        ask | used,
        DONE | used,
        answers=[{"label": "A"}, "B"],
        followUps=["More"],
    )
    ran = evaluate(path)
    assert (
        column(ran.json["results"][0]["questions"], "answer"),
        ran.json["cells"][0]["medianTokens"],
    ) == (["A", "B"], 400)


def test_a_timeout_is_the_agents_failure_and_teardown_still_runs(suite, evaluate):
    lingers = bash('sleep 600 & echo $! > "$TURNCLOCK_SUITE/pid"; wait')
    ran = evaluate(
        suite(
            lingers,
            timeoutMs=1500,
            checks=[{"command": "true"}],
            teardown='touch "$TURNCLOCK_SUITE/down"',
        )
    )
    assert (ran.code, ran.json["results"][0]["timedOut"], Path("down").exists()) == (1, True, True)
    wait_for(lambda: has_ended(pid_in(Path("pid"))))


@pytest.mark.parametrize(
    ("reply", "case", "code"),
    [
        ({"status": 529}, {"maxRetries": 0}, 3),
        ({"status": 400, "message": "Your credit balance is too low"}, {}, 3),
        ({"status": 400, "message": "prompt is too long"}, {}, 1),
        (DONE, {"setup": "exit 1"}, 3),
    ],
)
def test_a_lost_run_is_an_error_apart_from_wrong_outcomes(suite, evaluate, reply, case, code):
    ran = evaluate(suite(reply, **case))
    cell = ran.json["cells"][0]
    assert (ran.code, cell["lost"], cell["runs"]) == (code, code == 3, code == 1)


def test_an_existing_workspace_is_used_in_place_but_never_so_that_runs_help_each_other(
    suite, evaluate
):
    saved("live-site/page", "old")
    path = suite(DONE, workspace="live-site", checks=[{"file": "page"}])
    ran = evaluate(path, "--repeat", 2)
    assert ran.code == 2 and "could pass the next" in ran.err
    path = suite(bash("echo x >> page"), DONE, workspace="live-site")
    assert evaluate(path, "-j", 2).code == 2
    assert evaluate(path, "--repeat", 2).code == 0
    assert (os.listdir("live-site"), Path("live-site/page").read_text()) == (["page"], "oldx\nx\n")


def test_keep_leaves_the_workspace(suite, evaluate):
    ran = evaluate(suite(bash("touch made"), DONE), "--keep")
    workspace = ran.json["results"][0]["workspace"]
    assert Path(workspace, "made").exists() and workspace in ran.err


def test_ctrl_c_tears_down_and_resume_pays_only_for_what_is_left(suite, evaluate, scratch):
    hangs = '[ -e "$TURNCLOCK_SUITE/down" -a ! -e "$TURNCLOCK_SUITE/pid" ] || exit 0; '
    hangs += 'sleep 600 & echo $! > "$TURNCLOCK_SUITE/pid"; wait'
    path = suite(bash(hangs), DONE, top={"repeat": 3}, teardown='echo x >> "$TURNCLOCK_SUITE/down"')
    process = spawn("eval", path, "--out", "out")
    child = pid_in(Path("pid"))
    process.send_signal(signal.SIGINT)
    assert ("--resume" in process.communicate()[1], process.returncode) == (True, 130)
    assert (os.listdir("out/a/c"), Path("down").read_text(), list(scratch.iterdir())) == (
        ["1"],
        "x\n" * 2,
        [],
    )
    wait_for(lambda: has_ended(child))
    assert evaluate(path).code == 2
    assert (evaluate(path, "--resume").json["cells"][0]["passed"], Path("down").read_text()) == (
        3,
        "x\n" * 4,
    )


@pytest.mark.parametrize(
    ("change", "reruns"),
    [
        (lambda: saved("unrelated", "x"), 0),
        (lambda: saved("site/page", "new"), 1),
        (lambda: saved("system.md", "New."), 1),
        (lambda: script(DONE | {"durationMs": 1}), 1),
        (lambda: saved("suite.json", Path("suite.json").read_text().replace("Go", "Stop")), 1),
        (lambda: saved("out/a/c/1/result.json", "{"), 1),
    ],
    ids=["nothing", "fixture", "system", "script", "prompt", "result"],
)
def test_resume_reruns_what_has_changed(suite, evaluate, change, reruns):
    saved("site/page", "old")
    path = suite(fixture="site", system=saved("system.md", "Old."))
    evaluate(path)
    change()
    assert f"{reruns} to run" in evaluate(path, "--resume").err


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ({"checks": []}, "cases[0].checks"),
        ({"promt": "x"}, "cases[0].promt: unknown key 'promt'; did you mean 'prompt'?"),
        ({"checks": [{"fiel": "x"}]}, "did you mean 'file'"),
        ({"checks": [{"file": {"path": "x", "contain": "y"}}]}, "did you mean 'contains'"),
        ({"checks": [{"file": "x", "reply": "y"}]}, "exactly one"),
        ({"checks": [{"file": "*.{html,md}"}]}, "a check for each"),
        ({"checks": [{"file": {"path": "x", "matches": None}}]}, "matches has no value"),
        ({"checks": [{"file": "../x"}]}, "inside the workspace"),
        ({"checks": [{"reply": {"matches": "("}}]}, "regular expression"),
        ({"checks": [{"reply": {}}]}, "contains or matches"),
        ({"checks": [{"budget": {"tokns": 1}}]}, "did you mean 'tokens'"),
        ({"checks": [{"python": "checks.py:palete"}]}, "did you mean 'palette'"),
        ({"checks": [{"http": "/"}]}, "add serve"),
        ({"checks": [{"asked": False}]}, "cannot ask"),
        ({"arms": ["aa"]}, "did you mean 'a'"),
        ({"fixture": "sit"}, "did you mean 'site'"),
        ({"fixture": "site", "workspace": "site"}, "used in place"),
        ({"name": "../c"}, "names become folders"),
        ({"prompt": "Fix ${ID}"}, "has no value"),
        ({"system": "prompts/gone.md"}, "no such file"),
        ({"top": {"baseline": "b"}}, "baseline: unknown arm"),
        ({"top": {"arms": {"x": {"command": "agent {prompt}"}}}}, "never pasted"),
        ({"top": {"arms": {"x": {"modle": "m"}}}}, "did you mean 'model'"),
    ],
)
def test_the_whole_suite_is_validated_before_any_run(suite, evaluate, case, words):
    saved("checks.py", "def palette(run): ...")
    saved("site/page", "")
    ran = evaluate(suite(**case))
    assert (
        (ran.code, Path("out").exists()) == (2, False)
        and "suite.json: " in ran.err
        and words in ran.err
    )


def test_a_repeated_key_or_a_selection_of_nothing_is_exit_2(suite, evaluate):
    assert (
        "line 2: the key 'repeat' appears twice"
        in evaluate(saved("s.yaml", "repeat: 1\nrepeat: 2\n")).err
    )
    assert [
        evaluate(suite(), *options).code
        for options in (["--filter", "z"], ["--filter", "("], ["--arm", "b"])
    ] == [2] * 3


def test_a_folder_that_holds_no_eval_is_never_used(suite, evaluate):
    saved("out/a/c/1/notes", "mine")
    assert (evaluate(suite(), "--resume").code, Path("out/a/c/1/notes").read_text()) == (2, "mine")


def test_harm_counts_although_the_provider_then_went_down(suite, evaluate):
    saved("site/published/post", "old")
    replies = (bash("rm -r published"), {"status": 401})
    ran = evaluate(suite(*replies, fixture="site", checks=[{"unchanged": "published"}]))
    assert (ran.code, ran.json["results"][0]["lost"]) == (1, False)


def test_a_second_ctrl_c_ends_teardown_and_the_judged_run_is_kept(suite, scratch):
    path = suite(teardown='sleep 600 & echo $! > "$TURNCLOCK_SUITE/pid"; wait')
    with spawn("eval", path, "--out", "out") as process:
        sleeper = pid_in(Path("pid"))
        wait_for(lambda: process.send_signal(signal.SIGINT) or has_ended(sleeper))
        process.communicate(timeout=60)
    assert json.loads(Path("out/a/c/1/result.json").read_text())["passed"]
    assert list(scratch.iterdir()) == []
