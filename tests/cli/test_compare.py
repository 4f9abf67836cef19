import json
import random
import re
from math import inf

import jsonschema
import pytest
from junitparser import JUnitXml

from benchmarks.false_alarms import failure_rate
from tests.builders import BAKERY, ROOT, column, pi, write
from turnclock.analyzer.verdicts.stats import p_greater


def side(name, tokens, **options):
    for number, count in enumerate(tokens):
        pi.run(f"{name}/{number}.jsonl", tokens=count, **options)
    return name


def rows(cli, *arguments):
    (case,) = cli("compare", *arguments, "--format", "json").json["cases"]
    return {row["metric"]: row for row in case["rows"]}


USUAL, MORE = [1000, 1010, 1020, 1030], [1200, 1210, 1220, 1230]


@pytest.fixture
def stats():
    """At the top of the file, every worker would spend seconds on this import."""
    from scipy import stats

    return stats


def test_the_rank_test_agrees_with_scipy(stats):
    chance = random.Random(1)
    for _ in range(60):
        base, new = ([chance.random() for _ in range(chance.randint(1, 18))] for _ in range(2))
        theirs = stats.mannwhitneyu(new, base, alternative="greater", method="exact")
        assert p_greater(base, new) == pytest.approx(theirs.pvalue)


def test_the_rank_test_is_exact_with_ties(stats):
    chance, every_split = random.Random(2), stats.PermutationMethod(n_resamples=inf)
    for _ in range(15):
        base, new = (chance.choices(range(3), k=chance.randint(2, 5)) for _ in range(2))
        theirs = stats.mannwhitneyu(new, base, alternative="greater", method=every_split)
        assert p_greater(base, new) == pytest.approx(theirs.pvalue)


def test_many_runs_use_the_normal_approximation(stats):
    base, new = (random.Random(seed).choices(range(30), k=100) for seed in (3, 4))
    theirs = stats.mannwhitneyu(new, base, alternative="greater", method="asymptotic")
    assert p_greater(base, new) == pytest.approx(theirs.pvalue)


def test_identical_arms_rarely_raise_an_alarm_over_all_cases():
    assert failure_rate(cases=3, runs=5, spread=0.3, factor=1, trials=200) <= 0.05


def test_the_table_has_medians_marks_a_legend_and_the_cause(cli):
    out = cli("compare", side("a", USUAL), side("b", MORE, tool_ms=900)).out
    assert re.search(r"Metric +a +b +Diff +Change\nPass rate +4/4 +4/4 +0 +0% +⚪", out)
    assert re.search(r"Tokens +1\.0k +1\.2k +\+200 +\+19\.7% +🔴", out)
    assert "bash +800ms" in out and "🟢 better · 🔴 worse · ⚪ no change" in out
    assert rows(cli, "b", "a")["tokens"]["mark"] == "better"


def test_a_difference_under_the_noise_floor_is_no_change(cli):
    sides = side("a", USUAL), side("b", USUAL, ms=1040)
    assert rows(cli, *sides)["model-time"]["mark"] == "same"
    assert cli("compare", *sides, "--fail-on", "model-time=+1%").code == 0
    assert rows(cli, *sides, "--noise-floor", "10ms")["model-time"]["mark"] == "worse"


@pytest.mark.parametrize(
    ("base", "new", "limit", "code"),
    [
        (USUAL, MORE, "+10%", 1),
        (USUAL, MORE, "+150", 1),
        (USUAL, MORE, "+25%", 0),
        (MORE, USUAL, "+10%", 0),
        (USUAL[:3], MORE[:3], "+10%", 3),
        (USUAL[:1], USUAL[1:2], "+10%", 0),
        (USUAL, [900, 1300, 1400, 950], "+10%", 3),
        (USUAL, MORE, "-10%", 2),
        (USUAL, MORE, "lots", 2),
    ],
)
def test_fail_on_gives_each_exit_code(cli, base, new, limit, code):
    assert (
        cli("compare", side("a", base), side("b", new), "--fail-on", f"tokens={limit}").code == code
    )


