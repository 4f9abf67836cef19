import json
from pathlib import Path

from tests.builders import column, log_of, session_of, stamp


def document(*messages, indent=2):
    header = {"sessionId": "g", "projectHash": "p", "startTime": stamp(0)}
    Path("session-1.json").write_text(json.dumps(header | {"messages": messages}, indent=indent))
    return session_of("session-1.json")


def message(kind, at, content="", tokens=None, **fields):
    return {
        "id": f"m{at}",
        "type": kind,
        "timestamp": stamp(at),
        "content": content,
        "tokens": tokens,
    } | fields


def test_the_single_document_joins_calls_that_an_info_record_split_off():
    call = {"id": "c", "name": "ls", "status": "success", "timestamp": stamp(5000)}
    messages = (
        message("user", 0, "Go"),
        message(
            "gemini", 1000, "Looking", {"input": 100, "cached": 60, "output": 5, "thoughts": 7}
        ),
        message("info", 2000, "An update is available"),
        message("gemini", 5000, "", {"input": 0}, toolCalls=[call]),
        message("gemini", 5500, "Done", {"input": 200}),
    )
    for indent in (2, None):
        session = document(*messages, indent=indent)
        assert column(session["requests"], "durationMs") == [1000, 500]
        assert column(session["requests"], "outputTokens") == [12, 0]
        assert (session["timing"]["toolWallMs"], session["usage"]["inputTokens"]) == (4000, 240)


def test_one_bad_message_in_a_document_costs_that_message():
    good = message("gemini", 900, "Done", {"input": 5})
    session = document(message("user", 0, "Go"), message("gemini", 500, "x", "many"), good)
    assert (session["timing"]["requests"], len(session["warnings"])) == (1, 1)


def test_history_that_a_compaction_appends_starts_no_turn():
    session = session_of(log_of("gemini-0.72.0/compaction"))
    assert (len(session["turns"]), len(session["compactions"])) == (2, 1)


def test_a_summary_may_begin_with_the_models_notes():
    summary = "<scratchpad>\nNotes\n</scratchpad>\n\n<state_snapshot>\nDone\n</state_snapshot>"
    session = document(
        message("user", 0, "Go"),
        message("gemini", 1000, "Done", {"input": 100}),
        message("user", 9000, summary),
        message("user", 9001, "Go"),
        message("user", 20_000, "What is a <state_snapshot>?"),
    )
    assert (len(session["turns"]), len(session["compactions"])) == (2, 1)


def test_a_slow_rewind_is_not_guessed_to_be_a_failure_or_an_empty_stop():
    session = session_of(log_of("gemini-0.72.0/empty_first"))
    assert (session["requests"][0]["stopReason"], session["session"]["ending"]) == (None, "error")


def test_naming_the_main_file_brings_in_its_subagents():
    below = session_of(log_of("gemini-0.72.0/subagents"))["subagents"]
    assert [subagent["session"]["ending"] for subagent in below] == ["completed"] * 2


def test_a_non_zero_exit_is_a_tool_error():
    assert session_of(log_of("gemini-0.72.0/tool_error"))["toolEvents"][0]["isError"]
