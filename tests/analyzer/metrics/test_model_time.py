import random

import pytest

from tests.builders import pi, read, write
from turnclock.analyzer.metrics.model_time import split
from turnclock.analyzer.model.table import Rows


def records(seed, wait=2000, pace=60, count=60, noise=0.15, stall=90_000, mean_output=5.3):
    """A synthetic session, and the true ms of waiting and writing in it."""
    chance, at, rows, waited, wrote = random.Random(seed), 0, [pi.header(), pi.prompt(0)], 0, 0
    for number in range(count):
        output = round(chance.lognormvariate(mean_output, 0.9))
        waiting = wait * chance.lognormvariate(0, noise)
        writing = output * 1000 / pace * chance.lognormvariate(0, noise)
        took = round(waiting + writing) + (stall if number == count // 3 else 0)
        rows.append(pi.reply(at, at + took, pi.call(f"c{number}"), output=output))
        rows.append(pi.result(at + took + 10, f"c{number}", 10))
        at, waited, wrote = at + took + 10, waited + waiting, wrote + writing
    return rows, waited, wrote


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize(("wait", "pace"), [(2000, 60), (8000, 50), (1200, 90)])
def test_each_part_is_within_15_percent_despite_noise_and_a_stall(seed, wait, pace):
    rows, waited, wrote = records(seed, wait, pace, count=120)
    session = read(*rows)
    time = session["modelTime"]
    assert time["precision"] == "inferred"
    assert time["waitingMs"] == pytest.approx(waited, rel=0.15)
    assert time["writingMs"] == pytest.approx(wrote, rel=0.15)
    assert time["otherMs"] == pytest.approx(90_000, rel=0.15)
    assert sum(ms for key, ms in time.items() if key != "precision") == session["timing"]["modelMs"]


def test_first_token_times_make_it_measured(cli):
    session = read(
        pi.header(),
        pi.prompt(0),
        pi.failure(0, 500),
        pi.reply(600, 3600, "Done", ttft=1000, usage={"input": 9, "output": 100, "reasoning": 25}),
    )
    parts = {"waitingMs": 1000, "writingMs": 2000, "failedMs": 500, "otherMs": 0}
    assert session["modelTime"] == {**parts, "precision": "measured"}
    said = "1.0s waiting (1 × 1.0s), 2.0s writing (50 tokens/s, 25% reasoning), 500ms failed"
    assert said in cli("report", "log.jsonl", "--details").words


@pytest.mark.parametrize(
    ("options", "reason"),
    [({"count": 5}, "too-few-requests"), ({"noise": 1.5}, "poor-fit")],
)
def test_no_split_is_given_where_none_holds(cli, options, reason):
    session = read(*records(1, **options)[0])
    time = session["modelTime"]
    assert (time["waitingMs"], time["writingMs"], time["precision"]) == (None, None, "unknown")
    assert time["otherMs"] == session["timing"]["modelMs"]
    assert session["modelTimeBasis"]["noSplit"] == reason
    assert "waiting and writing are unknown" in cli("report", "log.jsonl", "--details").words


@pytest.mark.parametrize(
    ("change", "factor"),
    [
        ({"wait": 5000}, "waitMs"),
        ({"pace": 30}, "paceMs"),
        ({"count": 120}, "requestsMs"),
        ({"mean_output": 6.2}, "replyLengthMs"),
    ],
)
def test_compare_names_the_factor_that_changed(cli, change, factor):
    for seed in range(4):
        write(*records(seed, stall=0)[0], name=f"base/{seed}.jsonl")
        write(*records(seed, stall=0, **change)[0], name=f"new/{seed}.jsonl")
    parts = cli("compare", "base", "new", "--format", "json").json["cases"][0]["modelTime"]
    assert parts[factor] == pytest.approx(parts["diffMs"], rel=0.15)
    assert sum(parts.values()) == 2 * parts["diffMs"]


def test_groups_pool_sessions_that_are_too_short_for_a_fit_of_their_own(cli):
    for seed in range(20):
        write(*records(seed, count=5, stall=0)[0], name=f"logs/{seed}.jsonl")
    for key in ("version", "week", "day"):
        (row,) = cli("report", "logs", "--by", key, "--format", "json").json["groups"]
        assert row["waitMs"] == pytest.approx(2000, rel=0.15)
        assert row["writingTokensPerSecond"] == pytest.approx(60, rel=0.15)
    assert cli("compare", "logs", "logs", "--format", "json").json["cases"][0]["modelTime"]


def table(count, **columns):
    """Requests that lie exactly on the line of 1 s and 10 ms a token."""
    rows = [{"outputTokens": n * 100, "durationMs": 1000 + n * 1000} for n in range(1, count + 1)]
    return [{"stopReason": "stop", "precision": "measured", **row, **columns} for row in rows]


@pytest.mark.parametrize("odd", [{"precision": "upperBound"}, {"stopReason": "aborted"}])
def test_upper_bounds_and_interrupted_requests_stay_out_of_the_fit(odd):
    found = split(Rows.of(table(10) + table(5, **odd)))
    assert (found.basis["requests"], found.time["waitingMs"], found.time["writingMs"]) == (
        10,
        10_000,
        55_000,
    )
    assert found.time["otherMs"] == 20_000


def test_a_models_rates_are_shares_of_its_requests(cli):
    write(
        pi.header(),
        pi.prompt(0),
        pi.failure(0, 500),
        pi.reply(500, 1500, pi.call("a"), output=100),
        pi.result(1500, "a", 0),
        pi.reply(1500, 2500, output=0),
        pi.prompt(3000),
        pi.reply(3000, 5000, "Done", output=300),
    )
    (row,) = cli("report", "log.jsonl", "--by", "model", "--format", "json").json["groups"]
    assert (row["failureRate"], row["emptyStopRate"], row["outputTokensPerSecond"]) == (
        0.25,
        0.25,
        100,
    )
    assert (row["maxMs"], row["maxIsUpperBound"]) == (2000, False)
