import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

import turnclock
from tests.builders import (
    BAKERY,
    RECORDINGS,
    ROOT,
    column,
    log_of,
    pi,
    recorded,
    session_of,
    spawn,
    write,
)
from turnclock.analyzer.model.report import blank_question
from turnclock.analyzer.output.render import data
from turnclock.analyzer.output.render.text import text
from turnclock.analyzer.output.views.session import Show, session_view
from turnclock.analyzer.pipeline.run import Query, profile

DAY_MS = 86_400_000


def test_the_bakery_has_the_published_totals():
    session = session_of(BAKERY)
    timing, tools = session["timing"], session["timing"]["tools"]
    assert [timing[key] for key in ("wallMs", "modelMs", "requests", "toolWallMs")] == [
        181_000,
        149_000,
        31,
        27_000,
    ]
    assert (session["requests"][0]["contextTokens"], timing["peakContextTokens"]) == (
        12_000,
        101_000,
    )
    assert tools["inspect_design"] == {
        "atLeastMs": 10_400,
        "atMostMs": 10_400,
        "calls": 5,
        "totalMs": 10_400,
        "maxMs": 2300,
        "outputChars": 108_000,
        "errors": 0,
        "medianMs": 2050,
        "p90Ms": 2220,
    }
    assert (tools["site_start"]["totalMs"], tools["validate_blocks"]["totalMs"]) == (5800, 4900)
    assert (tools["validate_blocks"]["outputChars"], tools["Skill"]["outputChars"]) == (
        22_000,
        79_000,
    )


def test_the_bakery_is_what_its_generator_writes():
    assert runpy.run_path(BAKERY.with_name("make_bakery.py"))["log"]() == BAKERY.read_text()


def test_failures_are_told_in_plain_words(cli):
    assert (
        "turn 3 ended with nothing shown" in cli("report", recorded("pi-1.10.0/empty_stop")).words
    )
    log = recorded("codex-0.177.3/empty_stop")
    assert "over at least 2 requests" in cli("report", log, "--details").out


def test_tables_are_added_on_request(cli):
    out = cli("report", BAKERY, "--requests", "--turns").out
    assert re.search(r"\n 2 +3\.2s +10\.5s +– +– +0 +6 +timed out, retried\n", out)
    assert re.search(r"\n1 +0ms +181s +149s +27\.0s +31 +2 +completed +Build a.*\n", out)


def test_a_damaged_log_says_that_its_figures_are_partial(cli):
    Path("cut.jsonl").write_bytes(BAKERY.read_bytes()[:-20])
    ran = cli("report", "cut.jsonl")
    assert ran.code == 0 and "figures are partial" in ran.out and "line 67 was skipped" in ran.out
    assert "cut.jsonl:67" in cli("report", "cut.jsonl", "--format", "json").err


def test_a_log_without_requests_says_so_instead_of_zeros(cli):
    out = cli("report", write(pi.header(), pi.prompt(0), {"type": "reply_v9"})).out
    assert "no request was recognised" in out and "0ms" not in out


def test_a_fork_says_how_much_it_left_out(cli):
    assert "Left out 3 requests copied" in cli("report", log_of("codex-0.140.0/fork_copy")).words


