import json
from pathlib import Path

import jsonschema
import pytest
from junitparser import Error, Failure, JUnitXml

from tests.builders import BAKERY, RECORDINGS, column, pi, recorded, session_of, spawn, write
from turnclock.analyzer.metrics.catalog import METRICS

RETRIES, EMPTY, ERRORS = (
    recorded(f"pi-1.10.0/{name}") for name in ("retry_status", "empty_stop", "tool_error")
)
# A log, a limit that it keeps, and one that it breaks.
BUDGETS = {
    "wall-time": (RETRIES, "2m30s", "5s"),
    "active-time": (RETRIES, "90s", "5s"),
    "model-time": (RETRIES, "90s", "1s"),
    "tool-time": (RETRIES, "90s", "100ms"),
    "command-time": (RETRIES, "90s", "100ms"),
    "request-time": (RETRIES, "5s", "0.5s"),
    "turn-time": (RETRIES, "1m", "5s"),
    "requests": (RETRIES, "5", "4"),
    "tool-calls": (RETRIES, "1", "0"),
    "tool-errors": (ERRORS, "9", "0"),
    "failed-requests": (RETRIES, "3", "2"),
    "retried-requests": (RETRIES, "3", "2"),
    "empty-stops": (EMPTY, "3", "2"),
    "peak-context": (RETRIES, "150k", "1k"),
    "tokens": (RETRIES, "1.5M", "1k"),
    "cost": (RETRIES, "$0.50", "$0.001"),
    "tool-output": (RETRIES, "234", "233"),
    "tool-time:bash": (RETRIES, "15s", "100ms"),
    "tool-calls:bash": (RETRIES, "1", "0"),
    "tool-errors:bash": (ERRORS, "9", "0"),
    "tool-output:bash": (RETRIES, "234", "233"),
}


def test_every_metric_is_tried():
    assert set(METRICS) <= set(BUDGETS)


@pytest.mark.parametrize("name", BUDGETS)
def test_a_budget_passes_and_fails_on_a_real_recording(cli, name):
    log, kept, broken = BUDGETS[name]
    assert cli("check", log, "--max", f"{name}={kept}").code == 0
    ran = cli("check", log, "--max", f"{name}={broken}", "--format", "json")
    (verdict,) = ran.json["verdicts"]
    assert (
        ran.code == 1
        and f"line {verdict['line']}" in verdict["message"]
        and name in verdict["message"]
    )


def test_a_compaction_does_not_hide_the_peak(cli):
    ran = cli("check", recorded("claude-code-2.1.358/compaction"), "--max", "peak-context=150k")
    assert (
        ran.code == 1
        and "186,600, over the limit of 150,000; largest: request 2, line 35" in ran.out
    )


def test_a_subagents_breach_points_at_its_own_file(cli):
    ran = cli(
        "check",
        recorded("claude-code-2.1.358/subagents"),
        "--max",
        "peak-context=30k",
        "--format",
        "json",
    )
    assert ran.code == 1 and "subagents/agent-" in ran.json["verdicts"][0]["path"]


def test_tool_time_is_wall_time_but_per_tool_it_is_summed(cli):
    calls = pi.reply(0, 1, pi.call("a"), pi.call("b"))
    log = write(
        pi.header(),
        calls,
        pi.result(1001, "a", 1000),
        pi.result(1001, "b", 1000),
        pi.reply(1001, 1002, "ok"),
    )
    assert [
        cli("check", log, "--max", f"{name}=1.5s").code for name in ("tool-time", "tool-time:bash")
    ] == [0, 1]


def torn():
    log = pi.run("log.jsonl")
    log.write_bytes(log.read_bytes() + b'{"type": "mess')
    return log


def with_unreadable_file():
    pi.run("logs/a.jsonl").with_name("b.jsonl").write_bytes(b"\xff\xfe{\0")
    return "logs"


DOUBTS = {
    "unknown": (lambda: RECORDINGS / "codex-0.177.3/parallel/stream.jsonl", "wall-time=1h"),
    "blind-spot": (lambda: recorded("codex-0.177.3/retry_5xx"), "failed-requests=0"),
    "upper-bound": (lambda: recorded("pi-0.73.1/parallel"), "tool-time:bash=4s"),
    "unreadable-lines": (torn, "tokens=1M"),
    "no-requests": (lambda: write(pi.header()), "requests=5"),
    "error": (lambda: recorded("pi-1.10.0/retry_exhausted"), "tokens=1M"),
    "aborted": (lambda: recorded("codex-0.177.3/interrupted"), "tokens=1M"),
    "unfinished": (lambda: recorded("pi-1.10.0/killed_mid_tool"), "tokens=1M"),
    "skipped": (with_unreadable_file, "tokens=1M"),
}


@pytest.mark.parametrize("reason", DOUBTS)
def test_each_doubt_is_exit_3_until_its_own_flag_accepts_it(cli, reason):
    make, budget = DOUBTS[reason]
    command = ["check", make(), "--max", budget]
    ran = cli(*command)
    assert ran.code == 3 and f"--allow {reason}" in ran.out
    assert cli(*command, "--allow", ",".join(DOUBTS.keys() - {reason})).code == 3
    assert cli(*command, "--allow", reason).code == 0


