import json
import os
import random
import re
from itertools import product
from pathlib import Path

import pytest

from benchmarks.false_alarms import shift_rates
from tests.builders import BAKERY, ROOT, column, git, pi, recorded, spawn, write
from tests.work import Work
from turnclock.analyzer.metrics.catalog import METRICS

HISTORY = ROOT / "sample_sessions/history"


def test_a_saved_report_gives_what_its_logs_give(cli):
    cli("report", HISTORY, "-o", "all.json")
    for command in (
        ("report",),
        ("report", "--by", "command"),
        ("report", "--last", "--details"),
        ("replay", "21636369"),
        ("check", "--max", "p95:request-time=9s", "--max", "command-time:npm test=4m"),
        ("export", "--to", "perfetto", "--out", "-"),
    ):
        saved, logs = (cli(command[0], path, *command[1:]) for path in ("all.json", HISTORY))
        assert (saved.code, saved.out) == (logs.code, logs.out) and saved.out


def test_a_saved_report_can_be_piped_and_a_folder_of_them_is_read(cli):
    for number in range(2):
        cli("report", pi.run("log.jsonl"), "--summary", "--redact", "-o", f"{number}.jsonl")
    Path("saved").mkdir()
    for number in range(2):
        os.rename(f"{number}.jsonl", f"saved/{number}.jsonl")
    sessions = cli("report", "saved", "--format", "json").json["sessions"]
    assert len({session["session"]["path"] for session in sessions}) == 2
    with open("saved/0.jsonl") as file:
        assert "1 call" in spawn("report", "-", stdin=file).stdout.read()


def test_a_report_beside_logs_is_passed_over_and_a_session_counts_once(cli):
    work = Work().prompt().reply()
    cli("report", work.write(), "-o", "early.json")
    cli("report", work.prompt().reply().write(), "-o", "late.json")
    cli("report", BAKERY, "-o", "logs/other.json")
    for paths in (["logs"], ["early.json", "logs"], ["late.json", "early.json"]):
        totals = cli("report", *paths, "--format", "json").json["totals"]
        assert (totals["sessions"], totals["requests"]) == (1, 2)


def test_a_cut_log_does_not_hide_a_fuller_report_and_unread_reports_are_named(cli):
    work = Work().prompt().reply().prompt().reply()
    cli("report", work.write(), "-o", "logs/whole.json")
    del work.records[2:]
    work.write()
    assert "passed over 1 saved report in a folder with logs" in cli("report", "logs").err
    totals = cli("report", "logs/whole.json", "logs", "--format", "json").json["totals"]
    assert (totals["sessions"], totals["requests"]) == (1, 2)


def test_saved_runs_that_share_an_id_and_a_start_stay_apart(cli):
    for name, output in (("a", 10), ("b", 9000)):
        write(
            pi.header(id="fixed"),
            pi.prompt(0),
            pi.reply(0, 9, "Done", output=output),
            name=f"{name}.log",
        )
        cli("report", f"{name}.log", "--summary", "-o", f"{name}.json")
    assert cli("report", "a.json", "b.json", "--format", "json").json["totals"]["sessions"] == 2


def test_the_aliases_of_two_redacted_reports_are_not_taken_for_each_other(cli):
    for name in ("deploy", "lint"):
        work = Work(cwd=f"/{name}").prompt().call("Bash", command=f"./{name}.sh").reply()
        cli("report", work.write(), "--redact", "-o", f"{name}.json")
    for by in ("command", "project"):
        ran = cli("report", "deploy.json", "lint.json", "--by", by, "--format", "json")
        assert len(ran.json["groups"]) == 2


def test_a_cut_report_among_others_keeps_a_gate_from_passing(cli):
    Path("saved").mkdir()
    cli("report", BAKERY, "-o", "saved/a.json")
    Path("saved/b.json").write_text(Path("saved/a.json").read_text()[:900])
    ran = cli("check", "saved", "--max", "requests=99")
    assert ran.code == 3 and "b.json was skipped: the JSON document is cut" in ran.words


