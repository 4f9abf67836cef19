from pathlib import Path

import pytest

import turnclock
from tests.builders import RECORDINGS, claude, column, log_of, read, recorded, session_of, write

REJECTED = "The user doesn't want to proceed with this tool use."


def test_blocks_of_one_reply_are_one_request_with_its_largest_output_count():
    session = read(
        claude.prompt(0),
        claude.block(500, "m", "a", usage={"output_tokens": 1}),
        claude.block(900, "m", "b", usage={"output_tokens": 70}),
    )
    assert column(session["requests"], "durationMs") == [900]
    assert (session["usage"]["inputTokens"], session["usage"]["outputTokens"]) == (100, 70)


def test_a_placeholder_output_count_is_null_and_a_blind_spot():
    session = read(claude.prompt(0), claude.block(5, "m", "x" * 900, usage={"output_tokens": 2}))
    assert session["requests"][0]["outputTokens"] is None
    assert "no-output-count" in column(session["blindSpots"], "code")


def test_iterations_do_not_double_the_context():
    steps = [{"input_tokens": 1000}, {"input_tokens": 1200}]
    reply = claude.block(5, "m", "a", usage={"input_tokens": 2200, "iterations": steps})
    session = read(claude.prompt(0), reply)
    assert (session["timing"]["peakContextTokens"], session["usage"]["inputTokens"]) == (1200, 2200)


def test_a_result_written_before_its_call_is_paired():
    session = read(
        claude.prompt(0),
        claude.result(700, "t"),
        claude.block(500, "m", claude.call("t")),
        claude.block(1000, "n", "Done"),
    )
    assert column(session["toolEvents"], "durationMs") == [200]
    assert column(session["requests"], "durationMs") == [500, 300]


def test_a_result_whose_call_was_lost_stays_in_its_own_turn():
    first = claude.prompt(0), claude.result(700, "t"), claude.block(1000, "m", "a")
    session = read(*first, claude.prompt(9000), claude.block(9500, "n", "b"))
    assert (session["withSubagents"]["toolCalls"], session["breakdown"]["userMs"]) == (1, 8000)


def test_a_repeated_record_counts_once():
    call = claude.block(500, "m", claude.call("t"))
    assert len(read(claude.prompt(0), call, call, claude.result(600, "t"))["toolEvents"]) == 1


@pytest.mark.parametrize(("name", "text"), [("Bash", REJECTED), ("ExitPlanMode", "approved")])
def test_a_rejection_or_a_plan_approval_is_a_wait_for_the_user(name, text):
    call = claude.block(100, "m", claude.call("t", name))
    session = read(claude.prompt(0), call, claude.result(60_100, "t", text, error=text == REJECTED))
    assert (session["timing"]["toolWallMs"], session["breakdown"]["userMs"]) == (0, 60_000)
    assert session["withSubagents"]["toolErrors"] == 0


def test_a_call_is_an_upper_bound_unless_nothing_could_hold_it_up():
    work = claude.block(100, "m", claude.call("t")), claude.result(600, "t")
    unattended = claude.prompt(0, permissionMode="bypassPermissions")
    assert read(claude.prompt(0), *work)["toolEvents"][0]["precision"] == "upperBound"
    assert read(unattended, *work)["toolEvents"][0]["precision"] == "inferred"


def test_an_interrupt_before_any_reply_adds_no_request():
    session = read(claude.prompt(0), claude.prompt(900, "[Request interrupted by user]"))
    assert (session["timing"]["requests"], session["session"]["ending"]) == (0, "aborted")


def test_local_commands_and_notifications_are_not_turns():
    session = read(
        claude.prompt(0),
        claude.block(100, "m", "a"),
        claude.prompt(200, "<task-notification>done</task-notification>"),
        claude.block(300, "n", "b"),
        claude.prompt(9000, "<command-name>/exit</command-name>"),
        claude.prompt(9000, "<local-command-stdout>Bye</local-command-stdout>"),
    )
    assert column(session["turns"], "durationMs") == [300]
    assert session["session"]["ending"] == "completed"


def test_inline_sidechains_are_told_apart_by_their_parents():
    side = {"isSidechain": True}
    session = read(
        claude.prompt(0),
        claude.block(100, "m", claude.call("t", "Task")),
        claude.prompt(110, uuid="a", **side),
        claude.prompt(120, uuid="b", **side),
        claude.block(500, "b1", "x", parentUuid="b", usage={"input_tokens": 9000}, **side),
        claude.block(900, "a1", "y", parentUuid="a", **side),
        claude.result(950, "t"),
    )
    assert [subagent["timing"]["modelMs"] for subagent in session["subagents"]] == [790, 380]
    assert session["timing"]["peakContextTokens"] == 100
    assert session["withSubagents"]["peakContextTokens"] == 9000


@pytest.mark.parametrize("version", ["2.0.76", "2.1.358"])
def test_naming_the_main_file_brings_in_its_subagents_but_no_warm_ups(version):
    assert len(session_of(log_of(f"claude-code-{version}/subagents"))["subagents"]) == 2


