"""What the cost paid for, against sums that can be checked by hand."""

import pytest

import turnclock
from tests.builders import RECORDINGS, ROOT, pi, read, session_of
from tests.work import MINUTE, OUTPUT, READ, WRITE, Work
from turnclock.analyzer.model.report import threads


def test_each_part_of_the_context_is_priced_by_its_place_in_the_cache():
    session = Work(20_000).prompt().call(tokens=5000).call(tokens=1000).reply().read()
    assert session["spend"] == pytest.approx(
        {
            "startingPromptUsd": 20_000 * (WRITE + 2 * READ),
            "conversationUsd": 100 * (2 * WRITE + READ),
            "toolResultsUsd": 5000 * (WRITE + READ) + 1000 * WRITE,
            "outputUsd": 300 * OUTPUT,
            "lostCacheUsd": 0,
            "otherUsd": 0,
        },
        abs=1e-8,
    )


def test_a_lost_cache_is_in_no_other_part():
    warm, cold = (
        Work().prompt().call(tokens=5000).reply().prompt(pause).reply().read()["spend"]
        for pause in (MINUTE, 10 * MINUTE)
    )
    assert cold == pytest.approx(warm | {"lostCacheUsd": 25_100 * (WRITE - READ)}, abs=1e-8)


def test_a_long_first_prompt_is_conversation():
    spend = Work(30_000).prompt(text="word" * 10_000).reply().read()["spend"]
    assert (spend["startingPromptUsd"], spend["conversationUsd"]) == pytest.approx(
        (20_000 * WRITE, 10_000 * WRITE)
    )


def test_a_log_without_its_start_has_no_known_starting_prompt():
    session = Work(150_000, parentUuid="gone").prompt().reply().read()
    assert session["spend"]["startingPromptUsd"] is None
    assert session["spend"]["otherUsd"] == pytest.approx(150_000 * WRITE)
    assert session["contextSources"][0]["startingPrompt"] is None


def test_a_reply_without_an_output_count_is_not_taken_for_a_tool_result():
    work = Work().prompt().call(tokens=10, content="x" * 8000)
    work.records[1]["message"]["usage"]["output_tokens"] = 1
    work.records[1]["message"]["stop_reason"] = None
    work.context = 22_020
    (segment,) = work.reply().read()["contextSources"]
    assert segment["modelOutput"] == pytest.approx(2000, rel=0.02)


def test_an_unknown_cost_has_unknown_parts_and_a_logged_one_is_divided_without_prices():
    assert set(read(pi.header(), pi.reply(0, 1, "Hi"))["spend"].values()) == {None}
    usage = {"input": 500, "output": 100, "cost": {"total": 2.0}}
    spend = read(pi.header(), pi.reply(0, 1, "Hi", usage=usage))["spend"]
    assert (spend["startingPromptUsd"], spend["outputUsd"]) == (1, 1)


def test_the_parts_sum_to_the_cost_of_every_thread_and_of_the_totals():
    report = turnclock.analyze(RECORDINGS, ROOT / "sample_sessions" / "history")
    family = [thread for session in report["sessions"] for thread in threads(session)]
    pairs = [(own["spend"], own["withSubagents"]["costUsd"]) for own in family]
    assert len([cost for _, cost in pairs if cost]) > 100
    for spend, cost in [*pairs, (report["totals"]["spend"], report["totals"]["costUsd"])]:
        known = [usd for usd in spend.values() if usd is not None]
        assert (sum(known) if known else None) == pytest.approx(cost, abs=1e-6)
        assert min(known, default=0) >= 0


def test_what_a_compaction_leaves_is_no_starting_prompt():
    session = session_of(ROOT / "tests/cases/answers/start-after-compaction/session.jsonl")
    assert max(segment["startingPrompt"] for segment in session["contextSources"]) <= 12_000