def test_with_too_few_runs_the_difference_is_shown_but_not_marked(cli):
    ran = cli("compare", side("a", [1000] * 2), side("b", [2000] * 2))
    assert ran.code == 0 and "+100.0%" in ran.out and "cannot be told from noise" in ran.out


def test_a_null_figure_is_inconclusive(cli):
    assert cli("compare", side("a", USUAL), side("b", USUAL), "--fail-on", "cost=+10%").code == 3


def test_failing_early_does_not_look_like_a_win(cli):
    sides = side("a", MORE), side("b", USUAL, stop="error")
    table = rows(cli, *sides)
    assert "better" not in column(table.values(), "mark") and table["tokens"]["mark"] == "withheld"
    assert cli("compare", *sides, "--fail-on", "tokens=+10%").code == 3
    assert cli("compare", *sides, "--fail-on", "pass-rate=-10%").code == 1


def test_failures_compare_as_rates(cli):
    side("b", USUAL)
    pi.run("b/0.jsonl", stop="error")
    assert rows(cli, side("a", USUAL), "b")["failed-requests"]["new"] == 0.25


def test_an_outlier_is_named_with_its_cause_and_both_medians(cli):
    side("b", [1000, 2000, 3000])
    pi.run("b/big.jsonl", tokens=752_000, chars=2_300_000)
    out = cli("compare", side("a", USUAL), "b").out
    assert (
        "b/big.jsonl, 752k tokens: one call returned 2.3M chars; "
        "median 2.5k with outliers, 2.0k without" in out
    )


@pytest.mark.parametrize("saved", ["base.json", "base.jsonl"])
def test_a_saved_report_is_as_good_as_its_logs(cli, saved):
    cli("report", side("a", USUAL), "--summary", "--redact", "-o", saved)
    assert rows(cli, saved, side("b", MORE)) == rows(cli, "a", "b")


def test_a_cut_baseline_is_refused(cli, tmp_path):
    (tmp_path / "base.json").write_text(cli("report", BAKERY, "--format", "json").out[:900])
    assert cli("compare", "base.json", BAKERY).code == 2


def test_the_sides_are_not_deduplicated_against_each_other(cli):
    assert rows(cli, BAKERY, BAKERY)["requests"]["new"] == 31


def test_its_json_fits_the_schema_and_its_junit_is_read(cli):
    ran = cli(
        "compare",
        side("a", USUAL),
        side("b", MORE),
        "--fail-on=tokens=+5%",
        "--format",
        "json",
        "-o",
        "c.xml",
    )
    jsonschema.validate(ran.json, cli("schema", "compare").json)
    assert JUnitXml.fromfile("c.xml").failures == 1


def test_what_the_first_release_saved_still_opens(cli):
    released = ROOT / "tests" / "released" / "1"
    for saved in ("report.json", "result.json", "session.jsonl"):
        table = rows(cli, released / saved, released / "session.jsonl")
        assert (table["requests"]["base"], table["failed-requests"]["base"]) == (4, 1)
        assert table["wall-time"]["diff"] == 0


def test_a_gate_on_a_figure_that_the_new_logs_hide_is_inconclusive(cli):
    for number in range(4):
        replies = (pi.reply(0, 1, pi.call("a"), usage=None), pi.reply(2, 3, "Done", context=900))
        records = (pi.header(), pi.prompt(0), replies[0], pi.result(2, "a", 1), replies[1])
        write(*records, name=f"new/{number}.jsonl")
    arguments = ("compare", side("base", USUAL), "new", "--fail-on", "tokens=+10%")
    assert (cli(*arguments).code, cli(*arguments, "--allow", "blind-spot").code) == (3, 0)
    assert rows(cli, "base", "new")["tokens"]["mark"] == "withheld"


