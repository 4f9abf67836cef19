"""What Harbor's converters write, beyond the cases."""

import shutil

import turnclock
from tests.builders import ROOT, column, session_of, write

CASES = ROOT / "tests/cases/agents"


def said(text="Done", tokens=100, **fields):
    return {"source": "agent", "message": text, "metrics": {"prompt_tokens": tokens}} | fields


def asked(text="Go", **fields):
    return {"source": "user", "message": text} | fields


def trajectory(*steps, name="trajectory.json", writer="terminus-2", **fields):
    head = {"schema_version": "ATIF-v1.7", "session_id": "t", "agent": {"name": writer}}
    return write(head | {"steps": steps} | fields, name=name)


def test_a_continuation_is_a_part_of_its_trajectory():
    """The files may have been renamed since."""
    trajectory(asked(), said(), name="a.json", continued_trajectory_ref="trajectory.cont-1.json")
    assert column(session_of(".")["warnings"], "code") == ["missing-continuation"]
    totals = {"total_prompt_tokens": 150}
    steps = said(is_copied_context=True), said(tokens=50)
    trajectory(*steps, name="a.cont-1.json", final_metrics=totals)
    session = session_of(".")
    assert (session["usage"]["totalTokens"], session["warnings"]) == (150, [])


def test_claude_codes_subagents_notes_and_failures_are_told_from_its_replies():
    aside = {"extra": {"is_sidechain": True, "agent_id": "a"}}
    steps = [
        *(asked(), asked("Look", **aside), said(**aside)),
        *(said(""), asked("Your response above was cut off.")),
        *(
            asked("This session is being continued"),
            said("API Error: 400", 0, model_name="<synthetic>"),
        ),
    ]
    session = session_of(trajectory(*steps))
    assert column(session["requests"], "failure") == ["connection", "bad-request"]
    assert [len(session[key]) for key in ("turns", "subagents", "compactions")] == [1, 1, 1]


def test_a_reply_that_is_split_into_its_usage_and_its_calls_is_one_request():
    calls = {"source": "agent", "tool_calls": [{"function_name": "bash"}]}
    timing = session_of(trajectory(asked(), said(""), calls))["timing"]
    assert (timing["requests"], timing["emptyStops"]) == (1, 0)


def test_no_trajectory_shows_that_there_was_no_empty_reply(cli):
    assert cli("check", trajectory(asked(), said()), "--max", "empty-stops=0").code == 3


def test_a_trial_of_an_agent_without_ids_counts_once_but_another_run_beside_it_stays():
    for folder in ("trial/agent", "others"):
        trajectory(asked(), said(), name=f"{folder}/trajectory.json", writer="mini-swe-agent")
        shutil.copy(CASES / "mini-1/v1.traj.json", folder)
    formats = [
        sorted(session["session"]["format"] for session in turnclock.analyze(folder)["sessions"])
        for folder in ("trial", "others")
    ]
    assert formats == [["mini-swe-agent"], ["atif", "mini-swe-agent"]]


def test_a_task_that_begins_with_a_tag_is_a_turn():
    steps = [asked("<task>One</task>"), said(), asked("<task>Two</task>"), said()]
    assert len(session_of(trajectory(*steps))["turns"]) == 2


def test_totals_stand_in_for_steps_without_usage_also_after_copied_context():
    steps = asked(is_copied_context=True), asked(), said(metrics=None)
    log = trajectory(*steps, final_metrics={"total_prompt_tokens": 5000})
    assert session_of(log)["usage"]["totalTokens"] == 5000


def at(seconds):
    return {"timestamp": f"2026-01-01T00:00:{seconds:02}Z"}


def test_an_interrupted_reply_lasts_until_the_interrupt():
    interrupt = asked("[Request interrupted by user]", **at(7))
    session = session_of(trajectory(asked(**at(0)), said(**at(2)), interrupt))
    assert (session["timing"]["activeMs"], session["session"]["ending"]) == (7000, "aborted")


def test_a_turn_that_stopped_at_its_calls_may_have_lasted_until_the_next_prompt(cli):
    call = {"tool_call_id": "c", "function_name": "bash", "arguments": {}}
    steps = asked(**at(0)), said(tool_calls=[call], **at(1)), asked("On", **at(9)), said(**at(10))
    path = trajectory(*steps)
    for budget in ("active-time", "turn-time"):
        assert [cli("check", path, "--max", f"{budget}={s}s").code for s in (5, 11)] == [3, 0]


def test_a_trajectory_that_begins_with_a_reply_lacks_its_start():
    assert column(session_of(trajectory(said()))["warnings"], "code") == ["missing-start"]


def test_the_history_that_gemini_repeats_after_a_summary_is_no_new_work():
    summary = asked("<state_snapshot>So far</state_snapshot>", **at(5))
    again = {"source": "agent", "message": "Got it."} | at(5), asked(**at(5))
    session = session_of(trajectory(asked(**at(0)), said(**at(1)), summary, *again, said(**at(6))))
    assert [len(session[key]) for key in ("turns", "requests", "compactions")] == [1, 2, 1]
    assert session["compactions"][0]["durationMs"] == 4000


def test_a_cut_replys_output_is_unknown():
    steps = asked(), said(""), asked("Your response above was cut off."), said()
    for step in steps[1::2]:
        step["metrics"]["completion_tokens"] = 1
    assert column(session_of(trajectory(*steps))["requests"], "outputTokens") == [None, 1]
