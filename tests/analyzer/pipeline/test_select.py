"""What the filters choose, and what they cannot place."""

import shutil
from pathlib import Path

import pytest

from tests.builders import ROOT, column, pi, write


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
