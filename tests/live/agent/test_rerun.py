"""A saved session as a script."""

import json
from pathlib import Path

import pytest

from tests.builders import claude, column, pi, write
from tests.live.helpers import DONE, bash, saved, script


def recorded_session(command="sh tool.sh"):
    usage = {"input": 700, "output": 30}
    return write(
        pi.header(),
        pi.prompt(0, "Build it"),
        pi.failure(0, 20),
        pi.reply(30, 130, pi.call("a", command=command), usage=usage),
        pi.result(9000, "a", 8870),
        pi.reply(9000, 9050, "Built", usage=usage),
        pi.prompt(9100, "Thanks"),
        pi.reply(9100, 9120, "Sure", usage=usage),
        name="old.jsonl",
    )


def test_another_agents_commands_are_listed_and_not_run_without_consent(cli):
    ran = cli("run", "--script", recorded_session("true\ntouch ran"), "--workspace", ".")
    assert (ran.code, "bash: true ⏎ touch ran" in ran.err, "--yes" in ran.err) == (2, True, True)
    assert not Path("ran").exists()


def test_a_faster_tool_shows_in_the_comparison_of_two_reruns(cli):
    for side, body in (("slow", "sleep 0.6"), ("fast", "true")):
        Path("tool.sh").write_text(body)
        options = ["--workspace", ".", "--log", f"{side}/log.jsonl", "--format", "json"]
        result = cli("run", "--script", recorded_session(), "--yes", *options).json
        assert column(result["requests"], "stopReason") == ["error", "toolUse", "stop", "stop"]
        assert (result["usage"]["totalTokens"], result["leftRecording"]) == (2190, None)
        assert result["requests"][1]["durationMs"] >= 100 and column(result["turns"], "prompt") == [
            "Build it",
            "Thanks",
        ]
    rows = {
        row["metric"]: row
        for row in cli("compare", "slow", "fast", "--format", "json").json["cases"][0]["rows"]
    }
    assert rows["tool-time"]["diff"] < -400 and rows["tokens"]["diff"] == 0
    assert "model time and tokens are replayed" in cli("report", "fast").words


def test_a_claude_log_is_played_and_says_where_the_run_left_it(cli):
    log = write(
        claude.prompt(0),
        claude.block(
            60_000, "m", claude.call("a", "Write", file_path="a.txt", content="x"), "tool_use"
        ),
        claude.result(60_010, "a"),
        claude.block(90_000, "n", claude.call("b", "WebFetch", url="x"), "tool_use"),
        claude.result(90_010, "b"),
        claude.block(99_000, "o", "Done", "end_turn"),
    )
    ran = cli(
        "run", "--script", log, "--yes", "--pace", "0", "--workspace", ".", "--timeout", "30s"
    )
    assert (ran.code, Path("a.txt").read_text()) == (0, "x")
    assert "left the recording at request 2: its call to WebFetch" in ran.err
    assert cli("check", ".turnclock/runs", "--max", "tool-time=1m").code == 3


def test_a_recording_without_text_is_no_script(cli):
    log = write(
        pi.header(turnclock={"omitsText": True}), pi.reply(0, 5, pi.call("a", command="git push"))
    )
    assert "without --keep-text" in cli("run", "--script", log, "--yes").err


@pytest.fixture
def wrapped_log(cli):
    """A log of our own agent, whose command ran in a wrapper that only took note of it."""
    wrapper = saved("wrapper.sh", 'echo "$1" >>noted')
    played = script(bash("touch ran"), DONE)
    options = ("--workspace", ".", "--log", "own.jsonl", "--shell", f"sh {wrapper}")
    assert cli("run", "Go", "--script", played, *options).code == 0
    return Path("own.jsonl")


def test_a_rerun_of_our_own_log_needs_consent_and_keeps_its_wrapper(cli, wrapped_log):
    cases = [{"name": "c", "prompt": "Go", "workspace": "site", "checks": [{"reply": "Done"}]}]
    suite = saved("suite.json", {"arms": {"a": {"script": str(wrapped_log)}}, "cases": cases})
    saved("site/wrapper.sh", 'echo "$1" >>../noted')
    for command in (("run", "--script", wrapped_log, "--workspace", "."), ("eval", suite)):
        refused = cli(*command)
        assert refused.code == 2 and "wrapper: sh wrapper.sh" in refused.err
        assert cli(*command, "--yes").code == 0
    assert Path("noted").read_text() == "touch ran\n" * 3 and not list(Path().rglob("ran"))
    assert "yes: true" in cli("promptfoo", "--script", wrapped_log, "Go").err


def test_a_rerun_that_cannot_keep_the_wrapper_is_refused(cli, wrapped_log):
    assert "would run them without it" in cli("mock", wrapped_log, "--yes").err
    header, *rest = map(json.loads, wrapped_log.read_text().splitlines())
    del header["turnclock"]["shell"]  # The first release did not write it.
    rerun = ("run", "--script", write(header, *rest), "--workspace", ".", "--yes")
    ran = cli(*rerun)
    assert ran.code == 2 and "which wrapper" in ran.err and not Path("ran").exists()
    assert cli(*rerun, "--shell", "bash -c").code == 0 and Path("ran").exists()


def test_mock_asks_before_it_serves_saved_calls(cli):
    ran = cli("mock", recorded_session())
    assert (ran.code, ran.out, "bash: sh tool.sh" in ran.err) == (2, "", True)


def test_a_call_whose_secret_was_masked_is_run_again_only_in_a_fresh_workspace(cli):
    rerun = ("run", "--script", recorded_session("echo TOKEN=[masked] >.env"), "--yes")
    ran = cli(*rerun, "--workspace", ".")
    assert ran.code == 2 and "reply 2" in ran.err and not Path(".env").exists()
    assert cli(*rerun).code == 0


def test_what_a_rerun_does_not_play_is_no_gain(cli):
    compaction = {"type": "compaction", "usage": {"input": 9000, "output": 500}}
    old = write(pi.header(), pi.prompt(0), compaction, pi.reply(0, 5, "Done"), name="old.jsonl")
    cli("run", "--script", old, "--log", "new.jsonl")
    assert cli("compare", old, "new.jsonl", "--fail-on", "tokens=+10%").code == 3
