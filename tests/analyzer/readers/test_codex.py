import json
import os
import shutil

import turnclock
from tests.builders import (
    RECORDINGS,
    codex,
    column,
    log_of,
    read,
    recorded,
    session_of,
    stamp,
    write,
)


def opening(version, at=0):
    return codex.meta(at, version), codex.event(at, "task_started"), codex.event(at, "user_message")


def test_cached_tokens_are_taken_out_of_the_input():
    usage = {"input_tokens": 1000, "cached_input_tokens": 900, "output_tokens": 5}
    session = read(
        *opening("0.177.3"), codex.said(5), codex.line(9, "token_usage_record", usage=usage)
    )
    assert (session["usage"]["inputTokens"], session["timing"]["peakContextTokens"]) == (100, 1000)


def test_the_count_that_opens_a_turn_in_0_130_is_no_failure():
    reply = codex.event(300, "token_count", info=None), codex.said(900), codex.count(950, 70, 70)
    session = read(*opening("0.130.0"), *reply)
    assert column(session["requests"], "durationMs") == [950]


def test_a_compaction_can_be_a_turn_with_no_request():
    first = (
        codex.said(90),
        codex.count(100, 70, 70),
        codex.event(100, "task_complete", last_agent_message="Done"),
    )
    second = (
        codex.event(5000, "task_started"),
        codex.line(9000, "compacted"),
        codex.count(9000, 70, 0),
    )
    session = read(*opening("0.130.0"), *first, *second, codex.event(9000, "task_complete"))
    assert (session["timing"]["requests"], session["breakdown"]["compactionMs"]) == (1, 4000)
    assert session["session"]["ending"] == "completed"


def test_items_written_after_their_usage_belong_to_it():
    output = json.dumps({"output": "", "metadata": {"exit_code": 1, "duration_seconds": 2.0}})
    session = read(
        codex.meta(0, "0.46.0"),
        codex.event(0, "user_message"),
        codex.count(1000, 70, 70),
        codex.item(3100, "function_call", name="shell", call_id="c", arguments="{}"),
        codex.item(3100, "function_call_output", call_id="c", output=output),
        codex.line(3100, "turn_context"),
        codex.count(4000, 150, 80),
        codex.said(4000),
    )
    assert (session["timing"]["requests"], session["timing"]["emptyStops"]) == (2, 0)
    assert (session["timing"]["toolWallMs"], session["withSubagents"]["toolErrors"]) == (2000, 1)


def test_a_late_output_is_not_model_time_where_an_approval_could_explain_it():
    session = read(
        *opening("0.140.0"),
        codex.line(0, "turn_context", approval_policy="on-request"),
        codex.item(1000, "function_call", name="exec_command", call_id="c", arguments="{}"),
        codex.item(
            60_000, "function_call_output", call_id="c", output="Wall time: 1.0 seconds\nOutput:\n"
        ),
        codex.count(60_000, 70, 70),
    )
    assert session["timing"]["modelMs"] == 1000


def test_the_first_form_has_counts_but_no_times():
    state = {"record_type": "state"}
    session = read(
        {"id": "old", "timestamp": stamp(0), "instructions": None},
        state,
        {"type": "message", "role": "user", "content": [{"text": "Go"}]},
        {"type": "function_call", "name": "shell", "call_id": "c", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": "abc"},
        state,
        {"type": "message", "role": "assistant", "content": [{"text": "Done"}]},
    )
    timing = session["timing"]
    assert (timing["requests"], timing["tools"]["shell"]["outputChars"]) == (2, 3)
    assert {timing[key] for key in ("wallMs", "modelMs", "toolWallMs", "peakContextTokens")} == {
        None
    }


def test_a_parent_and_its_fork_in_one_file_are_two_sessions():
    parts = sorted(recorded("codex-0.140.0/fork_copy").rglob("*.jsonl"))
    write().write_bytes(b"".join(path.read_bytes() for path in parts))
    sessions = turnclock.analyze("log.jsonl")["sessions"]
    assert [(s["timing"]["requests"], s["copiedRequests"]) for s in sessions] == [(3, 0), (2, 3)]


def test_a_subagent_in_the_next_days_folder_is_found():
    shutil.copytree(recorded("codex-0.177.3/subagents"), "sessions", copy_function=shutil.copyfile)
    main, child, _ = sorted(write(name="x").parent.glob("sessions/*/*/*/*.jsonl"))
    (later := main.parent.with_name("26")).mkdir()
    child.rename(later / child.name)
    os.utime(main, (1_798_300_000, 1_798_300_000))
    assert len(session_of(main)["subagents"]) == 2


def test_exit_codes_and_rejected_arguments_are_tool_errors():
    calls = session_of(log_of("codex-0.177.3/tool_error"))["toolEvents"]
    assert column(calls, "isError") == [True, True, True, False]


def test_an_approval_is_a_wait_for_the_user():
    session = session_of(log_of("codex-0.177.3/interactive"))
    assert session["timing"]["toolWallMs"] < 1100 and session["breakdown"]["userMs"] > 6900


def test_the_output_limit_is_no_failure():
    assert (
        column(session_of(log_of("codex-0.177.3/max_tokens"))["requests"], "stopReason")[-1]
        == "length"
    )


def test_the_stream_cannot_count_requests():
    session = session_of(RECORDINGS / "codex-0.177.3/retry_visible/stream.jsonl")
    assert (session["timing"]["requests"], session["timing"]["retriedRequests"]) == (None, 3)
    assert session["usage"]["totalTokens"] == 34_922 + 1031


def test_answers_to_questions_are_matched_by_label_whatever_their_order():
    asked = [
        {"id": "a", "question": "Colour?", "options": [{"label": "Red"}, {"label": "Blue"}]},
        {"id": "b", "question": "Size?", "options": [{"label": "Small"}]},
    ]
    answers = {"answers": {"b": {"answers": ["Small"]}, "a": {"answers": ["Blue"]}}}
    session = read(
        codex.meta(0, "0.140.0"),
        codex.event(0, "user_message"),
        codex.item(
            100,
            "function_call",
            name="request_user_input",
            call_id="q",
            arguments=json.dumps({"questions": asked}),
        ),
        codex.item(5100, "function_call_output", call_id="q", output=json.dumps(answers)),
    )
    assert [(q["question"], q["answer"]) for q in session["questions"]] == [
        ("Colour?", "Blue"),
        ("Size?", "Small"),
    ]
    assert (session["breakdown"]["userMs"], session["timing"]["toolWallMs"]) == (5000, 0)
