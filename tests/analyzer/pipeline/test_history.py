import errno
import json
import os
import shutil
import stat
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

import pytest
from msgspec import msgpack

import turnclock
from tests.builders import RECORDINGS, ROOT, claude, log_of, recorded, spawn, write
from tests.work import DAY, Work
from turnclock.analyzer.pipeline.group import Group
from turnclock.analyzer.pipeline.history import entries
from turnclock.analyzer.pipeline.running.usual_times import UsualTimes
from turnclock.analyzer.pipeline.store import Store
from turnclock.analyzer.sources.folders import cache_folder


@pytest.fixture
def logs():
    folder = Path.home() / ".claude/projects/app"
    folder.mkdir(parents=True)
    return folder


def history():
    return Path.home() / ".local/share/turnclock/history"


def kept_files():
    return sorted(history().glob("*.gz"))


def worked(calls=3, **options):
    return Work(**options).prompt(text="Secret plan").calls(calls, "Bash", command="make x").reply()


def save(work, folder, lines=slice(None)):
    return write(*work.records[lines], name=folder / f"{work.id}.jsonl")


def report(cli, *options):
    return cli("report", "--summary", "--format", "json", *options).json


def archived(saved):
    return [session["session"]["archived"] for session in saved["sessions"]]


def test_deleting_the_logs_and_the_cache_changes_no_figure(cli, logs, any_saving_counts):
    names = ("claude-code-2.1.358", "codex-0.177.3", "opencode-1.19.5", "pi-1.10.0")
    for scenario in (own for name in names for own in (RECORDINGS / name).iterdir()):
        if scenario.name in ("fork", "subagents", "retry_status", "resume"):
            shutil.copytree(scenario / "logs", logs / scenario.parent.name / scenario.name)
    before = report(cli, "--by", "command")
    shutil.rmtree(Path.home() / ".claude")
    shutil.rmtree(Path.home() / ".cache")
    after = report(cli, "--by", "command")
    assert len(before["sessions"]) > 12 and before["findings"]
    assert not any(archived(before)) and all(archived(after))
    assert json.dumps(after).replace('"archived": true', '"archived": false') == json.dumps(before)


def test_an_archived_session_is_marked_and_serves_every_command(cli, logs):
    gone, stays = worked(day=0), worked(5, day=2)
    log, _ = save(gone, logs), save(stays, logs)
    cli("report")
    log.unlink()
    assert "2 sessions" in cli("report").out and "1 archived" in cli("report").out
    assert "(archived)" in cli("report", "--by", "session").out
    assert len(report(cli, "--by", "day")["groups"]) == 2
    assert "· archived" in cli("report", gone.id, "-o", "page.html").out
    assert "make x" in cli("replay", gone.id).out
    assert cli("check", gone.id, "--max", "requests=3").code == 1
    assert cli("export", gone.id, "--to", "otlp", "--out", "-").code == 0


def test_usual_times_outlast_the_logs(cli, logs):
    save(worked(25), logs)
    cli("report")
    shutil.rmtree(Path.home() / ".claude")
    cli("top", "--once")
    assert UsualTimes.stored(Store(cache_folder()), []).usual["tool", "make x", None] == (50, 50)


def test_an_archived_session_gets_the_prices_of_today(cli, logs):
    log = save(worked(), logs)
    cli("report")
    log.unlink()
    Path("turnclock.toml").write_text('[prices."claude-sonnet-4-6"]\ninput = 0\noutput = 1000')
    assert report(cli)["totals"]["costUsd"] == 0.4


def test_it_is_private_small_and_without_text(cli, logs):
    work = worked().prompt().calls(40, tokens=1000).reply()
    question = {"question": "Secret choice?", "options": [{"label": "Secret"}]}
    work.prompt().call("AskUserQuestion", questions=[question]).call(file_path="/app/secret.py")
    work.records.append(claude.result(work.now, "none", "Secret error", True, **work.fields))
    log = save(work, logs)
    assert "Secret" in cli("report", "--format", "json").out
    (file,) = kept_files()
    assert b"secret" not in zlib.decompress(file.read_bytes(), 31).lower()
    assert [stat.S_IMODE(own.stat().st_mode) for own in (history(), file)] == [0o700, 0o600]
    assert file.stat().st_size < 0.02 * log.stat().st_size


