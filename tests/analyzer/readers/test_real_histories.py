"""Quirks of people's real logs, beyond the ones in `tests/cases/real`."""

import pytest

from tests.builders import T0, claude, codex, column, pi, read, stamp

THINKING = {"type": "thinking", "thinking": "Hm."}


def sent(at):
    return {"type": "api-request", "timestamp": stamp(at)}


def hook(at, event, ms, id="a"):
    attachment = {"type": "hook_success", "hookEvent": event, "toolUseID": id, "durationMs": ms}
    return claude.record("attachment", at, attachment=attachment)


def notification(at, status):
    return claude.prompt(at, f"<task-notification><status>{status}</status></task-notification>")


def test_hooks_around_a_call_are_no_part_of_its_time():
    session = read(
        claude.prompt(0),
        claude.block(1000, "m1", claude.call("a", command="make"), "tool_use"),
        hook(2000, "PreToolUse", 1000),
        claude.result(6000, "a"),
        hook(6000, "PostToolUse", 1500),
        hook(6000, "PostToolUse", 500),
        claude.block(7000, "m2", "Done", "end_turn"),
        hook(9000, "Stop", 2000, "s"),
        claude.record(
            "system", 9000, subtype="stop_hook_summary", hookInfos=[{"durationMs": 2000}]
        ),
    )
    assert {event: (h["calls"], h["totalMs"]) for event, h in session["hooks"].items()} == {
        "Stop": (1, 2000),
        "PostToolUse": (1, 1500),
        "PreToolUse": (1, 1000),
    }
    assert (session["breakdown"]["hooksMs"], session["timing"]["toolWallMs"]) == (4500, 2500)


def test_a_hook_without_an_end_has_no_time():
    data = {"type": "hook_progress", "hookEvent": "SessionStart", "command": "./hello"}
    session = read(claude.record("progress", 0, data=data), claude.prompt(0))
    assert session["hooks"] == {"SessionStart": {"calls": 1, "totalMs": None, "maxMs": None}}


@pytest.mark.parametrize("status, bucket", [("completed", "backgroundMs"), ("killed", "userMs")])
def test_a_background_command_was_waited_for_unless_it_was_killed(status, bucket):
    session = read(
        claude.prompt(0),
        claude.block(1000, "m1", "Started", "end_turn"),
        notification(601_000, status),
        claude.block(602_000, "m2", "Over", "end_turn"),
    )
    assert session["breakdown"][bucket] == 600_000


def test_a_background_command_that_ends_the_next_morning_was_not_waited_for():
    night = 14 * 3_600_000
    session = read(
        claude.prompt(0),
        claude.block(1000, "m1", "Started", "end_turn"),
        notification(night + 1000, "failed"),
        claude.block(night + 2000, "m2", "Over", "end_turn"),
    )
    assert (session["timing"]["activeMs"], session["breakdown"]["userMs"]) == (2000, night)
    assert session["bounds"]["activeAtMostMs"] == night + 2000


def test_a_stop_hook_after_a_lost_reply_does_not_reach_back_to_the_turn_before():
    session = read(
        claude.prompt(0),
        claude.block(1000, "m1", "Done", "end_turn"),
        claude.record("system", 2000, subtype="stop_hook_summary"),
        claude.prompt(300_000),
        claude.record("system", 305_000, subtype="stop_hook_summary", parentUuid="lost"),
    )
    assert session["breakdown"]["hooksMs"] == 1000


def test_the_time_until_a_stop_hooks_feedback_is_the_hooks():
    session = read(
        claude.prompt(0),
        claude.block(1000, "m1", "Done", "end_turn"),
        claude.prompt(31_000, "Stop hook feedback:\nThe tests fail"),
        claude.block(32_000, "m2", "Fixed", "end_turn"),
    )
    assert (session["breakdown"]["hooksMs"], session["breakdown"]["userMs"]) == (30_000, 0)