def test_a_missing_subagent_log_is_a_blind_spot_and_an_orphan_stands_alone():
    main = write(name="main.jsonl")
    main.write_bytes(log_of("claude-code-2.1.358/subagents").read_bytes())
    assert "missing-subagents" in column(session_of(main)["blindSpots"], "code")
    orphan = next(recorded("claude-code-2.1.358/subagents").rglob("agent-a634*.jsonl"))
    assert session_of(orphan)["timing"]["requests"] == 3


def test_a_thread_that_waits_for_background_subagents_is_not_waiting_for_the_user():
    parts = session_of(recorded("claude-code-2.1.358/subagents_background"))["breakdown"]
    assert (parts["userMs"], parts["backgroundMs"] > 3000) == (0, True)


def test_questions_keep_their_options_and_answer():
    assert session_of(recorded("claude-code-2.1.358/interactive"))["questions"] == [
        {
            "question": "Which separator should slugs use?",
            "options": ["Dash", "Underscore"],
            "answer": "Dash",
        }
    ]


def test_a_compactions_usage_comes_from_its_side_file():
    session = session_of(log_of("claude-code-2.1.358/compaction"))
    assert (session["usage"]["inputTokens"], session["usage"]["outputTokens"]) == (188_970, 2446)


def test_the_logged_cost_is_used_unless_a_kill_reset_it():
    whole, reset = (
        session_of(recorded(f"claude-code-2.1.358/{n}"))
        for n in ("parallel", "killed_then_resumed")
    )
    assert (whole["usage"]["costUsd"], whole["pricing"]["estimated"]) == (0.16635775, False)
    assert reset["pricing"]["estimated"] and reset["usage"]["costUsd"] > 0.1


def test_a_stream_of_resumed_runs_does_not_add_up_running_totals():
    session = session_of(RECORDINGS / "claude-code-2.1.358/terminal_400/stream.jsonl")
    assert session["usage"]["costUsd"] == pytest.approx(0.11915675)


def test_a_stream_without_its_result_is_unfinished():
    lines = (RECORDINGS / "claude-code-2.1.358/parallel/stream.jsonl").read_bytes().splitlines(True)
    write().write_bytes(b"".join(lines[:-1]))
    assert session_of("log.jsonl")["session"]["ending"] == "unfinished"


def test_a_failure_that_a_fork_copied_is_not_the_forks_own():
    failure = claude.record("system", 5, subtype="api_error", error={"status": 529})
    copied = (
        claude.prompt(0),
        failure,
        claude.block(9, "a", "Hi", "end_turn", requestSessionId="parent"),
    )
    timing = read(*copied, claude.prompt(20), claude.block(30, "b", "Again", "end_turn"))["timing"]
    assert (timing["requests"], timing["failedRequests"]) == (1, 0)


def test_a_gap_in_one_of_two_joined_logs_is_not_the_others():
    first, second = (
        log_of(f"claude-code-2.1.358/{name}").read_text() for name in ("sequential", "parallel")
    )
    lines = first.splitlines(keepends=True)
    lines.remove(next(line for line in lines if '"toolUseResult"' in line))
    Path("both.jsonl").write_text("".join(lines) + second)
    spots = [
        [spot["code"] for spot in s["blindSpots"]]
        for s in turnclock.analyze("both.jsonl")["sessions"]
    ]
    assert sorted("lost-records" in codes for codes in spots) == [False, True]


def test_a_command_that_was_stopped_with_esc_ran_until_then():
    text = "The user doesn't want to proceed with this tool use."
    session = read(
        claude.prompt(0),
        claude.block(1000, "m", claude.call("a", command="sleep 100"), "tool_use"),
        claude.result(41_000, "a", text, error=True, toolCallEnded="stopped_during_run"),
    )
    assert (session["timing"]["toolWallMs"], session["breakdown"]["userMs"]) == (40_000, 0)
    assert session["withSubagents"]["toolErrors"] == 0


def test_a_reply_that_is_written_after_the_next_request_did_not_fail():
    session = read(
        claude.prompt(0),
        claude.record("api-request", 10),
        claude.record("api-request", 80),
        claude.block(20, "first", claude.call("a"), "tool_use"),
        claude.result(30, "a"),
        claude.block(40, "first", claude.call("b"), "tool_use"),
        claude.result(50, "b"),
        claude.block(90, "second", "Done", "end_turn"),
    )
    assert column(session["requests"], "stopReason") == ["toolUse", "stop"]
    assert column(session["requests"], "durationMs") == [30, 10]


def test_a_refused_retry_of_a_cut_reply_is_a_failure_of_its_own():
    note = claude.prompt(6, "Your response above was cut off", isMeta=True)
    error = claude.record(
        "system", 900, subtype="api_error", error={"status": 500, "message": "500"}
    )
    session = read(claude.prompt(0), claude.block(5, "m", "Half"), note, error)
    assert column(session["requests"], "failure") == ["connection", "server"]