def test_several_saved_reports_keep_their_findings(cli):
    cli("report", HISTORY, "--summary", "-o", "a.json")
    cli("report", BAKERY, "--summary", "-o", "b.json")
    out = cli("report", "a.json", "b.json").words
    assert "npm run lint waited" in out and "kept it waiting 1h09m in all" in out


def test_a_summary_has_no_events_and_says_so(cli):
    cli("report", BAKERY, "--summary", "-o", "s.json")
    for command in (("replay", "s.json"), ("export", "s.json", "--to", "otlp", "--out", "-")):
        assert cli(*command).code == 2 and "--summary" in cli(*command).err
    assert "saved with --summary" in cli("report", "s.json", "--by", "model").words
    assert "does not grow" in cli("replay", "s.json", "--follow").err


def test_a_summary_gives_the_verdict_of_its_logs_or_none(cli):
    logs = [BAKERY, recorded("gemini-0.72.0/parallel"), pi.run("quick.jsonl")]
    waited = Work().prompt().call(ms=400_000).call("Bash", ms=3000, command="make x").reply()
    waited.records = [record for record in waited.records if record["type"] != "call-started"]
    for record in waited.records:
        record.pop("permissionDecision", None)
    logs.append(waited.write())
    cli("report", *logs, "--summary", "-o", "s.json")
    timed = [name for name, metric in METRICS.items() if metric.unit == "ms"]
    names = [*timed, "tool-time:bash", "tool-time:Edit", "command-time:make"]
    pairs = set()
    for limit in ("50ms", "2500ms", "20s"):
        budgets = [f"--max={kind}{name}={limit}" for name in names for kind in ("", "p90:")]
        results = (cli("check", *own, *budgets, "--format", "json") for own in (logs, ["s.json"]))
        pairs |= {*zip(*(column(own.json["verdicts"], "status") for own in results), strict=True)}
    assert {("pass", "pass"), ("fail", "fail")} <= pairs
    assert not [(whole, saved) for whole, saved in pairs if saved not in (whole, "inconclusive")]
    assert cli("check", logs[2], "s.json", "--max", "p50:request-time=1h").code == 3


def test_a_saved_report_carries_its_commit_and_branch(cli, monkeypatch):
    def saved(*more):
        identity = cli("report", *more, "--format", "json").json["sessions"][0]["session"]
        return identity.get("commit"), identity.get("branch")

    assert saved(BAKERY) == (None, None)
    git("init", "-q", "-b", "secret-plan")
    git("commit", "-qm", "One", "--allow-empty")
    first = git("rev-parse", "HEAD")
    assert saved(BAKERY, "-o", "one.json") == (first, "secret-plan")
    assert saved(BAKERY, "--redact") == (first, "[redacted]")
    git("checkout", "-q", "--detach")
    git("commit", "-qm", "Two", "--allow-empty")
    monkeypatch.setenv("GITHUB_REF_NAME", "main")
    assert saved(BAKERY, "--redact") == (git("rev-parse", "HEAD"), "main")
    assert saved("one.json") == (first, "secret-plan")
    pi.run(Path.home() / ".pi/agent/sessions/a.jsonl")
    assert saved() == (None, None)


def save_commits(cli, tokens):
    """The files are in the opposite order of their commits."""
    Path("saved").mkdir()
    report = cli("report", pi.run("log.jsonl"), "--summary", "--format", "json").json
    (session,) = report["sessions"]
    for number, count in enumerate(tokens):
        made = f"2026-06-{number + 1:02}T00:00:00.000Z"
        session["session"] |= {"commit": f"{number:07}", "branch": "main", "committedAt": made}
        session["withSubagents"]["totalTokens"] = round(count)
        Path(f"saved/{99 - number}.json").write_text(json.dumps(report))


