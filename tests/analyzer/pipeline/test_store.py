"""One stored record serves every command, and the store never changes a result."""

import os
import random
import re
import shutil
import sqlite3
from contextlib import chdir, closing
from pathlib import Path

import pytest

from tests.builders import T0, claude, pi, recorded, spawn, stamp, wait_for, write
from turnclock.analyzer.pipeline import load, price_list, store
from turnclock.analyzer.pipeline.group import Group

SUMMARY = ("report", "logs", "--summary", "--format", "json")
DAY = 86_400_000


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("TURNCLOCK_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(store, "_FINE_TICK_NS", 10_000_000)
    return tmp_path / "cache" / "reduced.sqlite"


@pytest.fixture
def reads(monkeypatch):
    """The names of the logs that were read in earnest."""
    names, real = [], load.encoded

    def encoded(source, with_text):
        names.append(source.group.logs()[0].file.path.name)
        return real(source, with_text)

    monkeypatch.setattr(load, "encoded", encoded)
    return names


def settle():
    """Waits until no file is too fresh to be cached."""
    wait_for(lambda: store.Store(Path()).key(0, Path("logs").rglob("*")))


def two_logs():
    """Every piece of conversation in the first log is a word that begins with `secret`."""
    ask = pi.call("q", "ask", question="secretquestion", options=["secretoption", "Right"])
    rows = (
        pi.prompt(0, "x" * 200 + " secretstart"),
        pi.reply(0, 5, ask, pi.call("b", "bash", command="cat secretargument")),
        pi.result(9, "q", text="secretanswer"),
        pi.result(9, "b", text="secretresult", isError=True),
        pi.prompt(20, "secretprompt"),
        pi.reply(20, 25, stopReason="error", errorMessage="secreterror"),
        pi.reply(25, 30, "secretreply"),
    )
    write(pi.header(), *rows, name="logs/a.jsonl")
    write(
        claude.prompt(0, "The title"), claude.block(9, "m", "Done", "end_turn"), name="logs/b.jsonl"
    )
    settle()


@pytest.mark.parametrize(
    "command",
    [
        "report logs",
        "report logs --by day --include-copied",
        "report logs --summary --format json",
        "report logs --redact --format json",
        "report logs/a.jsonl logs/b.jsonl --model sonnet --by tool",
        "check logs --max p95:request-time=1s --max cost=0",
        "compare logs logs --fail-on tool-time:bash=+10%",
    ],
)
def test_a_later_command_reads_no_log_whatever_its_flags(cli, reads, command):
    two_logs()
    cli("report", "logs")
    later = cli(*command.split())
    assert len(reads) == 2
    assert later == cli(*command.split(), "--no-cache") and len(reads) > 2


def test_a_record_serves_another_folder_and_other_prices(cli, reads, monkeypatch):
    two_logs()
    cli(*SUMMARY)
    monkeypatch.chdir("logs")
    Path("../turnclock.toml").write_text('[prices."own"]\ninput = 1\noutput = 1\n')
    sessions = cli("report", ".", "--summary", "--format", "json").json["sessions"]
    assert ([s["session"]["path"] for s in sessions], len(reads)) == (["a.jsonl", "b.jsonl"], 2)


def test_a_repeat_does_not_load_the_price_list(cli, monkeypatch):
    shutil.copytree(recorded("claude-code-2.0.76/parallel"), "logs")
    settle()
    first = cli(*SUMMARY)
    assert first.json["totals"]["costEstimated"]
    monkeypatch.delattr(price_list, "_model_info")
    assert cli(*SUMMARY) == first


def test_the_only_conversation_in_the_store_is_a_title_of_200_characters(cli, cache):
    two_logs()
    shown = set(re.findall(r"secret[a-z]+", cli("report", "logs", "--format", "json").out))
    assert len(shown) == 7
    stored = cache.read_bytes()
    assert b"secret" not in stored and b"The title" in stored
    assert cache.parent.stat().st_mode & 0o777 == 0o700


def test_text_is_read_once_and_only_for_the_chosen_sessions(cli, reads):
    two_logs()
    cli("report", "logs", "--format", "json")
    assert "secretprompt" in cli("report", "logs", "--agent", "pi", "--details").out
    assert sorted(reads) == ["a.jsonl", "a.jsonl", "b.jsonl"]


def test_another_build_reads_again(cli, reads, monkeypatch):
    two_logs()
    cli(*SUMMARY)
    monkeypatch.setattr(store, "_build", lambda: "other")
    cli(*SUMMARY)
    assert len(reads) == 4


FLAGS = [
    ["--include-copied"],
    ["--redact"],
    ["--last"],
    ["--agent", "claude"],
    ["--model", "sonnet"],
    ["--since", "2026-01-01"],
    ["--format", "json"],
    ["--format", "markdown"],
]
COMMANDS = [
    ["report"],
    ["report", "--summary"],
    ["report", "--by", "day"],
    ["report", "--by", "tool"],
    ["check", "--max", "cost=0.01", "--max", "p50:request-time=1s"],
]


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
            flags = [word for flag in chance.sample(FLAGS, chance.randrange(4)) for word in flag]
            folder, path = chance.choice([(".", "logs"), ("logs", ".")])
            command = [*chance.choice(COMMANDS), path, *flags]
            with chdir(folder):
                assert cli(*command) == cli(*command) == cli(*command, "--no-cache"), command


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
        kept.close()
    assert cache.stat().st_size <= 200_000
    with closing(store.Store(cache.parent)) as kept:
        assert kept.get(b"0") is None and kept.get(b"49")


@pytest.fixture
def history(monkeypatch):
    """Twelve days of logs. The last is a fork of the ninth, in another project."""

    def rows(day):
        return [
            claude.prompt(day * DAY),
            claude.block(day * DAY + 900, f"m{day}", "Done", "end_turn"),
        ]

    changed = {}
    for day in range(12):
        name = f"{day:08}-0000-4000-8000-000000000000"
        own = {"sessionId": name, "cwd": f"/p{day}x"}
        records = [
            {**row, **own, "parentUuid": "x" if n else None}
            for n, row in enumerate(rows(8) * (day == 11) + rows(day))
        ]
        write(*records, name=f"logs/{name}.jsonl")
        changed[f"{name}.jsonl"] = T0 + day * DAY + 1000
    # No program can set a file's ctime back, so the times are given here.
    monkeypatch.setattr(Group, "changed_at", lambda group: changed[group.logs()[0].file.path.name])
    return changed


@pytest.mark.parametrize("options", [["--last"], ["--since", stamp(10 * DAY - 1)]])
def test_old_files_stay_unread_unless_a_fork_may_have_copied_them(cli, history, reads, options):
    narrow = cli(*SUMMARY, *options, "--no-cache")
    assert narrow.json["sessions"][-1]["copiedRequests"] == 1
    assert min(reads).startswith("00000007")
    history |= dict.fromkeys(history, T0 + 99 * DAY)
    assert narrow == cli(*SUMMARY, *options, "--no-cache")


def test_a_false_mtime_hides_no_session(cli):
    os.utime(pi.run("logs/copy.jsonl"), (0, 0))
    assert cli(*SUMMARY, "--since", stamp(-1)).json["totals"]["sessions"] == 1
