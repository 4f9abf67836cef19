"""On an unchanged suite, `--rejudge` gives the same verdict or refuses. It deletes nothing."""

import socket
from pathlib import Path

import pytest

from tests.live.helpers import DONE, bash


@pytest.fixture
def evaluate(cli):
    return lambda path, *options: cli("eval", path, "--out", "out", "--format", "json", *options)


def test_checks_see_the_runs_port_home_and_paths_and_the_users_files_survive(suite, evaluate):
    work = bash("echo $TURNCLOCK_PORT >port; pwd >where; touch ~/mark $TMPDIR/mark")
    checks = [
        {"file": {"path": "port", "contains": "${TURNCLOCK_PORT}"}},
        {"command": 'test "$(cat where)" = "$TURNCLOCK_WORKSPACE"; rm ~/mark $TMPDIR/mark'},
        {"file": {"path": "notes.txt", "exists": False}},
    ]
    path = suite(work, DONE, checks=checks)
    (result,) = evaluate(path, "--keep").json["results"]
    workspace = Path(result["workspace"])
    (workspace / "notes.txt").write_text("mine")
    (workspace / "where").write_text("edited")
    assert result["passed"] and evaluate(path, "--rejudge").code == 0
    assert [(workspace / name).read_text() for name in ("notes.txt", "where")] == ["mine", "edited"]
    with socket.create_server(("127.0.0.1", int(result["runValues"]["TURNCLOCK_PORT"]))):
        ran = evaluate(path, "--rejudge")
    assert ran.code == 2 and "is in use" in ran.err


def test_a_check_on_the_log_has_the_runs_values_without_a_kept_workspace(suite, evaluate):
    unused = ("${TURNCLOCK_WORKSPACE}", "${TURNCLOCK_PORT}x")
    path = suite(checks=[{"called": {"tool": "bash", "input": v, "count": 0}} for v in unused])
    assert (evaluate(path).code, evaluate(path, "--rejudge").code) == (0, 0)


@pytest.mark.parametrize("case", [{"teardown": "rm ~/mark"}, {"setup": "sleep 60 &"}])
def test_a_command_is_not_run_again_once_its_setting_was_torn_down(suite, evaluate, case):
    replies = bash("touch ~/mark page"), DONE
    path = suite(*replies, checks=[{"command": "test -f ~/mark"}], **case)
    assert evaluate(path, "--keep").code == 0
    before = Path("out/a/c/1/result.json").read_bytes()
    ran = evaluate(path, "--rejudge")
    assert ran.code == 2 and "torn down" in ran.err
    assert Path("out/a/c/1/result.json").read_bytes() == before
    assert evaluate(suite(*replies, checks=[{"file": "page"}], **case), "--rejudge").code == 0


def test_files_that_a_killed_rejudge_had_set_aside_are_left_alone(suite, evaluate):
    path = suite(bash("touch page"), DONE, checks=[{"file": "page"}])
    root = Path(evaluate(path, "--keep").json["results"][0]["workspace"]).parents[1]
    (root / "set-aside").mkdir()
    (root / "work").rename(root / "set-aside/work")
    ran = evaluate(path, "--rejudge")
    assert ran.code == 2 and "move them back" in ran.err
    assert (root / "set-aside/work/workspace/page").exists()


@pytest.mark.parametrize(
    "case",
    [
        {"checks": [{"called": {"tool": "bash", "input": "ghp_"}}]},
        {"observe": {"token": {"tool": "bash", "input": "ghp_a1"}}},
    ],
)
def test_text_in_which_a_secret_was_masked_is_not_judged_again(suite, evaluate, case):
    path = suite(bash("true ghp_" + "a1B2" * 9), DONE, **case)
    assert evaluate(path).code == 0
    before = Path("out/a/c/1/result.json").read_bytes()
    ran = evaluate(path, "--rejudge")
    assert ran.code == 2 and "a secret was masked" in ran.err
    assert Path("out/a/c/1/result.json").read_bytes() == before