def test_a_real_breach_is_exit_1_whatever_else_happened(cli):
    assert (
        cli("check", torn(), with_unreadable_file(), "--max", "requests=1", "--max", "cost=1").code
        == 1
    )
    assert cli("check", recorded("pi-0.73.1/parallel"), "--max", "tool-time=1s").code == 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--max", "peak-contxt=1k"], "did you mean 'peak-context'"),
        ([], "no budget"),
        (["--max", "wall-time=90"], "with its unit"),
        (["--max", "tokens"], "NAME=LIMIT"),
        (["--max", "tokens:bash=1"], "cannot be given per tool"),
        (["--max", "tool-time:skill=1s"], "did you mean 'tool-time:Skill'"),
        (["--max", "tokens=1", "--allow", "blindspot"], "did you mean 'blind-spot'"),
    ],
)
def test_wrong_usage_is_exit_2_with_a_suggestion(cli, options, words):
    ran = cli("check", BAKERY, *options)
    assert ran.code == 2 and words in ran.err


def test_no_session_is_exit_2(cli):
    assert cli("check", ".", "--max", "tokens=1").code == 2


def test_a_tool_that_was_never_called_is_said_so(cli):
    ran = cli("check", BAKERY, "--max", "tool-time:deploy=1s")
    assert ran.code == 0 and "deploy was never called" in ran.out


@pytest.mark.parametrize(
    ("name", "table"), [("turnclock.toml", "max"), ("pyproject.toml", "tool.turnclock.max")]
)
def test_budgets_come_from_a_file_and_flags_overrule_them(cli, name, table, monkeypatch):
    Path(name).write_bytes(
        f'\ufeff[{table}]\r\nrequests = 30\r\n"tool-time:Skill" = "1s"\r\n'.encode()
    )
    Path("deeper").mkdir()
    monkeypatch.chdir("deeper")
    assert (cli("check", BAKERY).code, cli("check", BAKERY, "--max", "requests=31").code) == (1, 0)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("[maxx]\na = 1", "did you mean 'max'"),
        ("[max]\ntokens = 150k", "need quotes"),
        ("[max]\ntokns = 1", "'tokens'"),
    ],
)
def test_a_mistake_in_the_file_is_exit_2(cli, content, words):
    Path("turnclock.toml").write_text(content)
    ran = cli("check", BAKERY, "--max", "tokens=9M")
    assert ran.code == 2 and "turnclock.toml" in ran.err and words in ran.err


def test_one_run_writes_junit_json_and_annotations(cli):
    budgets = ["--max=requests=1", "--max=tokens=1M", "--max=failed-requests=0"]
    ran = cli(
        "check",
        recorded("codex-0.177.3/parallel"),
        *budgets,
        "-o",
        "a.xml",
        "-o",
        "a.json",
        "--format",
        "github",
    )
    (suite,) = JUnitXml.fromfile("a.xml")
    assert [[type(result) for result in case.result] for case in suite] == [[Failure], [], [Error]]
    assert [line.split()[0] for line in ran.out.splitlines()] == ["::error", "::warning"]
    jsonschema.validate(json.loads(Path("a.json").read_text()), cli("schema", "check").json)


def test_budgets_in_pyproject_are_never_passed_over(cli):
    Path("pyproject.toml").write_text("[tool]\nturnclock.max.tokens = 1")
    assert cli("check", BAKERY, "--max", "requests=99").code == 1
    Path("turnclock.toml").write_text("")
    ran = cli("check", BAKERY, "--max", "requests=99")
    assert (ran.code, "both have settings" in ran.err) == (2, True)


def test_a_decimal_comma_is_not_read_as_thousands(cli):
    assert cli("check", BAKERY, "--max", "tokens=0,500").code == 2


def test_an_export_keeps_the_doubts_and_the_cost_of_its_log(cli):
    usage = {"input": 10, "output": 10, "cacheWrite": 9000, "cacheWrite1h": 9000}
    log = write(
        pi.header(), pi.prompt(0), pi.reply(0, 9, "Hi", model="claude-sonnet-4-6", usage=usage)
    )
    log.write_text(log.read_text() + '{"type": "mess')
    cli("export", log, "--to", "otlp", "--out", "spans.jsonl")
    before, after = session_of(log), session_of("spans.jsonl")
    assert (after["pricing"], after["usage"]) == (before["pricing"], before["usage"])
    assert cli("check", "spans.jsonl", "--max", "requests=9").code == 3


def test_a_no_break_space_in_the_settings_is_named(cli):
    Path("turnclock.toml").write_text("[max]\nrequests =\xa05", "utf-8")
    assert "line 2 has a no-break space" in cli("check", BAKERY).err


def test_output_redirected_into_the_checked_folder_is_not_an_empty_log():
    pi.run("logs/a.jsonl")
    with (
        open("logs/out.jsonl", "w") as out,
        spawn("check", "logs", "--max", "requests=9", stdout=out) as ran,
    ):
        assert ran.wait() == 0


def test_a_cost_breach_blames_the_dearest_request_and_not_the_wordiest(cli):
    model = {"model": "claude-sonnet-4-6"}
    log = write(
        pi.header(),
        pi.reply(0, 1, "a", context=100, output=2000, **model),
        pi.reply(1, 2, "b", context=100_000, output=10, **model),
    )
    assert column(session_of(log)["requests"], "costUsd") == [0.0303, 0.30015]
    assert "dearest: request 2, line 3" in cli("check", log, "--max", "cost=0.1").out


def test_a_breach_of_a_rate_or_a_percentile_names_a_line_of_the_session_behind_it(cli):
    pi.run("logs/a.jsonl", tokens=9000)
    failed = pi.prompt(0), pi.failure(0, 5), pi.reply(5, 9, "Done")
    write(pi.header(), *failed, name="logs/b.jsonl")
    limits = "--max", "rate:failed-requests=1%", "--max", "p90:tokens=1k"
    verdicts = cli("check", "logs", *limits, "--format", "json").json["verdicts"]
    places = [(own["path"], own["line"], own["link"].partition("span=")[2]) for own in verdicts]
    assert places == [("logs/b.jsonl", 3, "0-request-1"), ("logs/a.jsonl", 5, "0-request-2")]