def test_colour_is_for_terminals_without_no_color(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    selection = profile([BAKERY], Query())
    document = session_view(selection.session_with_text(0), Show())
    assert "\x1b[" in text(document, terminal=True) and "\x1b" not in text(document, terminal=False)
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in text(document, terminal=True)


def test_json_is_what_analyze_returns_however_it_is_written(cli, monkeypatch):
    report, whole = turnclock.analyze(BAKERY), cli("report", BAKERY, "--format", "json")
    assert whole.json == report and list(report) == [
        "schemaVersion",
        "sessions",
        "totals",
        "skipped",
        "findings",
    ]
    monkeypatch.setattr(data, "_PIECE", 2)
    assert cli("report", BAKERY, "--format", "json").out == whole.out
    assert [cli("report", BAKERY, "--format", "jsonl").json] == report["sessions"]


def test_a_summary_leaves_out_the_lists_and_changes_no_figure():
    full, brief = (turnclock.analyze(RECORDINGS, summary=summary) for summary in (False, True))
    lists = ("requests", "toolEvents", "turns", "turnDurationsMs", "waits")

    def without_lists(session):
        below = [without_lists(subagent) for subagent in session["subagents"]]
        return {key: value for key, value in session.items() if key not in lists} | {
            "subagents": below,
            "session": session["session"] | {"title": None},
            "questions": [
                blank_question(len(asked["options"]), asked["answer"])
                for asked in session["questions"]
            ],
        }

    assert any(session["questions"] for session in brief["sessions"])
    assert brief == full | {"sessions": [without_lists(session) for session in full["sessions"]]}


def test_real_output_fits_the_schema(cli):
    folders = RECORDINGS.glob("*/subagents")
    streams = RECORDINGS.glob("*/empty_stop/stream.jsonl")
    report, schema = (
        cli("report", *folders, *streams, "--format", "json", "--by", "day").json,
        cli("schema").json,
    )
    jsonschema.validate(report, schema)
    report["sessions"][0]["timing"]["wallMs"] = "soon"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(report, schema)


def test_without_a_path_it_looks_in_the_usual_folders_and_says_where(cli, monkeypatch):
    ran = cli("report")
    assert ran.code == 2 and ".studio/sessions" in ran.err
    pi.run(Path.home() / ".studio/sessions/a.jsonl")
    shutil.copytree(recorded("codex-0.77.0/parallel"), "elsewhere/sessions")
    monkeypatch.setenv("CODEX_HOME", "elsewhere")
    ran = cli("report", "--format", "json")
    assert ran.json["totals"]["sessions"] == 2 and "elsewhere/sessions" in ran.err
    (newest,) = cli("report", "--last", "--format", "json").json["sessions"]
    assert newest["session"]["format"] == "codex" and newest["requests"]


@pytest.fixture
def history():
    for day, (project, model) in enumerate(
        [("/shop", "opus"), ("/blog", "opus"), ("/blog", "haiku")]
    ):
        at = day * DAY_MS
        work = pi.failure(at, at + 500) if day == 2 else pi.reply(at, at + 1000 + 2000 * day, "a")
        work["message"]["model"] = model
        write(pi.header(at, cwd=project), pi.prompt(at), work, name=f"logs/{day}.jsonl")


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        (["--project", "BLOG"], "12"),
        (["--model", "opus"], "01"),
        (["--agent", "pi", "--model", "haiku"], "2"),
        (["--since", "2026-05-29T00:00Z"], "12"),
        (["--until", "2026-05-29T23:00Z", "--project", "blog"], "1"),
        (["--since", "9999d", "--last"], "2"),
    ],
)
def test_filters_choose_sessions(cli, history, options, kept):
    sessions = cli("report", "logs", "--format", "json", *options).json["sessions"]
    assert "".join(Path(session["session"]["path"]).stem for session in sessions) == kept


def test_a_date_includes_its_whole_day(cli, history):
    day = cli("report", "logs", "--by", "day", "--format", "json").json["groups"][1]["day"]
    assert "1.jsonl" in cli("report", "logs", "--since", day, "--until", day).out


@pytest.mark.parametrize(
    "options",
    [["--agent", "codex"], ["--agent", "codx"], ["--since", "01/02/2026"], ["--from", "x"]],
)
def test_a_filter_that_is_wrong_or_leaves_nothing_is_exit_2(cli, history, options):
    assert cli("report", "logs", *options).code == 2


def test_the_overview_has_percentiles_and_rates_per_model(cli, history):
    opus, haiku = cli("report", "logs", "--by", "model", "--format", "json").json["groups"]
    assert [opus[key] for key in ("p50Ms", "p95Ms", "maxMs", "outputTokensPerSecond")] == [
        2000,
        2900,
        3000,
        5,
    ]
    assert (haiku["failureRate"], haiku["outputTokensPerSecond"]) == (1, None)
    assert re.search(r"3.0s active Go · s\d+-\d+ ", cli("report", "logs", "--details").words)


@pytest.mark.parametrize("by", ["day", "agent", "project", "tool"])
def test_groups_add_up_to_the_totals(cli, by):
    folders = list(RECORDINGS.glob("*/s*"))
    report = cli("report", *folders, "--by", by, "--format", "json", "-o", "groups.txt").json
    assert (
        sum(column(report["groups"], "calls" if by == "tool" else "toolCalls"))
        == report["totals"]["toolCalls"]
    )
    assert f"By {by}" in Path("groups.txt").read_text()


def test_from_overrules_detection(cli):
    assert (
        cli("report", BAKERY, "--from", "gemini", "--format", "json").json["totals"]["requests"]
        == 0
    )


