import gzip
import os
import shutil
from itertools import permutations
from pathlib import Path

import pytest

import turnclock
from tests.builders import (
    RECORDINGS,
    claude,
    codex,
    column,
    figures,
    log_of,
    pi,
    recorded,
    session_of,
    write,
)
from turnclock.analyzer.pipeline import run, workers
from turnclock.analyzer.pipeline.group import Group


def requests(*paths, **options):
    return [
        session["timing"]["requests"]
        for session in turnclock.analyze(*paths, **options)["sessions"]
    ]


def test_an_unmarked_copy_counts_in_the_session_that_did_it():
    shared = claude.prompt(0), claude.block(100, "m1", "a")
    write(*shared, name="logs/z.jsonl")
    own = claude.prompt(5000), claude.block(5200, "m2", "b")
    write(*(record | {"sessionId": "c2"} for record in (*shared, *own)), name="logs/a.jsonl")
    sessions = turnclock.analyze("logs")["sessions"]
    assert [(s["session"]["id"], s["timing"]["wallMs"]) for s in sessions] == [
        ("c1", 100),
        ("c2", 200),
    ]
    assert sorted(requests("logs", include_copied=True)) == [1, 2]


def test_a_shared_id_at_another_time_proves_no_copy():
    for n in (0, 1):
        write(claude.prompt(n), claude.block(100 + n, "scripted", "a"), name=f"logs/{n}.jsonl")
    assert requests("logs") == [1, 1]


def test_the_same_log_twice_counts_once():
    log = pi.run("logs/a.jsonl")
    Path("logs/a.jsonl.gz").write_bytes(gzip.compress(log.read_bytes()))
    Path("logs/older.jsonl").write_bytes(b"".join(log.read_bytes().splitlines(True)[:3]))
    assert requests("logs", log, "logs") == [2]


def test_side_files_are_passed_over_and_an_unreadable_session_is_listed():
    pi.run("logs/good.jsonl")
    write({"display": "history"}, name="logs/history.jsonl")
    write(name="logs/empty.jsonl")
    write(name="logs/63a5ebee-0000-4ef9-bbfe-b9b2b6ab9b22.jsonl")  # As Claude Code leaves them.
    Path("logs/notes.txt").write_text("hello")
    Path("logs/wide.jsonl").write_text(Path("logs/good.jsonl").read_text(), "utf-16")
    os.mkfifo("logs/pipe.jsonl")
    os.symlink("nowhere", "logs/dangling.jsonl")
    os.symlink(".", "logs/loop")
    report = turnclock.analyze("logs")
    assert report["totals"]["sessions"] == 1
    assert column(report["skipped"], "path") == [
        f"logs/{name}.jsonl" for name in ("dangling", "empty", "pipe", "wide")
    ]


def test_a_log_is_told_by_its_content_whatever_its_name():
    shutil.copy(log_of("pi-1.10.0/parallel"), "agent.out")
    assert requests(".") == requests(recorded("pi-1.10.0/parallel"))


def test_subagents_that_name_each_other_as_parent_all_count():
    for own, parent in ("ab", "ba", "cc"):
        meta = codex.meta(0, "0.140.0", own, parent_thread_id=parent)
        write(meta, codex.said(5), codex.count(9, 70, 70), name=f"logs/{own}.jsonl")
    assert turnclock.analyze("logs")["totals"]["requests"] == 3


def test_a_file_that_vanishes_is_reported(monkeypatch):
    doomed, _ = pi.run("logs/a.jsonl"), pi.run("logs/b.jsonl")
    find = run.group
    monkeypatch.setattr(run, "group", lambda *given: (find(*given), doomed.unlink())[0])
    assert turnclock.analyze("logs")["skipped"] == [
        {"path": "logs/a.jsonl", "reason": "no such file or directory"}
    ]


@pytest.fixture
def eager_pool(monkeypatch):
    monkeypatch.setattr(workers, "_WORTH_A_POOL_BYTES", 0)
    monkeypatch.setattr(workers, "_BATCH_BYTES", 100_000)


def test_the_output_does_not_depend_on_the_number_of_jobs(cli, eager_pool):
    for options in (["--format", "json"], []):
        alone, pooled = (cli("report", RECORDINGS, "-j", jobs, *options) for jobs in (1, 3))
        assert (alone.code, alone) == (0, pooled)


class Fatal(Group):
    def __reduce__(self):
        return os._exit, (9,)


def test_a_worker_that_dies_ends_the_command_with_a_message(cli, eager_pool, monkeypatch):
    for name in "abcdef":
        pi.run(f"logs/{name}.jsonl")
    find = run.group

    def find_with_a_killer(*given):
        groups = find(*given)
        groups[2] = Fatal(groups[2].families)
        return groups

    monkeypatch.setattr(run, "group", find_with_a_killer)
    ran = cli("check", "logs", "-j", 2, "--max", "requests=9")
    assert (ran.code, ran.out) == (2, "") and "died" in ran.err


def test_logs_with_the_same_ids_and_times_but_other_usage_are_no_copies():
    log = pi.run("logs/a.jsonl", tokens=1001)
    Path("logs/b.jsonl").write_text(log.read_text().replace('"input": 1000', '"input": 9000'))
    sessions = turnclock.analyze("logs")["sessions"]
    assert [session["timing"]["peakContextTokens"] for session in sessions] == [1000, 9000]


AGENTS = ("pi-1.10.0", "claude-code-2.1.358", "codex-0.177.3", "gemini-0.72.0")


def file_of(name, stream):
    return RECORDINGS / name / "stream.jsonl" if stream else log_of(name)


def joined(*paths):
    Path("joined.jsonl").write_bytes(b"".join(path.read_bytes() for path in paths))
    return turnclock.analyze("joined.jsonl")["sessions"]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("agent", AGENTS)
def test_logs_joined_into_one_file_are_the_sessions_they_were(agent, stream):
    paths = [file_of(f"{agent}/{name}", stream) for name in ("parallel", "sequential")]
    apart, together = [figures(session_of(path)) for path in paths], map(figures, joined(*paths))
    assert list(together) in (apart, apart[::-1])


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("first", "second"), list(permutations(AGENTS, 2)))
def test_an_appended_log_of_another_format_is_a_warning(first, second, stream):
    sessions = joined(*(file_of(f"{agent}/parallel", stream) for agent in (first, second)))
    assert any("another format" in warning["message"] for warning in sessions[0]["warnings"])


@pytest.mark.parametrize("streams", [(False, True), (True, False)])
def test_a_claude_log_joined_with_a_claude_stream_is_a_warning(streams):
    names = ("claude-code-2.1.358/parallel", "claude-code-2.1.358/sequential")
    assert "a file of its own" in joined(*map(file_of, names, streams))[0]["warnings"][0]["message"]
