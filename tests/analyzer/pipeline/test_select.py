"""What the filters choose, and what they cannot place."""

import shutil
from pathlib import Path

import pytest

from tests.builders import ROOT, claude, column, pi, recorded, session_of, write
from turnclock.analyzer.pipeline.discover import discover


def chosen(cli, *options):
    report = cli("report", "logs", *options, "--format", "json").json
    paths = [session["session"]["path"] for session in report["sessions"]]
    return paths, column(report["skipped"], "path")


@pytest.fixture
def logs():
    write(pi.header(cwd="/shop"), pi.prompt(0), pi.reply(0, 9, "Hi"), name="logs/placed.jsonl")
    write(pi.header(), pi.prompt(0), pi.reply(0, 9, "Hi", model="other"), name="logs/nowhere.jsonl")
    write(pi.header(cwd="/blog"), pi.prompt(0), name="logs/unanswered.jsonl")
    write(pi.header(), name="logs/unused.jsonl")


def test_a_session_that_a_filter_cannot_place_is_skipped_unless_nothing_was_typed(cli, logs):
    assert chosen(cli, "--project", "shop") == (["logs/placed.jsonl"], ["logs/nowhere.jsonl"])
    assert chosen(cli, "--model", "m") == (["logs/placed.jsonl"], ["logs/unanswered.jsonl"])


def test_a_session_that_another_filter_rules_out_is_not_skipped(cli, logs):
    assert chosen(cli, "--project", "shop", "--model", "m") == (["logs/placed.jsonl"], [])


def test_filters_that_leave_nothing_name_what_they_could_not_place(cli, logs):
    ran = cli("report", "logs", "--project", "bank")
    assert ran.code == 2 and "logs/nowhere.jsonl: has no project for --project" in ran.err


def test_a_later_copy_of_a_log_gets_the_telemetry_of_the_earlier_recording(cli):
    recording = ROOT / "tests/cases/selection/telemetry-own-recording/runs/1"
    shutil.copytree(recording, "logs/1")
    Path("logs/0").mkdir()
    shutil.copy(recording / "rollout.jsonl", "logs/0")
    alone, both = (cli("report", path, "--format", "json").json for path in ("logs/1", "logs"))
    assert both["totals"] == alone["totals"] and both["totals"]["failedRequests"] == 2


def test_telemetry_in_another_folder_goes_to_the_log_that_ran_at_its_time(cli):
    runs = ROOT / "tests/cases/selection/telemetry-own-recording/runs"
    shutil.copytree(runs, "logs", ignore=lambda *_: ["telemetry.jsonl"])
    shutil.copy(runs / "1/telemetry.jsonl", "logs")
    sessions = cli("report", "logs", "--format", "json").json["sessions"]
    assert sorted(session["timing"]["requests"] for session in sessions) == [1, 3]


def test_a_stream_beside_the_telemetry_does_not_hide_the_saved_log_from_it(cli):
    run = ROOT / "tests/cases/selection/telemetry-own-recording/runs/1"
    shutil.copytree(run, "logs/out")
    Path("logs/saved").mkdir()
    log = Path("logs/out/rollout.jsonl").rename("logs/saved/rollout.jsonl")
    opening = {"type": "thread.started", "thread_id": session_of(log)["session"]["id"]}
    write(opening, {"type": "turn.started"}, name="logs/out/stdout.jsonl")
    (session,) = cli("report", "logs", "--format", "json").json["sessions"]
    assert (session["session"]["path"], session["session"]["telemetry"]) == (str(log), True)


def test_a_fork_whose_own_requests_all_failed_still_counts_and_its_copy_does_not(cli):
    shared = claude.prompt(0), claude.block(900, "m1", "Done", "end_turn")
    failure = claude.record("system", 6000, subtype="api_error", error={"status": 529})
    write(*shared, name="logs/parent.jsonl")
    for name in ("fork", "twin"):
        records = (*shared, claude.prompt(5000), failure)
        write(*(record | {"sessionId": "c2"} for record in records), name=f"logs/{name}.jsonl")
    totals = cli("report", "logs", "--format", "json").json["totals"]
    assert (totals["sessions"], totals["requests"], totals["failedRequests"]) == (2, 2, 1)


def test_a_gate_takes_a_sessions_id(cli):
    write(pi.header(id="aaaa1111"), pi.prompt(0), pi.reply(0, 9, "Hi"), name="logs/small.jsonl")
    pi.run("logs/large.jsonl", tokens=50_000)
    codes = [
        cli("check", "logs", *ids, "--max", "tokens=9k").code
        for ids in ([], ["aaaa1111"], ["bbbb2222"])
    ]
    assert codes == [1, 0, 2]


def test_a_gemini_subagent_has_its_parent_whatever_path_leads_to_it(cli, monkeypatch):
    shutil.copytree(recorded("gemini-0.72.0/subagents"), "logs")
    folder = next(path for path in Path("logs").rglob("chats/*") if path.is_dir())
    (folder / "below").mkdir()
    monkeypatch.chdir(folder / "below")
    (subagent, *_) = discover([".."]).logs
    assert subagent.head.parent_id == folder.name