def test_the_time_until_someone_logs_in_again_is_no_retry():
    refusal = claude.block(
        1000, "m1", "Invalid API key · Please run /login", isApiErrorMessage=True
    )
    refusal["message"]["model"] = "<synthetic>"
    session = read(
        claude.prompt(0),
        refusal,
        claude.record("system", 601_000, subtype="local_command"),
        claude.block(602_000, "m2", "Done", "end_turn"),
    )
    assert (session["timing"]["activeMs"], session["breakdown"]["userMs"]) == (2000, 600_000)
    assert session["requests"][0]["failure"] == "auth"


@pytest.mark.parametrize("odd", ["soon", -5, {"ms": 3}])
def test_an_odd_duration_does_not_cost_its_record(odd):
    session = read(
        claude.prompt(0),
        claude.block(1000, "m1", "Done", "end_turn"),
        claude.record("system", 3000, subtype="stop_hook_summary", hookInfos=[{"durationMs": odd}]),
        claude.record("system", 3000, subtype="turn_duration", durationMs=odd),
    )
    assert (session["warnings"], session["breakdown"]["hooksMs"]) == ([], 2000)


def test_a_command_that_prints_the_words_of_an_interrupt_has_still_failed():
    session = read(
        claude.prompt(0),
        claude.block(1000, "m1", claude.call("a", command="./job"), "tool_use"),
        claude.result(2000, "a", "Exit code 1\nOperation aborted", error=True),
    )
    assert session["withSubagents"]["toolErrors"] == 1


@pytest.mark.parametrize(
    "between",
    [
        [claude.prompt(9000, "Again"), sent(9010)],
        [sent(9010), claude.prompt(9000, "Again")],
        [sent(9010), claude.prompt(3000, "[Request interrupted by user]"), claude.prompt(9000)],
    ],
)
def test_an_interrupt_before_the_first_token_is_no_failure(between):
    session = read(claude.prompt(0), sent(10), *between, claude.block(9900, "m", "Hi", "end_turn"))
    assert column(session["requests"], "stopReason") == ["aborted", "stop"]
    assert column(session["turns"], "ending") == ["aborted", "completed"]
    assert (session["requests"][1]["turn"], session["requests"][1]["durationMs"]) == (2, 890)


@pytest.mark.parametrize(
    "records",
    [
        [claude.prompt(0), claude.record("system", 900, subtype="api_error", retryInMs=500)],
        [
            pi.header(),
            pi.prompt(0),
            pi.failure(0, 900),
            {"type": "custom", "customType": "turnclock.backoff", "timestamp": stamp(900)},
        ],
    ],
)
def test_a_log_that_ends_between_two_attempts_is_unfinished(records):
    session = read(*records)
    assert (session["session"]["ending"], session["timing"]["failedRequests"]) == ("unfinished", 1)


def test_an_interrupt_that_is_logged_as_an_error_is_no_failure():
    session = read(
        pi.header(),
        pi.prompt(0),
        pi.reply(0, 10, pi.call("a")),
        pi.result(900, "a", text="building\n\nCommand aborted", isError=True),
        pi.failure(900, 910, "Request was aborted."),
    )
    totals = session["withSubagents"]
    assert (totals["failedRequests"], totals["toolErrors"]) == (0, 0)
    assert session["session"]["ending"] == "aborted"


def test_a_lost_reply_is_a_blind_spot_and_keeps_a_gate_from_passing(cli):
    session = read(
        claude.prompt(0),
        claude.block(1000, "m", THINKING),
        claude.record("system", 3000, subtype="stop_hook_summary", parentUuid="lost"),
    )
    assert (session["session"]["ending"], session["timing"]["modelMs"]) == ("completed", 3000)
    assert "lost-replies" in column(session["blindSpots"], "code")
    assert cli("check", "log.jsonl", "--max", "empty-stops=0").code == 3


def test_a_lost_result_is_no_unfinished_call_in_any_format():
    session = read(pi.header(), pi.prompt(0), pi.reply(0, 1, pi.call("a")), pi.reply(5, 6, "Done"))
    assert session["findings"] == []
    assert "lost-results" in column(session["blindSpots"], "code")