@pytest.mark.parametrize(
    ("levels", "marked"),
    [
        ([100] * 20, []),
        ([100] * 12 + [140] * 8, [12]),
        ([100] * 19 + [200], [19]),
        ([100] * 7 + [150] * 6 + [100] * 7, [7, 13]),
        ([100] * 9 + [300] + [100] * 10, []),
    ],
)
def test_the_trend_marks_where_a_figure_shifted_and_stayed(cli, levels, marked):
    chance = random.Random(1)
    save_commits(cli, [1000 * level * chance.gauss(1, 0.04) for level in levels])
    groups = cli("report", "saved", "--by", "commit", "--format", "json").json["groups"]
    assert column(groups, "commit") == [f"{number:07}" for number in range(20)]
    assert [number for number, row in enumerate(groups) if row["shifts"]] == marked
    out = cli("report", "saved", "--by", "commit", "-o", "trend.html").out
    assert out.count("▲") + out.count("▼") == 2 + len(marked)
    assert (f"At {marked[0]:07}, tokens rose from" if marked else "No figure shifted") in out


def test_a_shift_in_one_case_is_shown_with_that_case_s_figures(cli):
    (run,) = cli("report", pi.run("log.jsonl"), "--summary", "--format", "json").json["sessions"]
    runs = []
    for commit, case, repeat in product(range(4), "abc", range(4)):
        label = {"arm": "x", "case": case, "repeat": repeat, "lost": False}
        identity = run["session"] | {"commit": f"{commit:07}"}
        runs.append(
            run | {"session": identity, "evalRun": label | {"passed": (commit, case) != (3, "b")}}
        )
    out = cli("report", write(*runs, name="runs.jsonl"), "--by", "commit").out
    assert "At 0000003, the pass rate fell from 100% to 0% in b." in out
    assert re.search(r"median run of b .*0000003 +– +4 +▼0% ", out, re.DOTALL)


def test_the_benchmark_export_is_of_the_newest_commit(cli):
    save_commits(cli, [1000, 1000, 3000])
    for number, file in enumerate(Path("saved").iterdir()):
        file.write_text(file.read_text().replace('"id": "s', f'"id": "{number}'))
    figures = cli("export", "saved", "--to", "benchmark", "--out", "-").json
    assert [row["value"] for row in figures if row["name"] == "tokens"] == [3000]


def test_noise_alone_is_rarely_marked():
    assert shift_rates(runs=1, spread=0.2, factor=1, trials=200)[0] <= 0.02


def test_by_commit_says_how_to_get_commits(cli):
    ran = cli("report", BAKERY, "--by", "commit")
    assert ran.code == 2 and "--summary -o" in ran.err


def test_the_benchmark_export_has_only_known_figures_for_which_less_is_better(cli):
    for number, tokens in enumerate((1000, 2000, 6000)):
        pi.run(f"runs/{number}.jsonl", tokens=tokens, stop="stop" if number else "error")
    cli("report", "runs", "--summary", "-o", "runs.json")
    for path in ("runs", "runs.json"):
        assert cli("export", path, "--to", "benchmark", "--out", "b.json").code == 0
        figures = {row.pop("name"): row for row in json.loads(Path("b.json").read_text())}
        tokens = {"unit": "tokens", "value": 2000, "range": "± 2650", "extra": "3 runs"}
        assert figures["tokens"] == tokens and "cost" not in figures
        assert figures["failed-runs"]["value"] == pytest.approx(100 / 3)


def test_a_page_names_no_slowest_request_while_a_summary_may_hold_a_slower_one(cli):
    cli("report", pi.run("big.jsonl", ms=90_000, tool_ms=10), "--summary", "-o", "big.json")
    page = cli("report", "big.json", pi.run("small.jsonl", ms=2000), "--format", "html").out
    first = page.partition("<template")[0]
    assert ">slowest request" not in first and ">slowest call 100ms" in first
