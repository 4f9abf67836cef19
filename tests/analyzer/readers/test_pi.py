import turnclock
from tests.builders import ROOT, T0, column, log_of, pi, read, session_of, stamp, write


def test_parallel_calls_count_once_and_keep_their_own_lengths():
    session = read(
        pi.header(),
        pi.prompt(0),
        pi.reply(0, 1000, pi.call("a"), pi.call("b")),
        pi.result(4000, "a", 3000),
        pi.result(4000, "b", 500),
    )
    assert session["timing"]["toolWallMs"] == 3000
    assert session["timing"]["tools"]["bash"]["totalMs"] == 3500
    assert column(session["toolEvents"], "startedAtMs") == [1000, 1000]


def test_calls_that_ran_one_after_another_add_up():
    calls = pi.reply(0, 1000, pi.call("a"), pi.call("b"))
    session = read(
        pi.header(), pi.prompt(0), calls, pi.result(3000, "a", 2000), pi.result(4000, "b", 1000)
    )
    assert session["timing"]["toolWallMs"] == 3000


def test_without_durations_a_batch_bounds_each_call_but_its_wall_time_is_sure():
    calls = pi.reply(0, 1000, pi.call("a"), pi.call("b"))
    session = read(pi.header(), pi.prompt(0), calls, pi.result(4000, "a"), pi.result(4000, "b"))
    assert column(session["toolEvents"], "precision") == ["upperBound"] * 2
    assert session["bounds"]["toolWallAtLeastMs"] == 3000


def test_backoff_is_not_model_time_and_a_failure_has_no_usage():
    session = read(pi.header(), pi.prompt(0), pi.failure(0, 500), pi.reply(2500, 3000, "Hi"))
    failed = session["requests"][0]
    assert (session["timing"]["modelMs"], session["breakdown"]["retryWaitMs"]) == (1000, 2000)
    assert (failed["retried"], failed["backoffMs"]) == (True, 2000)
    assert (failed["contextTokens"], failed["outputTokens"]) == (None, None)


def test_a_failure_followed_by_a_prompt_was_not_retried():
    session = read(
        pi.header(), pi.prompt(0), pi.failure(0, 500), pi.prompt(9000), pi.reply(9000, 9500, "Hi")
    )
    assert session["timing"]["retriedRequests"] == 0
    assert session["breakdown"]["userMs"] == 8500
    assert column(session["turns"], "ending") == ["error", "completed"]


def test_only_a_finished_reply_with_nothing_in_it_is_an_empty_stop():
    replies = [
        pi.reply(0, 1),
        pi.reply(1, 2, " \n"),
        pi.reply(2, 3, {"type": "thinking", "thinking": "hm"}),
        pi.reply(3, 4, stopReason="toolUse"),
        pi.reply(4, 5, rawStopReason="pause_turn"),
        pi.reply(5, 6, stopReason="aborted"),
        pi.reply(6, 7, stopReason="length"),
    ]
    session = read(pi.header(), pi.prompt(0), *replies)
    assert column(session["requests"], "emptyStop") == [True] * 4 + [False] * 3


def test_calls_of_an_aborted_reply_never_ran():
    session = read(pi.header(), pi.prompt(0), pi.reply(0, 9, pi.call("a"), stopReason="aborted"))
    assert (session["toolEvents"], session["timing"]["failedRequests"]) == ([], 0)


def test_a_call_without_a_result_adds_no_time():
    session = read(pi.header(), pi.prompt(0), pi.reply(0, 9, pi.call("a")))
    assert session["toolEvents"][0]["endedAtMs"] is None
    assert (session["timing"]["toolWallMs"], session["session"]["ending"]) == (0, "unfinished")


def test_a_fork_leaves_out_its_copies_unless_asked():
    old, own = (pi.prompt(0), pi.reply(0, 10, "a")), (pi.prompt(6000), pi.reply(6000, 6020, "b"))
    for marker in ("parentSession", "branchedFrom"):
        fork = write(pi.header(5000, **{marker: "x"}), *old, *own)
        assert (session_of(fork)["timing"]["wallMs"], session_of(fork)["copiedRequests"]) == (20, 1)
        assert session_of(fork, include_copied=True)["timing"]["requests"] == 2