def test_hours_of_missing_records_are_not_active_time():
    session = read(
        claude.prompt(0),
        claude.block(1000, "m1", claude.call("a"), "tool_use"),
        claude.result(10_801_000, "b", parentUuid="lost"),
        claude.block(10_802_000, "m2", "Done", "end_turn"),
    )
    assert (session["timing"]["activeMs"], session["bounds"]["activeAtMostMs"]) == (
        2000,
        10_802_000,
    )


@pytest.mark.parametrize(
    "notice", ["Stop hook feedback:\nRun the tests", "<system-reminder>Be brief</system-reminder>"]
)
def test_a_notice_in_the_users_role_starts_no_turn(notice):
    for session in (
        read(claude.prompt(0), claude.block(1, "m", "Hi"), claude.prompt(2000, notice)),
        read(pi.header(), pi.prompt(0), pi.reply(0, 1, "Hi"), pi.prompt(2000, notice)),
    ):
        assert column(session["turns"], "prompt") == ["Go"]


def test_queued_system_lines_are_no_part_of_a_prompt():
    text = "System: [2026-10-06 10:59 GMT+2] Exec done\n\n[Tue 2026-10-06 11:00 GMT+2] [a] Go on"
    assert read(pi.header(), pi.prompt(0, text))["session"]["title"] == "[a] Go on"


def codex_task(*records, policy="on-request"):
    return read(
        codex.meta(0, "0.142.0"),
        codex.event(0, "task_started"),
        codex.line(0, "turn_context", approval_policy=policy),
        codex.event(0, "user_message", message="Go"),
        *records,
    )


def test_codex_calls_that_queue_behind_one_prompt_share_its_wait():
    def command(id):
        return codex.item(1000, "function_call", name="exec_command", call_id=id, arguments="{}")

    def output(at, id, seconds):
        text = f"Wall time: {seconds} seconds\nOutput:"
        return codex.item(at, "function_call_output", call_id=id, output=text)

    session = codex_task(
        command("a"), command("b"), output(605_000, "a", 4), output(611_000, "b", 10)
    )
    assert (session["breakdown"]["userMs"], session["timing"]["toolWallMs"]) == (600_000, 10_000)
    assert session["bounds"]["activeAtMostMs"] == 611_000


def escalated(at):
    arguments = '{"cmd": "make", "sandbox_permissions": "require_escalated"}'
    return codex.item(at, "function_call", name="exec_command", call_id="a", arguments=arguments)


def test_a_codex_approval_that_was_interrupted_is_no_tool_time():
    text = "Wall time: 900.0 seconds\naborted by user"
    output = codex.item(901_000, "function_call_output", call_id="a", output=text)
    session = codex_task(escalated(1000), output)
    assert (session["breakdown"]["userMs"], session["timing"]["toolWallMs"]) == (900_000, 0)


def test_the_time_before_an_escalated_codex_command_is_a_wait():
    """Codex leaves 150 ms of a command's start out of its duration."""
    ran = {"call_id": "a", "exit_code": 0, "duration": {"secs": 4, "nanos": 0}}
    session = codex_task(
        escalated(1000),
        codex.event(605_000, "exec_command_end", **ran),
        codex.item(605_000, "function_call_output", call_id="a", output="ok"),
    )
    assert (session["breakdown"]["userMs"], session["timing"]["toolWallMs"]) == (599_850, 4150)


def test_a_subagents_message_that_cuts_into_a_codex_reply_is_no_failure():
    session = codex_task(
        codex.said(1000),
        codex.count(1000, 9, 9),
        codex.item(2000, "reasoning"),
        codex.count(3000, 9, 9),
        codex.item(3000, "agent_message"),
        codex.said(4000),
        codex.count(4000, 18, 9),
    )
    assert column(session["requests"], "stopReason") == ["stop", "aborted", "stop"]


