"""The cache and the narrowing of reads never change a result."""

import os
import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.builders import claude, pi, recorded, spawn, stamp, wait_for, write
from turnclock.analyzer.pipeline import narrowing, workers
from turnclock.analyzer.pipeline.cache import keys, store

SUMMARY = ("report", "logs", "--summary", "--format", "json")
DAY = 86_400_000


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("TURNCLOCK_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(keys, "_FINE_TICK_NS", 10_000_000)
    return tmp_path / "cache" / "reduced.sqlite"


@pytest.fixture
def reads(monkeypatch):
    """The names of the logs that were read in earnest."""
    names, real = [], workers.reduce

    def reduce(group, depth):
        names.append(group.logs()[0].file.path.name)
        return real(group, depth)

    monkeypatch.setattr(workers, "reduce", reduce)
    return names


def settle():
    """Waits until no file is too fresh to be cached."""
    wait_for(lambda: keys.key_of(0, Path("logs").rglob("*")))


def two_logs():
    ask = pi.call("q", "ask", question='Which "zebra" é?', options=["Left\nzebra", "Right"])
    rows = (
        pi.prompt(0),
        pi.reply(0, 5, ask),
        pi.result(9, "q", text="Right"),
        pi.prompt(20, "zebra"),
    )
    write(pi.header(), *rows, pi.reply(20, 30, "zebra"), name="logs/a.jsonl")
    pi.run("logs/b.jsonl")
    settle()


def test_an_unchanged_log_is_not_read_again_and_its_text_is_not_kept(cli, cache, reads):
    two_logs()
    first = cli(*SUMMARY).out
    assert (cli(*SUMMARY).out, len(reads)) == (first, 2)
    assert "zebra" in first and b"zebra" not in cache.read_bytes()
    assert cache.parent.stat().st_mode & 0o777 == 0o700
    cli(*SUMMARY, "--no-cache")
    assert len(reads) == 4


def test_another_build_reads_again(cli, reads, monkeypatch):
    two_logs()
    cli(*SUMMARY)
    monkeypatch.setattr(keys, "_build", lambda: "other")
    cli(*SUMMARY)
    assert len(reads) == 4


def change(chance, held):
    files = sorted(
        path for path in Path("logs").rglob("*") if path.is_file() and ".db" not in path.name
    )
    path, kind = chance.choice(files), chance.randrange(7)
    data, status = path.read_bytes(), path.stat()
    if kind == 0:
        path.write_bytes(data + b"".join(data.splitlines(True)[-2:]).replace(b":00", b":01"))
    elif kind == 1:
        path.write_bytes(data[: chance.randrange(len(data) + 1)])
    elif kind == 2:
        path.write_bytes(
            data.replace(b'tokens":1', b'tokens":2').replace(b'"input":1', b'"input":2')
        )
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    elif kind == 3 and len(files) > 3:
        held[path] = data
        path.unlink()
    elif kind == 4 and held:
        Path.write_bytes(*held.popitem())
    elif kind == 5:
        Path("turnclock.toml").write_text(
            f'[prices."claude-sonnet-4-5"]\ninput = {chance.randrange(9)}\noutput = 1\n'
        )


@pytest.mark.parametrize("seed", range(3))
def test_any_run_of_changes_gives_what_no_cache_gives(cli, seed):
    names = (
        "claude-code-2.1.358/subagents",
        "claude-code-2.1.358/compaction",
        "claude-code-2.0.76/fork",
        "qwen-code-0.24.4/subagents",
        "opencode-1.19.5/plain",
    )
    for number, name in enumerate(names):
        shutil.copytree(recorded(name), f"logs/{number}")
    chance, held = random.Random(seed), {}
    with closing(sqlite3.connect("logs/4/opencode.db", isolation_level=None)) as agent:
        agent.execute("PRAGMA journal_mode = WAL")
        for step in range(14):
            change(chance, held)
            if chance.random() < 0.3:
                agent.execute("UPDATE session SET version = ?", (str(step),))
            settle()
            command = chance.choice(
                [SUMMARY, SUMMARY, ("report", "logs"), (*SUMMARY, "--include-copied")]
            )
            assert cli(*command) == cli(*command) == cli(*command, "--no-cache")


def test_a_broken_or_locked_cache_fails_no_command(cli, cache):
    two_logs()
    right = cli(*SUMMARY)
    data = cache.read_bytes()
    for broken in (b"junk" * 999, data[: len(data) // 2], data.replace(b"logs/b", b"logs/X")):
        cache.write_bytes(broken)
        assert cli(*SUMMARY) == right
    with closing(sqlite3.connect(cache)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert cli(*SUMMARY) == right
    shutil.rmtree(cache.parent)
    assert [run.communicate()[0] for run in [spawn(*SUMMARY), spawn(*SUMMARY)]] == [right.out] * 2
    shutil.rmtree(cache.parent)
    cache.parent.touch()
    assert cli(*SUMMARY) == right


def test_the_cache_stays_within_its_size(cache, monkeypatch):
    monkeypatch.setattr(store, "MOST_BYTES", 200_000)
    for number in range(50):
        kept = store.Store(cache.parent)
        kept.put(b"%d" % number, os.urandom(20_000))
        kept.save()
    assert cache.stat().st_size <= 200_000
    assert list(store.Store(cache.parent).get([b"0", b"49"])) == [b"49"]


@pytest.fixture
def history():
    """Twelve days of logs. The last is a fork of the ninth, in another project."""

    def rows(day):
        return [
            claude.prompt(day * DAY),
            claude.block(day * DAY + 900, f"m{day}", "Done", "end_turn"),
        ]

    for day in range(12):
        name = f"{day:08}-0000-4000-8000-000000000000"
        own = {"sessionId": name, "cwd": f"/p{day}x"}
        records = [
            {**row, **own, "parentUuid": "x" if n else None}
            for n, row in enumerate(rows(8) * (day == 11) + rows(day))
        ]
        write(*records, name=f"logs/{name}.jsonl")


@pytest.mark.parametrize(
    "options",
    [
        ["--last"],
        ["--since", stamp(10 * DAY - 1)],
        ["--until", stamp(DAY // 2)],
        ["--project", "p11x"],
        ["--agent", "pi"],
    ],
)
def test_a_filter_reads_less_and_gives_the_same(cli, history, reads, monkeypatch, options):
    pi.run("logs/undated-name.jsonl")
    narrow = cli(*SUMMARY, *options, "--no-cache")
    assert narrow.code == 0 and len(reads) < 13
    monkeypatch.setattr(narrowing.Narrowing, "first", lambda self: self._take([*self._unread]))
    assert narrow == cli(*SUMMARY, *options, "--no-cache")


def test_a_false_mtime_hides_no_session(cli, history):
    os.utime(pi.run("logs/copy.jsonl"), (0, 0))
    assert cli(*SUMMARY, "--agent", "pi", "--since", stamp(-1)).json["totals"]["sessions"] == 1