@pytest.mark.parametrize("target", ["missing/out.json", "out.docx", "out.xml", "log.jsonl"])
def test_a_bad_output_fails_before_the_work_and_no_log_is_overwritten(cli, target):
    before = pi.run("log.jsonl").read_bytes()
    ran = cli("report", "not-there.jsonl", "-o", "good.md", "-o", target)
    assert ran.code == 2 and "not-there" not in ran.err
    assert (
        sorted(os.listdir()) == [".git", "log.jsonl"] and Path("log.jsonl").read_bytes() == before
    )


def test_a_log_can_be_piped_in():
    with (RECORDINGS / "gemini-0.72.0/parallel/stream.jsonl").open() as stream:
        out, _ = spawn("report", "-", "--format", "json", stdin=stream).communicate()
    assert json.loads(out)["sessions"][0]["session"]["path"] == "-"


@pytest.mark.parametrize(
    ("arguments", "code"), [(["report"], 0), (["check", "--max", "requests=1"], 1)]
)
def test_a_closed_pipe_is_quiet_and_keeps_the_exit_code(arguments, code):
    reading, writing = os.pipe()
    os.close(reading)
    process = spawn(*arguments, BAKERY, stdout=writing)
    os.close(writing)
    assert (process.communicate()[1], process.returncode) == ("", code)


def test_a_report_on_one_file_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "turnclock", "report", BAKERY]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert not re.search(r"\| +(anthropic|polars|pydantic|genai_prices)$", imports, re.MULTILINE)


def test_the_analyzer_imports_neither_of_the_other_packages():
    for source in (ROOT / "analyzer").rglob("*.py"):
        assert not re.search(
            r"^\s*(from|import) turnclock(?!\.analyzer)", source.read_text(), re.MULTILINE
        )


def test_the_home_of_an_unknown_user_is_a_missing_file(cli):
    path = "~no-such-user/log.jsonl"
    assert (cli("report", path).code, cli("compare", path, path).code) == (2, 2)


def test_no_output_replaces_a_damaged_log_or_an_export(cli):
    Path("wide.jsonl").write_text(BAKERY.read_text(), "utf-16")
    cli("export", BAKERY, "--to", "otlp", "--out", "spans.jsonl")
    for path in map(Path, ("wide.jsonl", "spans.jsonl")):
        before = path.read_bytes()
        assert (cli("report", BAKERY, "-o", path).code, path.read_bytes()) == (2, before)


@pytest.mark.parametrize("options", [("--format", "json"), ("--by", "model"), ()])
def test_redact_hides_the_folder_of_a_local_model(cli, options):
    log = write(pi.header(), pi.prompt(0), pi.reply(0, 9, "Hi", model="/srv/private/q4.gguf"))
    out = cli("report", log, "--redact", *options).out
    assert "q4.gguf" in out and "private" not in out


def test_a_plain_report_loads_none_of_the_slow_libraries(monkeypatch):
    Path("pyproject.toml").write_text('[project]\ndependencies = ["turnclock"]')
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    imports = spawn("report", BAKERY).communicate()[1]
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "msgspec" in loaded and not loaded & {"anthropic", "polars", "pydantic", "genai_prices"}


def test_a_total_with_an_upper_bound_in_it_is_marked_as_one(cli):
    both = (recorded("pi-1.10.0/parallel"), recorded("claude-code-2.0.76/parallel"))
    assert "Tools ≤" in cli("report", *both).words


def test_the_pages_tool_table_marks_an_upper_bound(cli):
    page = cli("report", recorded("claude-code-2.0.76/parallel"), "--format", "html").out
    assert "≤" in page.partition("<h2>Tools</h2>")[2].partition("</table>")[0]


def test_many_like_failures_make_one_line(cli):
    failures = [pi.failure(100 * n, 100 * n + 50) for n in range(30)]
    out = cli(
        "report", write(pi.header(), pi.prompt(0), *failures, pi.reply(3000, 3100, "a"))
    ).words
    assert re.search(r"30 times a request .*?, in 1.5s; 30 were retried \(line 3\)", out)


def test_the_slowest_tools_leave_out_the_time_that_subagents_hold(cli):
    out = cli("report", *RECORDINGS.glob("claude*/subagents/logs"), "--details").out
    assert not re.search("Agent|Task", out[out.index("Slowest tools") : out.index("Wordiest")])


def test_compare_calls_an_upper_bound_at_most(cli):
    logs = recorded("gemini-0.72.0/parallel")
    assert re.search(r"Tool time +≤.*≤ upper bound", cli("compare", logs, logs).words)
    cli("report", logs, "--summary", "-o", "base.json")
    assert re.search(r"Tool time +≤.*at most this", cli("compare", "base.json", logs).words)