def test_the_first_use_that_someone_sees_says_what_is_kept_and_where(cli, logs):
    save(worked(), logs)
    assert spawn("report", stderr=subprocess.DEVNULL).wait() == 0 and kept_files()
    (line,) = [line for line in cli("report").err.splitlines() if "keeping" in line]
    assert str(history()) in line and "without any text" in line
    assert "keeping" not in cli("report").err


def test_named_logs_the_api_ci_runs_and_recordings_keep_nothing(cli, logs, monkeypatch):
    work = worked()
    log = save(work, logs)
    cli("report", logs)
    cli("report", "--from", "claude-code")
    turnclock.analyze(logs)
    with monkeypatch.context() as patch:
        patch.setenv("CI", "true")
        assert cli("report").code == 0
    log.unlink()
    save(work, Path(".turnclock/recordings/one"))
    assert cli("report").code == 0 and not history().exists()


def test_a_filter_does_not_keep_old_logs_from_being_kept(cli, logs, monkeypatch):
    old, new = save(worked(), logs), save(worked(day=900), logs)
    ages = {str(old): 0, str(new): 2**50}
    monkeypatch.setattr(Group, "changed_at", lambda group: ages[group.logs()[0].file.label])
    for _ in range(2):
        assert archived(report(cli, "--last")) == [False]
    assert len(kept_files()) == 2


@pytest.mark.parametrize("lines", [slice(-1), slice(5), slice(4, None)])
def test_a_log_that_was_cut_short_never_replaces_a_fuller_entry(cli, logs, lines):
    work = worked()
    save(work, logs)
    whole = report(cli)["totals"]
    log = save(work, logs, lines)
    assert report(cli)["totals"] == whole and archived(report(cli)) == [True]
    log.unlink()
    assert report(cli)["totals"] == whole


@pytest.mark.parametrize("grows", [False, True])
def test_a_log_with_a_hole_of_zeros_never_replaces_a_fuller_entry(cli, logs, grows):
    work = worked(6)
    size = len(save(work, logs).read_bytes())
    cli("report")
    log = save(work.prompt(DAY).calls(9).reply() if grows else work, logs)
    whole = turnclock.analyze(log)["totals"]["totalTokens"]
    with log.open("r+b") as file:
        file.seek(size // 4)
        file.write(bytes(size // 2))
    assert report(cli)["totals"]["totalTokens"] == whole


@pytest.mark.parametrize("is_moved", [False, True])
def test_a_cut_that_loses_only_usage_never_replaces_a_fuller_entry(cli, logs, is_moved):
    log = Path(shutil.copy(log_of("qwen-code-0.24.4/plain"), logs))
    whole = report(cli)["totals"]
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:-1]))
    log.rename(log.with_name("moved.jsonl") if is_moved else log)
    assert report(cli)["totals"] == whole


