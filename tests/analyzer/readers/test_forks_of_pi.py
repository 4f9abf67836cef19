"""WordPress Studio, OpenClaw and oh-my-pi, beyond their cases."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.builders import ROOT, column, pi, read, session_of, stamp

CASES = ROOT / "tests/cases/agents"


def spots(session):
    return column(session["blindSpots"], "code")


def test_a_studio_session_belongs_to_its_site():
    session = session_of(CASES / "studio-site-prefix/session.jsonl")
    assert session["session"]["project"] == "/home/dev/Studio/bakery"


def test_studios_stream_is_refused_with_the_place_of_its_log(cli):
    assert "~/.studio/sessions" in cli("report", CASES / "studio-json-stream/stream.jsonl").err


def test_a_session_that_began_in_an_old_pi_may_hide_retries():
    old, new = (pi.reply(at, at + 5, "Hi", durationMs=None) for at in (0, 10))
    new["message"]["rawStopReason"] = "end_turn"
    assert spots(read(pi.header(), pi.prompt(0), new)) == []
    assert spots(read(pi.header(), pi.prompt(0), old, new)) == ["hidden-retries"]


def test_oh_my_pi_may_hide_an_empty_reply_even_without_a_mark(cli):
    log = CASES / "omp-scripted/session.jsonl"
    checked = cli("check", log, "--max", "empty-stops=0")
    assert checked.code == 3 and "oh-my-pi retries a reply of no tokens" in checked.out


def test_a_discarded_reply_that_is_still_in_the_log_counts_once():
    empty = pi.reply(0, 5)
    details = {"discardedEntryId": empty["id"]}
    mark = {"type": "branch_summary", "timestamp": stamp(6), "details": details}
    assert read(pi.header(), pi.prompt(0), empty, mark)["timing"]["emptyStops"] == 1


def openclaw(*statements):
    shutil.copyfile(CASES / "openclaw-failed-attempts/openclaw-agent.sqlite", "a.sqlite")
    with closing(sqlite3.connect("a.sqlite")) as database, database:
        for statement in statements:
            database.execute(statement)
    return session_of("a.sqlite")


def test_openclaws_runtime_events_time_each_call():
    calls = openclaw()["toolEvents"]
    assert column(calls, "durationMs") == [9876, 8497, 8433, 3251]
    assert set(column(calls, "precision")) == {"measured"}


def test_openclaw_hides_retries_only_outside_the_runs_that_it_traced():
    """After an empty reply it asks once more, with no runtime events."""
    assert spots(openclaw()) == ["hidden-retries"]
    assert spots(openclaw("DELETE FROM transcript_events WHERE seq > 14")) == []


def test_a_failure_counts_even_if_its_event_was_cut_for_size():
    cut = "json_remove(event_json, '$.data.messagesSnapshot')"
    session = openclaw(f"UPDATE trajectory_runtime_events SET event_json = {cut}")
    assert session["timing"]["failedRequests"] == 2


@pytest.mark.parametrize("order", [1, -1])
def test_a_failure_in_both_of_openclaws_records_counts_once(order):
    failure = pi.failure(0, 5)
    start, end = (
        {"type": "custom", "customType": f"openclaw.run_{name}", "timestamp": stamp(at)}
        for name, at in (("start", 0), ("end", 6))
    )
    both = [failure, end | {"message": failure["message"]}][::order]
    assert read(pi.header(), pi.prompt(0), start, *both)["timing"]["requests"] == 1
