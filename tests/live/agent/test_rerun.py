"""A saved session as a script."""

from pathlib import Path

from tests.builders import claude, column, pi, write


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