@pytest.mark.parametrize("first", ["whole", "cut"])
def test_a_log_that_loses_its_id_with_its_start_counts_once(cli, logs, first):
    source = log_of("codex-0.177.3/sequential")
    whole, log = turnclock.analyze(source)["totals"], logs / source.name
    lines = source.read_text().splitlines(keepends=True)
    for kept in [lines] * (first == "whole") + [lines[len(lines) // 3 :], lines]:
        log.write_text("".join(kept))
        assert len(report(cli)["sessions"]) == 1
    assert report(cli)["totals"] == whole and len(kept_files()) == 1


def test_a_parent_that_is_restored_takes_back_its_subagents(cli, logs):
    shutil.copytree(recorded("claude-code-2.1.358/subagents"), logs, dirs_exist_ok=True)
    whole, (parent,) = turnclock.analyze(logs)["totals"], logs.glob("*/*.jsonl")
    parent.rename("away")
    cli("report")
    Path("away").rename(parent)
    assert report(cli)["totals"] == whole and len(kept_files()) == 1


def test_a_fork_that_was_kept_before_its_first_reply_counts_once(cli, logs):
    shutil.copytree(recorded("pi-1.10.0/fork"), logs, dirs_exist_ok=True)
    fork = max(logs.rglob("*.jsonl"))
    whole = fork.read_text()
    fork.write_text("".join(whole.splitlines(keepends=True)[:4]))
    cli("report")
    fork.write_text(whole)
    assert archived(report(cli)) == [False, False]
    fork.write_text("".join(whole.splitlines(keepends=True)[:4]))
    assert archived(report(cli)) == [False, True]


def test_a_growing_log_replaces_its_entry_also_in_the_middle_of_a_reply(cli, logs):
    for stop in ([], [claude.block(2000, "m", "more", "end_turn")]):
        log = write(claude.prompt(0), claude.block(1000, "m", "some"), *stop, name=logs / "a.jsonl")
        cli("report")
    log.unlink()
    totals = report(cli)["totals"]
    assert (totals["requests"], totals["modelMs"], len(kept_files())) == (1, 2000, 1)


def test_a_growing_log_replaces_its_entry_even_if_a_request_turns_out_to_be_none(cli, logs):
    source = log_of("codex-0.177.3/compaction")
    lines = source.read_text().splitlines(keepends=True)
    for count in (30, len(lines)):
        (logs / source.name).write_text("".join(lines[:count]))
        saved = report(cli)
    assert saved["totals"] == turnclock.analyze(source)["totals"] and archived(saved) == [False]


def test_a_session_that_goes_on_after_its_log_was_cut_loses_and_doubles_nothing(cli, logs):
    work = worked()
    save(work, logs)
    cli("report")
    work.prompt(DAY).calls(5).reply()
    expected = turnclock.analyze(work.write())["totals"]
    del work.records[:4]
    log = save(work, logs)
    for _ in range(2):
        totals = report(cli)["totals"]
        for key in ("requests", "toolCalls", "totalTokens", "activeMs"):
            assert totals[key] == expected[key]
        log.unlink(missing_ok=True)


@pytest.mark.parametrize("deleted", ["the subagents", "the parent"])
def test_a_family_that_is_deleted_file_by_file_keeps_its_totals(cli, logs, deleted):
    shutil.copytree(recorded("claude-code-2.1.358/subagents"), logs, dirs_exist_ok=True)
    whole = report(cli)["totals"]
    for path in logs.rglob("*.jsonl"):
        if ("subagents" in path.relative_to(logs).parts) == (deleted == "the subagents"):
            path.unlink()
    assert report(cli)["totals"] == whole


@pytest.mark.parametrize("name", ["pi-1.10.0/parallel", "opencode-1.19.5/plain"])
def test_a_log_that_is_moved_or_restored_counts_once(cli, logs, name):
    log = Path(shutil.copy(log_of(name), logs))
    whole = report(cli)["totals"]
    log.unlink()
    assert archived(report(cli)) == [True]
    (logs / "restored").mkdir()
    shutil.copy(log_of(name), logs / "restored")
    assert report(cli)["totals"] == whole and archived(report(cli)) == [False]
    assert len(kept_files()) == 1


def test_a_fork_does_not_take_over_the_work_of_its_archived_parent(cli, logs):
    parent = worked()
    log = save(parent, logs)
    parent.prompt(1000).reply()
    write(*({**record, "sessionId": "fork"} for record in parent.records), name=logs / "fork.jsonl")
    before = report(cli)["totals"]
    log.unlink()
    assert report(cli)["totals"] == before and before["requests"] == 5
    assert report(cli, "--include-copied")["totals"]["requests"] == 9
    (logs / "fork.jsonl").unlink()
    assert report(cli)["totals"] == before


def test_runs_that_only_share_an_id_stay_apart(cli, logs):
    for day in (0, 1):
        log = write(*worked(day=day, sessionId="same").records, name=logs / "a.jsonl")
        cli("report")
    log.unlink()
    assert report(cli)["totals"]["sessions"] == 2


def test_a_later_release_may_find_less_in_an_unchanged_log(cli, logs):
    save(worked(), logs)
    cli("report")
    (file,) = kept_files()
    stored = msgpack.decode(zlib.decompress(file.read_bytes(), 31))
    stored["record"]["timing"]["requests"] += 1
    file.write_bytes(zlib.compress(msgpack.encode(stored), wbits=31))
    assert archived(report(cli)) == [False]


def test_a_log_in_a_folder_that_is_no_longer_searched_is_not_archived(cli, logs, monkeypatch):
    save(worked(), logs)
    with monkeypatch.context() as patch:
        patch.setenv("CLAUDE_CONFIG_DIR", str(Path("work").absolute()))
        save(worked(), Path("work/projects/app"))
        cli("report")
    assert archived(report(cli)) == [False]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[:-9], "damaged"),
        (lambda data: data[:99] + bytes([data[99] ^ 1]) + data[100:], "damaged"),
        (lambda data: b"", "damaged"),
        (lambda data: zlib.compress(msgpack.encode({"historyVersion": 99}), wbits=31), "upgrade"),
    ],
)
def test_a_damaged_entry_is_reported_and_left_in_place(cli, logs, spoil, cause):
    log = save(worked(), logs)
    cli("report")
    (file,) = kept_files()
    file.write_bytes(spoilt := spoil(file.read_bytes()))
    assert file.name in cli("report").out and cause in cli("history").err
    log.unlink()
    after = report(cli)
    assert archived(after) == [True] and cause in after["skipped"][0]["reason"]
    assert file.read_bytes() == spoilt


