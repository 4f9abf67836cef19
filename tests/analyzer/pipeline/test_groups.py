import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from tests.builders import RECORDINGS, T0, log_of, pi
from turnclock.analyzer import readers
from turnclock.analyzer.pipeline.discover import discover
from turnclock.analyzer.pipeline.group import group
from turnclock.analyzer.pipeline.record import Source, encoded
from turnclock.analyzer.pipeline.store import Store
from turnclock.analyzer.readers.agent import Agent, Database, Head, Home, Tools
from turnclock.analyzer.readers.thread import Thread, digest


def groups_of(path):
    return group(discover([path]).logs, Store())


def test_a_group_names_its_subagents_and_side_files():
    for name, needed in (("subagents", "agent-"), ("compaction", "calls.jsonl.record")):
        (found,) = groups_of(log_of(f"claude-code-2.1.358/{name}"))
        assert any(needed in path.name and path.exists() for path in found.files())
    (run,) = groups_of(pi.run("session.jsonl"))
    assert [path.name for path in run.files()] == ["session.jsonl", "result.json"]


def test_a_record_is_the_same_whether_or_not_its_text_is_read():
    for source in map(Source, groups_of(RECORDINGS)):
        assert encoded(source, True).records == encoded(source, False).records


def test_digests_are_the_same_in_every_process():
    code = "from turnclock.analyzer.readers.thread import digest; print(digest('text'))"
    for seed in "12":
        environment = os.environ | {"PYTHONHASHSEED": seed}
        assert int(
            subprocess.check_output([sys.executable, "-c", code], env=environment)
        ) == digest("text")


def rows_of(path, query, *values):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(query, values).fetchall()


def read_toy(path, head, keep):
    thread = Thread("toy", Tools(), keep)
    thread.session.id = head.id
    for (ms,) in rows_of(path, "select ms from replies where session = ?", head.id):
        thread.add_request(1).place(T0, T0 + ms, "measured")
    return [thread.session]


def test_one_description_adds_an_agent_that_keeps_its_sessions_in_a_database(monkeypatch, cli):
    toy = Database(
        name="toy",
        heads=lambda path: [
            Head(*row) for row in rows_of(path, "select distinct session, parent from replies")
        ],
        read=lambda *given: read_toy(*given)[0],
    )
    agent = Agent("toy", (toy,), Tools(), homes=(Home(".toy", "data"),))
    known = [*readers.agents(), agent]
    monkeypatch.setattr(readers, "agents", lambda: known)
    (folder := Path.home() / ".toy/data").mkdir(parents=True)
    with closing(sqlite3.connect(folder / "toy.db")) as database, database:
        database.execute("create table replies (session, parent, ms)")
        database.executemany(
            "insert into replies values (?, ?, ?)", [("a", None, 5), ("b", None, 7), ("c", "b", 1)]
        )
    sessions = cli("report", "--agent", "toy", "--format", "json").json["sessions"]
    assert sorted((s["timing"]["modelMs"], len(s["subagents"])) for s in sessions) == [
        (5, 0),
        (7, 1),
    ]