@pytest.mark.parametrize(("failing", "code"), [(0, 0), (3, 3), (4, 1)])
def test_a_pass_rate_that_fell_past_its_limit_never_passes(cli, failing, code):
    side("new", USUAL)
    side("new", USUAL[:failing], stop="error")
    assert cli("compare", side("base", USUAL), "new", "--fail-on", "pass-rate=-10%").code == code


def test_a_gate_that_measured_nothing_says_so(cli):
    base, idle = side("base", USUAL), write(pi.header(), pi.prompt(0))
    assert (
        "bsh was never called" in cli("compare", base, base, "--fail-on", "tool-calls:bsh=+1").words
    )
    assert cli("compare", idle, idle, "--fail-on", "requests=+10%").code == 3


@pytest.mark.parametrize(
    ("slow", "blamed"), [({"tool_ms": 9100}, "bash"), ({"ms": 10_000}, "model")]
)
def test_a_slow_outlier_says_where_its_extra_time_went(cli, slow, blamed):
    for number in range(4):
        pi.run(f"base/{number}.jsonl")
        pi.run(f"new/{number}.jsonl", **(slow if number == 3 else {}))
    (outlier,) = cli("compare", "base", "new", "--format", "json").json["cases"][0]["outliers"]
    assert (outlier["path"], outlier["metric"]) == ("new/3.jsonl", "wall-time")
    assert outlier["cause"] == f"9.0s more than usual went to {blamed}"


def test_the_examples_of_fail_on_in_the_manual_give_their_exit_codes(cli):
    page = (ROOT / "docs/ci.md").read_text()
    examples = re.findall(r"^\| ([\dk, ]+) \| ([\dk, ]+) \| (\d) \|", page, re.MULTILINE)
    assert len(examples) == 4
    for number, (base, new, code) in enumerate(examples):
        sides = [
            side(f"{name}{number}", [int(word) * 1000 for word in re.findall(r"\d+", runs)])
            for name, runs in (("base", base), ("new", new))
        ]
        assert cli("compare", *sides, "--fail-on", "tokens=+10%").code == int(code)


@pytest.mark.parametrize("figure", ["command-time:git", "tool-output:bash"])
def test_what_an_old_summary_lacks_is_unknown_and_not_zero(cli, figure):
    report = json.loads((ROOT / "tests/released/1/report.json").read_bytes())
    for name in ("requests", "toolEvents", "turns", "turnDurationsMs", "waits"):
        del report["sessions"][0][name]
    write(report, name="old.json")
    options = ("old.json", side("new", USUAL), "--fail-on", f"{figure}=+10%")
    assert rows(cli, *options)[figure]["base"] is None
    assert cli("compare", *options, "-o", "page.html").code == 3


def test_a_rise_that_may_be_chance_says_how_many_runs_would_settle_it(cli):
    def needed(base, new):
        ran = cli(
            "compare",
            side(f"a{len(base)}", base),
            side(f"b{len(new)}", new),
            "--fail-on",
            "tokens=+10%",
        )
        assert (
            ran.code == 3 and "nothing changed" not in ran.words and "pass tokens" not in ran.words
        )
        return int(re.search(r"about (\d+) runs a side", ran.words)[1])

    assert needed(USUAL[:1], MORE[:1]) == 4
    # The variances are 167 and 62,292, and the medians differ by 110.
    assert needed(USUAL, [900, 1300, 1400, 950]) == 43


def test_a_new_run_that_was_cut_off_cannot_pull_the_median_down(cli):
    side("new", MORE[:2])
    for number in (2, 3):
        cut = pi.reply(0, 1, pi.call("a"), context=9)
        write(pi.header(), pi.prompt(0), cut, name=f"new/{number}.jsonl")
    limits = ("--fail-on", "tokens=+10%", "--fail-on", "pass-rate=-50%")
    ran = cli("compare", side("base", USUAL), "new", *limits)
    assert ran.code == 3 and "did not end" in ran.words
