"""The edges of budgets and comparisons, where a slip would turn a verdict."""

import pytest

from tests.builders import pi, write
from turnclock.analyzer.verdicts.compare import case_level
from turnclock.analyzer.verdicts.compare.rows import Gate
from turnclock.analyzer.verdicts.stats import outliers


def reasons(cli, budget):
    (verdict,) = cli("check", "logs", "--max", budget, "--format", "json").json["verdicts"]
    return {doubt["reason"] for doubt in verdict["doubts"]}


@pytest.mark.parametrize(
    ("stop", "per_request", "per_session"),
    [("aborted", set(), {"aborted"}), ("toolUse", {"unfinished"}, {"unfinished"})],
)
def test_only_an_unfinished_run_casts_doubt_on_a_percentile_of_requests(
    cli, stop, per_request, per_session
):
    pi.run("logs/a.jsonl")
    content = [pi.call("a")] if stop == "toolUse" else ["Half"]
    write(pi.header(), pi.prompt(0), pi.reply(0, 5, *content, stopReason=stop), name="logs/b.jsonl")
    assert reasons(cli, "p50:request-time=1m") == per_request
    assert reasons(cli, "p50:tokens=1M") == per_session


def test_a_session_without_a_figure_casts_doubt_on_its_percentile_unless_it_has_no_request(cli):
    pi.run("logs/a.jsonl")
    write(pi.header(), name="logs/b.jsonl")
    assert "unknown" in reasons(cli, "p50:tokens=1M")
    assert "unknown" not in reasons(cli, "p50:request-time=1m")


def test_no_calls_make_a_rate_of_zero_but_no_requests_make_none(cli):
    write(pi.header(), name="logs/a.jsonl")
    budgets = ("--max", "rate:tool-errors=1%", "--max", "rate:failed-requests=1%")
    verdicts = cli("check", "logs", *budgets, "--format", "json").json["verdicts"]
    assert [verdict["value"] for verdict in verdicts] == [0, None]


def test_many_cases_share_the_rate_of_false_alarms():
    assert [case_level(cases) for cases in (1, 2, 10)] == pytest.approx([0.025, 0.025, 0.005])


@pytest.mark.parametrize(
    ("gate", "diff", "is_exceeded"),
    [("tokens=+10%", 5, False), ("tokens=+10%", 5.1, True), ("pass-rate=-10%", -0.2, True)],
)
def test_a_limit_is_exceeded_only_past_it_and_the_pass_rates_is_in_points(gate, diff, is_exceeded):
    assert (
        Gate.typed(gate).is_exceeded({"base": 50, "diff": diff, "unit": "count"}, {}) is is_exceeded
    )


def test_an_outlier_is_both_twice_the_median_and_far_outside_the_spread():
    assert outliers([100, 100, 100, 190, 210]) == [4]
    assert outliers([20, 60, 100, 250, 900]) == [4]


def test_a_comparison_says_how_far_a_figure_moved_and_marks_a_blind_spot_on_one_side(cli):
    for number in range(4):
        pi.run(f"base/{number}.jsonl", tokens=1000 + number)
        pi.run(f"new/{number}.jsonl", tokens=2000 + 2 * number, chars=5010)
    write(pi.header(), pi.prompt(0), pi.reply(0, 5, "Hi", context=0, output=0), name="new/x.jsonl")
    result = cli("compare", "base", "new", "--fail-on", "tokens=+10%", "--format", "json").json
    (case,) = result["cases"]
    assert "rose by 100.0%" in result["verdicts"][0]["message"]
    assert next(row for row in case["rows"] if row["metric"] == "tokens")["underBlindSpot"]
    assert [(c["name"], c["diff"]) for c in case["causes"]] == [("bash", 5000)]
    assert (result["new"]["lostRuns"], result["new"]["scripted"]) == (0, False)