def test_a_codex_turn_that_went_on_after_an_error_did_not_end_in_it():
    session = codex_task(
        codex.event(500, "error", message="Failed to save the history"),
        codex.said(1000),
        codex.count(1000, 9, 9),
        codex.event(1000, "task_complete"),
    )
    assert (session["session"]["ending"], session["timing"]["failedRequests"]) == ("completed", 0)


def test_a_codex_review_that_ends_with_its_findings_is_complete():
    session = codex_task(
        codex.event(0, "entered_review_mode"),
        codex.event(60_000, "exited_review_mode"),
        codex.item(60_000, "message", role="user", content=[{"text": "<user_action>"}]),
        codex.said(60_000),
        codex.event(60_000, "task_complete"),
    )
    assert (session["session"]["ending"], session["timing"]["failedRequests"]) == ("completed", 0)


def test_the_time_until_a_codex_hooks_prompt_is_the_hooks():
    session = codex_task(
        codex.said(1000),
        codex.count(1000, 9, 9),
        codex.item(31_000, "message", role="user", content=[{"text": "<hook_prompt>Go on"}]),
    )
    assert session["breakdown"]["hooksMs"] == 30_000


def test_codexs_first_turn_began_before_its_log():
    closing = codex.event(1000, "task_complete", duration_ms=4000, last_agent_message="Done")
    session = codex_task(codex.said(1000), codex.count(1000, 9, 9), closing)
    assert session["turns"][0]["activeMs"] == 4000


def copilot(at, kind, **data):
    return {
        "type": kind,
        "timestamp": stamp(at),
        "id": f"{kind}{at}",
        "parentId": None,
        "data": data,
    }


def copilot_call(*between, name="bash", version="1.0.78"):
    return read(
        copilot(0, "session.start", sessionId="s", copilotVersion=version),
        copilot(0, "user.message", content="Go"),
        copilot(0, "assistant.turn_start"),
        copilot(
            1000,
            "assistant.message",
            outputTokens=70,
            toolRequests=[{"toolCallId": "a", "name": name}],
        ),
        copilot(1000, "tool.execution_start", toolCallId="a"),
        *between,
    )


def test_copilots_hooks_are_no_part_of_its_calls():
    session = copilot_call(
        copilot(1000, "hook.start", hookInvocationId="1", hookType="preToolUse"),
        copilot(2000, "hook.end", hookInvocationId="1"),
        copilot(5000, "hook.start", hookInvocationId="2", hookType="postToolUse"),
        copilot(7000, "hook.end", hookInvocationId="2"),
        copilot(7000, "tool.execution_complete", toolCallId="a", success=True),
        copilot(7000, "user.message", content="<skill-context>…</skill-context>", source="skill-a"),
    )
    assert (session["breakdown"]["hooksMs"], session["timing"]["toolWallMs"]) == (3000, 3000)
    assert len(session["turns"]) == 1


def test_a_permission_that_was_never_given_is_a_wait_until_the_abort():
    session = copilot_call(
        copilot(1000, "permission.requested", requestId="r"), copilot(901_000, "abort")
    )
    assert (session["breakdown"]["userMs"], session["timing"]["toolWallMs"]) == (900_000, 0)


def test_a_copilot_call_goes_on_running_while_another_asks_for_permission():
    asked = copilot(
        2000, "permission.requested", requestId="r", permissionRequest={"toolCallId": "b"}
    )
    assert copilot_call(asked, copilot(61_000, "abort"))["timing"]["toolWallMs"] == 60_000


def test_an_early_copilot_logs_no_approvals_so_a_long_edit_was_waiting():
    ended = copilot(901_000, "tool.execution_complete", toolCallId="a", success=True)
    assert copilot_call(ended, name="edit", version="0.0.350")["timing"]["toolWallMs"] == 100


def test_a_copilot_that_never_shut_down_has_output_but_no_input_or_cost():
    usage = copilot_call()["usage"]
    assert (usage["outputTokens"], usage["inputTokens"], usage["costUsd"]) == (70, None, None)


