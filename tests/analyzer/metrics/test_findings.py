import pytest

import turnclock
from tests.builders import BAKERY, RECORDINGS, column, pi, read, session_of, stamp
from turnclock.analyzer.metrics.context import segments_of
from turnclock.analyzer.model.report import threads
from turnclock.analyzer.pipeline.discover import discover
from turnclock.analyzer.pipeline.read import read_whole

MODEL = "claude-sonnet-4-6"


def found(*records):
    return {f["code"]: f for f in read(pi.header(), pi.prompt(0), *records)["findings"]}


def steps(*calls, contexts=None):
    """A second per call, then the answer."""
    contexts = contexts or [1000] * (len(calls) + 1)
    for n, (command, text) in enumerate(calls):
        yield pi.reply(
            n * 1000,
            n * 1000 + 900,
            pi.call(f"c{n}", command=command),
            context=contexts[n],
            model=MODEL,
        )
        yield pi.result(n * 1000 + 1000, f"c{n}", 100, text)
    yield pi.reply(
        len(calls) * 1000, len(calls) * 1000 + 900, "Done", context=contexts[-1], model=MODEL
    )


@pytest.mark.parametrize(
    "recording",
    sorted(RECORDINGS.glob("*/sequential")) + sorted(RECORDINGS.glob("*/parallel")),
    ids=str,
)
def test_a_clean_run_gets_no_findings(recording):
    assert session_of(recording / "logs")["findings"] == []


def test_failures_cost_their_time_and_their_backoff():
    finding = found(pi.failure(0, 500, "429 rate limit"), pi.reply(2500, 2600, "Hi"))[
        "failed-requests"
    ]
    assert (finding["ms"], finding["line"], "rate limit" in finding["remedy"]) == (2500, 3, True)


def test_an_empty_stop_a_cut_reply_and_an_open_call_are_each_found():
    assert list(found(pi.reply(0, 9))) == ["empty-stop"]
    assert list(found(pi.reply(0, 9, "Half", stopReason="length"))) == ["output-limit"]
    assert list(found(pi.reply(0, 9, pi.call("a")))) == ["unfinished-call"]


@pytest.mark.usefixtures("any_saving_counts")
def test_bloat_is_priced_until_the_next_compaction():
    calls = [("make", "x" * 80_000), ("a", "1"), ("b", "2")]
    work = list(steps(*calls, contexts=[1000, 21_010, 21_030, 21_050]))
    compaction = {"type": "compaction", "timestamp": stamp(4000)}
    after = pi.reply(4000, 4900, "More", context=500, model=MODEL)
    assert found(*work, compaction, after)["context-bloat"]["tokens"] == 3 * 20_000


def test_a_cache_that_every_prompt_breaks_has_a_remedy_for_its_writer_and_for_its_user():
    usage = {"input": 5, "output": 5, "cacheWrite": 50_000}
    turns = [
        (pi.prompt(n), pi.reply(n, n + 1, "a", usage=usage, model=MODEL))
        for n in range(0, 800, 200)
    ]
    records = [record for turn in turns for record in turn]
    own = read(pi.header(turnclock={"version": "0.2.0"}), *records)["findings"]
    assert (own[0]["subject"], own[0]["tokens"]) == ("changing prompt", 150_000)
    assert "Move any clock" in own[0]["remedy"]
    assert "Update the agent" in read(pi.header(), *records)["findings"][0]["remedy"]


@pytest.mark.usefixtures("any_saving_counts")
def test_a_loop_is_found_but_checking_again_after_new_work_is_not():
    test = ("pytest", "1 failed")
    assert found(*steps(test, test, test))["repeated-call"]["ms"] == 200
    assert found(*steps(test, ("fix a", ""), test, ("fix b", ""), test)) == {}
    assert found(*steps(("date", "1"), ("date", "2"), ("date", "3"))) == {}


@pytest.mark.usefixtures("any_saving_counts")
def test_findings_are_ranked_by_what_is_at_stake():
    subjects = column(session_of(BAKERY)["findings"], "subject")
    assert subjects == ["Skill", "timeout", "inspect_design"]


def test_growth_goes_to_the_reply_and_then_to_results_by_size():
    calls = pi.reply(0, 1, pi.call("a", "read"), pi.call("b", "grep"), context=1000, output=100)
    results = pi.result(2, "a", 1, "x" * 2999), pi.result(2, "b", 1, "x" * 999)
    answer = pi.reply(2, 3, "ok", context=2100, output=20)
    later = pi.prompt(5), pi.reply(5, 6, "ok", context=2150)
    (segment,) = read(pi.header(), pi.prompt(0), calls, *results, answer, *later)["contextSources"]
    assert (segment["startingPrompt"], segment["modelOutput"], segment["userText"]) == (
        1000,
        120,
        30,
    )
    assert (segment["tools"], segment["estimate"]) == ({"read": 750, "grep": 250}, True)


def test_the_largest_stretch_of_context_is_the_peak():
    family = [
        t
        for s in turnclock.analyze(RECORDINGS)["sessions"]
        for t in threads(s)
        if t["contextSources"]
    ]
    assert any(len(thread["contextSources"]) > 1 for thread in family)
    for thread in family:
        assert (
            max(column(thread["contextSources"], "contextTokens"))
            == thread["timing"]["peakContextTokens"]
        )


def test_the_shares_of_the_sources_add_up_before_any_rounding():
    logs = discover([RECORDINGS]).logs
    sessions = [session for log in logs for session in read_whole(log, False)]
    segments = [segment for session in sessions for segment in segments_of(session, 0)]
    assert len(segments) > 140
    for segment in segments:
        assert sum(segment.sources.values()) == pytest.approx(segment.peak.context)
        assert min(segment.sources.values()) >= 0


def test_a_context_that_shrinks_keeps_its_starting_prompt():
    first = pi.reply(0, 1, pi.call("a", "read"), context=1000, output=0), pi.result(2, "a", 1)
    shrunk = [
        pi.reply(n, n + 1, pi.call(f"{n}", "grep"), context=size, output=0)
        for n, size in ((2, 3000), (4, 2000), (6, 4000))
    ]
    (segment,) = read(pi.header(), *first, *shrunk)["contextSources"]
    assert (segment["startingPrompt"], segment["tools"]) == (1000, {"grep": 2000, "read": 1000})