def test_entries_older_than_an_unmarked_header_are_the_sessions_own():
    assert read(pi.header(5000), pi.prompt(0), pi.reply(0, 10, "a"))["timing"]["requests"] == 1


def test_a_zero_cost_means_that_pi_knew_no_price():
    reply = pi.reply(0, 1, "a", usage={"input": 5, "output": 5, "cost": {"total": 0}})
    assert read(pi.header(), pi.prompt(0), reply)["usage"]["costUsd"] is None


def test_a_question_in_studio_is_a_wait_for_the_user():
    ask = pi.call(
        "q", "AskUserQuestion", questions=[{"question": "Which?", "options": [{"label": "A"}]}]
    )
    session = read(
        pi.header(),
        pi.prompt(0),
        pi.reply(0, 10, ask),
        pi.result(5010, "q", text='{"Which?": "A"}'),
    )
    assert session["questions"] == [{"question": "Which?", "options": ["A"], "answer": "A"}]
    assert (session["timing"]["toolWallMs"], session["breakdown"]["userMs"]) == (0, 5000)


def test_oh_my_pi_has_a_title_first_and_subagents_in_a_folder():
    main = write(
        {"type": "title", "title": "x"},
        pi.header(id="abc"),
        pi.prompt(0),
        pi.reply(0, 10, pi.call("t", "task")),
        pi.result(90, "t"),
        name="2026_abc.jsonl",
    )
    write(pi.header(10), pi.prompt(10), pi.reply(10, 80, "ok"), name="2026_abc/0-Explore.jsonl")
    assert session_of(main)["withSubagents"]["requests"] == 2


def test_openclaw_side_files_and_echoes_are_not_work():
    records = [
        pi.header(),
        pi.prompt(0),
        pi.reply(0, 10, "a"),
        pi.reply(10, 10, "a", model="delivery-mirror"),
    ]
    write(*records, name="logs/s.jsonl")
    write(pi.header(), *records[1:], name="logs/s.checkpoint.1.jsonl")
    write({"type": "session.started", "ts": stamp(0)}, name="logs/s.trajectory.jsonl")
    report = turnclock.analyze("logs")
    assert (report["totals"]["sessions"], report["totals"]["requests"], report["skipped"]) == (
        1,
        1,
        [],
    )


def test_a_compaction_after_a_long_pause_does_not_claim_the_pause():
    compaction = {"type": "compaction", "timestamp": stamp(3_600_000)}
    session = read(pi.header(), pi.prompt(0), pi.reply(0, 10, "a"), compaction)
    assert (session["compactions"][0]["durationMs"], session["timing"]["activeMs"]) == (None, 10)


def test_a_compactions_tokens_count_but_are_not_the_peak():
    session = session_of(log_of("pi-1.10.0/compaction"))
    assert session["timing"]["peakContextTokens"] == 190_633
    assert session["usage"]["inputTokens"] == 191_856 + 13 + 6 + 17 + 8


def test_the_example_for_other_agents_gives_a_full_report():
    example = ROOT / "examples" / "own-agent.jsonl"
    session = session_of(example)
    assert (session["timing"]["modelMs"], session["timing"]["toolWallMs"]) == (3000, 3000)
    assert set(column(session["requests"] + session["toolEvents"], "precision")) == {"measured"}
    assert (session["blindSpots"], session["timing"]["peakContextTokens"]) == ([], 1260)
    assert example.read_text() in (ROOT / "docs" / "own-agent.md").read_text()


def test_what_an_own_agent_leaves_out_is_unknown():
    reply = pi.reply(0, 2000, pi.call("a"), usage={"output": 5}, timestamp=T0 + 2000)
    session = read(pi.header(), pi.prompt(0), reply, pi.result(2100, "a", 100, text=None))
    assert (session["timing"]["modelMs"], session["usage"]["inputTokens"]) == (2000, None)
    assert column(session["toolEvents"], "outputChars") == [None]


def test_a_writer_may_leave_out_counts_of_zero():
    reply = pi.reply(0, 9, "Hi", usage={"cacheRead": 900, "output": 5})
    assert read(pi.header(), pi.prompt(0), reply)["usage"]["totalTokens"] == 905