def test_opencodes_approval_wait_and_snapshot_are_no_tool_time():
    state = {"status": "completed", "time": {"start": T0 + 1000, "end": T0 + 901_000}}
    parts = [
        {"type": "tool", "tool": "edit", "state": state},
        {"type": "step-finish", "id": f"prt_{(T0 + 901_000) % 2**36 << 12:012x}", "snapshot": "a1"},
    ]
    reply = {"role": "assistant", "time": {"created": T0, "completed": T0 + 901_500}}
    session = read({"info": {"id": "ses_1"}, "messages": [{"info": reply, "parts": parts}]})
    assert (session["timing"]["toolWallMs"], session["breakdown"]["userMs"]) == (100, 899_900)
    assert session["hooks"]["snapshot"]["totalMs"] == 500


def opencode_call(tool, asked, start, end):
    """The arguments have 100 bytes."""
    time = {"start": T0 + start, "end": T0 + end}
    state = {"status": "completed", "input": {"a": "x" * 91}, "output": "ok", "time": time}
    name = f"prt_{(T0 + asked) % 2**36 << 12:012x}"
    return {"type": "tool", "id": name, "callID": name, "tool": tool, "state": state}


@pytest.mark.parametrize(
    ("version", "writing_ms", "ms", "precision"),
    [
        ("1.18.25", 0, 910, "inferred"),
        ("1.18.25", 300, 610, "inferred"),
        ("1.18.25", 1000, 10, "inferred"),
        ("1.18.26", 0, 10, "measured"),
    ],
)
def test_a_moved_start_is_undone_at_the_pace_of_the_sessions_other_calls(
    version, writing_ms, ms, precision
):
    parts = [opencode_call("read", 0, writing_ms, 1000), opencode_call("bash", 2000, 2900, 2910)]
    reply = {"role": "assistant", "time": {"created": T0, "completed": T0 + 3000}}
    info = {"id": "ses_1", "version": version}
    command = read({"info": info, "messages": [{"info": reply, "parts": parts}]})["toolEvents"][1]
    assert (command["durationMs"], command["precision"]) == (ms, precision)


def qwen(at, kind, parent, **fields):
    ids = {"uuid": f"q{at}", "parentUuid": parent, "sessionId": "q"}
    return {"type": kind, "timestamp": stamp(at), "message": {"parts": []}} | ids | fields


def qwen_event(name, **fields):
    event = {"event.name": f"qwen-code.{name}", "duration_ms": 1000} | fields
    return qwen(1000, "system", "q0", systemPayload={"uiEvent": event})


def test_qwens_lost_reply_is_no_empty_stop():
    records = qwen(0, "user", None), qwen_event("api_response"), qwen(9000, "user", "lost")
    assert read(*records)["timing"]["emptyStops"] == 0


def test_qwens_stream_without_a_finish_is_a_failure_and_no_empty_stop():
    events = (qwen_event("api_response", input_token_count=count) for count in (0, 900))
    timing = read(qwen(0, "user", None), *events)["timing"]
    assert (timing["failedRequests"], timing["retriedRequests"]) == (1, 1)


def test_qwen_gives_up_after_an_error_event():
    session = read(qwen(0, "user", None), qwen_event("api_error", error_type="APIError"))
    assert session["session"]["ending"] == "error"


@pytest.mark.parametrize("status, ending", [(None, "unfinished"), (400, "error")])
def test_qwen_tries_again_after_a_cut_stream(status, ending):
    session = read(qwen(0, "user", None), qwen_event("api_error", status_code=status))
    assert session["session"]["ending"] == ending


def test_a_gemini_reply_whose_calls_are_still_to_be_written_is_no_empty_stop():
    session = read(
        {"sessionId": "g", "projectHash": "p", "startTime": stamp(0)},
        {"id": "1", "type": "user", "timestamp": stamp(0), "content": "Go"},
        {"id": "2", "type": "gemini", "timestamp": stamp(9), "tokens": {"input": 9}, "model": "m"},
    )
    assert (session["timing"]["emptyStops"], session["session"]["ending"]) == (0, "unfinished")