def test_a_full_disk_costs_neither_the_report_nor_the_older_entry(cli, logs, monkeypatch):
    work = worked()
    save(work, logs)
    cli("report")
    before = sorted(history().iterdir())
    save(work.prompt().reply(), logs)

    def no_room(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", no_room)
    ran = cli("report")
    assert ran.code == 0 and "cannot keep the history" in ran.err and "no space" in ran.err
    assert sorted(history().iterdir()) == before


@pytest.mark.parametrize("step", ["os.rename", "os.remove"])
def test_a_command_that_is_killed_while_it_writes_loses_nothing(cli, logs, step):
    work = worked()
    save(work, logs)
    cli("report")
    log = save(work.prompt().reply(), logs)
    killed_at_the_step = f"""import os, sys
sys.addaudithook(lambda name, of: name == {step!r} and ".gz" in str(of) and os.kill(os.getpid(), 9))
from turnclock.__main__ import main
main()"""
    assert subprocess.run([sys.executable, "-c", killed_at_the_step, "report"]).returncode == -9
    log.unlink()
    after = report(cli)
    assert after["totals"]["requests"] == (4 if step == "os.rename" else 5) and not after["skipped"]


def test_a_slower_command_does_not_undo_what_another_has_just_kept(cli, logs, monkeypatch):
    work = worked()
    save(work, logs)
    make_draft = tempfile.mkstemp

    def after_another_command(*arguments):
        save(work.prompt().reply(), logs)
        assert spawn("report").wait() == 0
        return make_draft(*arguments)

    monkeypatch.setattr(entries.tempfile, "mkstemp", after_another_command)
    cli("report")
    shutil.rmtree(logs)
    totals = report(cli)["totals"]
    assert (len(kept_files()), totals["sessions"], totals["requests"]) == (2, 1, 5)


def test_a_forgotten_session_stays_forgotten(cli, logs):
    one, other = worked(), worked()
    save(one, logs), save(other, logs)
    cli("report")
    for unclear in ("nothing", "", "000000000000"):
        assert cli("history", "--forget", unclear).code == 2
    assert "of 1 session," in cli("history", "--forget", one.id[:8]).out
    assert report(cli)["totals"]["sessions"] == 2
    shutil.rmtree(logs)
    assert [session["session"]["id"] for session in report(cli)["sessions"]] == [other.id]
    assert cli("history", "--forget", "0").code == 2
    assert "of 0 sessions" in cli("history", "--forget", "all").out and not kept_files()
    assert not list(cache_folder().glob("*.sqlite"))


def test_it_can_be_turned_off_and_on_again(cli, logs):
    log = save(worked(), logs)
    cli("report")
    log.unlink()
    save(worked(), logs)
    assert "is off" in cli("history", "--off").out
    assert archived(report(cli)) == [False] and len(kept_files()) == 1
    cli("history", "--on")
    assert sorted(archived(report(cli))) == [False, True]


def test_the_history_of_format_1_opens_whole(cli, any_saving_counts):
    released = ROOT / "tests/released/1"
    shutil.copytree(released / "history", history())
    saved, expected = report(cli), json.loads((released / "history.json").read_bytes())
    assert {key: saved["totals"][key] for key in expected["totals"]} == expected["totals"]
    found = {finding["code"] for session in saved["sessions"] for finding in session["findings"]}
    assert found >= set(expected["findings"]) and not saved["skipped"]
    assert cli("report", "--by", "day", "-o", "page.html", "-o", "all.json").code == 0
