"""OpenCode's database, before and after the upgrade to OpenCode 2."""

import json
import shutil
import sqlite3
from contextlib import closing, contextmanager

import pytest

from tests.builders import ROOT, column, session_of, write

AT = 1_791_276_400_000  # It comes after the old session's last message.


@contextmanager
def upgraded():
    shutil.copyfile(ROOT / "tests/cases/agents/opencode-v2-database/opencode.db", "opencode.db")
    with closing(sqlite3.connect("opencode.db")) as database, database:
        yield database


def add(database, kind, at, **data):
    row = (
        f"m{at}",
        "ses_old",
        kind,
        at,
        AT + at,
        0,
        json.dumps({"time": {"created": AT + at}} | data),
    )
    database.execute("INSERT INTO session_message VALUES (?, ?, ?, ?, ?, ?, ?)", row)


def old_session(cli):
    return cli("report", "opencode.db", "ses_old", "--format", "json").json["sessions"][0]


def test_a_session_that_goes_on_after_the_upgrade_has_its_old_messages_once(cli):
    with upgraded() as database:
        add(database, "user", 10, text="More")
        add(database, "compaction", 20, reason="auto", tokens={"input": 700})
        add(database, "assistant", 520, finish="stop", tokens={"input": 300})
    session = old_session(cli)
    assert column(session["turns"], "requests") == [1, 1]
    assert session["usage"]["totalTokens"] == 1050 + 700 + 300
    assert column(session["compactions"], "durationMs") == [500]


def test_a_reply_that_still_streams_is_read_from_its_parts(cli):
    call = {"type": "tool", "id": "c", "name": "shell", "state": {"status": "running"}}
    with upgraded() as database:
        add(database, "assistant", 10, content=[])
        database.execute("CREATE TABLE session_part (message_id, session_id, ordinal, data)")
        database.execute(
            "INSERT INTO session_part VALUES ('m10', 'ses_old', 0, ?)", [json.dumps(call)]
        )
    assert column(old_session(cli)["toolEvents"], "toolName") == ["shell"]


@pytest.mark.parametrize(
    "change",
    [
        "CREATE TABLE session_v3 (id, directory, title, time_created)",
        "ALTER TABLE session_v2 RENAME TO conversation",
        "ALTER TABLE session_message RENAME TO session_entry",
        "ALTER TABLE session_v2 RENAME COLUMN directory TO location",
        "CREATE TABLE session_message_v2 (session_id, data)",
    ],
)
def test_an_unknown_layout_is_never_read_as_fewer_sessions(cli, change):
    with upgraded() as database:
        database.execute(change)
    ran = cli("report", ".")
    assert ran.code == 2 and "upgrade turnclock" in ran.err


def test_a_local_model_costs_nothing():
    export = json.loads(
        (ROOT / "tests/cases/agents/opencode-reply-without-parts/session.json").read_text()
    )
    export["messages"][1]["info"] |= {"providerID": "lmstudio", "modelID": "openai/gpt-oss-20b"}
    assert session_of(write(export))["usage"]["costUsd"] == 0
