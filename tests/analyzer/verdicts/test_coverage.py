import bz2
import json
import lzma
import re
import shlex
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.builders import (
    BAKERY,
    RECORDINGS,
    T0,
    claude,
    column,
    figures,
    log_of,
    pi,
    read,
    recorded,
    session_of,
    write,
)
from tests.live.helpers import saved

LIMIT = ("--max", "tokens=5k")


@pytest.fixture
def big():
    """The bytes of a log that breaks the limit. A log within it lies in logs/."""
    pi.run("logs/good.jsonl")
    return pi.run("big.jsonl", tokens=9000).read_bytes()


def packed(kind, name):
    if kind == "zip":
        with zipfile.ZipFile("packed", "w") as archive:
            archive.write("big.jsonl", name)
    else:
        with tarfile.open("packed", kind) as archive:
            archive.add("big.jsonl", name)
    return Path("packed").read_bytes()


FORMS = {
    "run.txt": (lambda log: log.decode().encode("utf-16"), "UTF-16"),
    "run.log": (lambda log: b"npm warn\n" + log, "after other text"),
    "docker.jsonl": (
        lambda log: b"".join(
            json.dumps({"log": x.decode()}).encode() + b"\n" for x in log.splitlines()
        ),
        "inside other JSON",
    ),
    "run.json": (
        lambda log: json.dumps([json.loads(x) for x in log.splitlines()], indent=1).encode()[:-90],
        "cut or broken",
    ),
    "ci.jsonl": (
        lambda log: b"".join(b"2026-06-01T09:00:00.1Z " + x for x in log.splitlines(True)),
        "a time before each record",
    ),
    "logs.tgz": (lambda log: packed("w:gz", "a.jsonl"), "tar archive; unpack it"),
    "logs.zip": (lambda log: packed("zip", "a.jsonl"), "zip archive; unpack it"),
    "run.jsonl.lz4": (lambda log: b"\x04\x22\x4d\x18" + log, "lz4 archive"),
    "zipkin.json": (
        lambda log: b'[{"traceId": "1", "tags": {"gen_ai.system": "x"}}]',
        "unknown form",
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_file_that_looks_like_a_log_is_listed_with_its_cause(cli, big, name):
    form, cause = FORMS[name]
    Path("logs", name).write_bytes(form(big))
    ran = cli("check", "logs", *LIMIT, "--format", "json")
    assert ran.code == 3 and cause in ran.json["skipped"][0]["reason"]


@pytest.mark.parametrize("pack", [lzma.compress, bz2.compress])
def test_xz_and_bzip2_are_read(cli, big, pack):
    Path("logs/packed").write_bytes(pack(big))
    assert cli("check", "logs", *LIMIT).code == 1


def test_ordinary_files_are_passed_over(cli, big):
    saved("logs/package.json", {"name": "session", "type": "module"})
    saved("logs/README.md", "A log looks like this:\n" + big.decode())
    saved("logs/build.log", '12:00:00 config {"a": 1}\n')
    saved("logs/tsconfig.json", '{\n  "a": 1, // comment\n}')
    Path("logs/source.zip").write_bytes(packed("zip", "a.txt"))
    assert cli("check", "logs", *LIMIT).code == 0


def test_a_named_folder_without_a_session_is_no_pass(cli, big):
    Path("nothing").mkdir()
    assert cli("check", "logs", "logs/good.jsonl", "logs", *LIMIT).code == 0
    ran = cli("check", "logs", "nothing", *LIMIT)
    assert ran.code == 3 and "nothing was skipped: holds no session log" in ran.out


@pytest.mark.parametrize("version", sorted(path.name for path in RECORDINGS.glob("*-*")))
def test_a_log_appended_to_itself_or_beside_its_export_counts_once(cli, version):
    for source in (
        log_of(f"{version}/parallel"),
        *RECORDINGS.glob(f"{version}/parallel/stream.jsonl"),
    ):
        Path("logs").mkdir(exist_ok=True)
        (log := Path("logs/log.jsonl")).write_bytes(source.read_bytes())
        once = figures(session_of(log))
        cli("export", log, "--to", "otlp", "--out", "logs/export.jsonl")
        log.write_bytes(source.read_bytes() * 3)
        assert figures(session_of("logs")) == once


def test_a_tool_that_two_agents_spell_differently_is_judged_in_both(cli):
    pi.run("logs/pi.jsonl", tool_ms=5000)
    write(
        claude.prompt(0),
        claude.block(1, "m", claude.call("a")),
        claude.result(9, "a"),
        claude.block(10, "n", "ok"),
        name="logs/claude.jsonl",
    )
    assert [
        cli("check", "logs", "--max", f"tool-time:{name}=1s").code for name in ("Bash", "bash")
    ] == [1, 1]
    assert cli("check", "logs", "--max", "tool-time:BASH=1s").code == 2


def test_a_wall_time_breach_blames_the_wait_for_the_user(cli):
    log = write(
        pi.header(),
        pi.prompt(0),
        pi.reply(0, 1000, "a"),
        pi.prompt(99_000),
        pi.reply(99_000, 100_000, "b"),
    )
    assert "98% of it was waiting for the user" in cli("check", log, "--max", "wall-time=1m").out


def test_a_prompt_typed_during_a_turn_does_not_take_over_that_turns_requests():
    typed = pi.entry(1500, role="user", content="Also", timestamp=T0 + 1500)
    first = pi.reply(0, 3000, pi.call("a")), pi.result(4000, "a", 1000), pi.reply(4000, 9000, "one")
    turns = read(pi.header(), pi.prompt(0), typed, *first, pi.reply(1500, 9100, "two"))["turns"]
    assert [(t["requests"], t["modelMs"], t["durationMs"]) for t in turns] == [
        (2, 8000, 9000),
        (1, 7600, 7600),
    ]


def test_each_cause_is_stated_once_and_the_last_line_can_be_pasted(cli):
    command = [
        "check",
        *map(recorded, ("gemini-0.72.0/parallel", "gemini-0.72.0/overlap")),
        "--max",
        "empty-stops=9",
        "--max",
        "peak-context=1M",
    ]
    ran = cli(*command)
    assert ran.out.count("retries most empty replies") == 1 and re.search(
        r"\d+ sessions · \d+ verdicts:", ran.out
    )
    *_, settle, accept = ran.out.splitlines()
    assert settle.endswith("turnclock record -- gemini") and "blind-spot:empty-stops" in accept
    assert (ran.code, cli(*command, *shlex.split(accept)[-2:]).code) == (3, 0)


def test_allowing_a_doubt_for_one_budget_leaves_it_on_the_others(cli):
    command = [
        "check",
        recorded("gemini-0.72.0/parallel"),
        "--allow",
        "blind-spot:empty-stops",
        "--max",
        "empty-stops=0",
    ]
    assert (cli(*command).code, cli(*command, "--max", "failed-requests=0").code) == (0, 3)
    assert "did you mean 'empty-stops'" in cli(*command, "--allow", "blind-spot:emptystops").err


def test_an_old_claude_log_may_hide_an_empty_reply_for_each_unanswered_turn(cli):
    def most(scenario):
        logs = recorded(f"claude-code-2.0.76/{scenario}")
        (verdict,) = cli("check", logs, "--max", "empty-stops=9", "--format", "json").json[
            "verdicts"
        ]
        return verdict["atMost"] - verdict["value"]

    assert most("parallel") == 0 and most("empty_stop") >= 1


@pytest.mark.parametrize(
    ("budget", "value", "code"),
    [
        ("p50:request-time=2s", 1000, 0),
        ("p95:request-time=2s", 3550, 1),
        ("p100:tokens=1k", 1000, 0),
        ("rate:failed-requests=10%", 0.1, 0),
        ("rate:failed-requests=9.9%", 0.1, 1),
        ("rate:tool-errors:bash=0", 0, 0),
    ],
)
def test_percentiles_and_rates_are_taken_over_all_sessions(cli, budget, value, code):
    for number in range(1, 5):
        pi.run(f"logs/{number}.jsonl", ms=number * 1000)
    write(
        pi.header(), pi.failure(0, 1000), pi.reply(1000, 2000, "a", output=0), name="logs/5.jsonl"
    )
    ran = cli("check", "logs", "--max", budget, "--format", "json")
    assert (ran.code, column(ran.json["verdicts"], "value")) == (code, [value])


def test_a_rate_is_doubted_where_a_log_hides_some_of_it(cli):
    assert (
        cli("check", recorded("codex-0.177.3/parallel"), "--max", "rate:failed-requests=2%").code
        == 3
    )
    assert "only failed-requests" in cli("check", BAKERY, "--max", "rate:tokens=2%").err


def test_check_compare_and_export_take_the_filters_of_report(cli, big):
    shutil.copy(log_of("codex-0.177.3/parallel"), "logs")
    cli("report", "logs", "-o", "saved.json")
    assert (
        cli("check", "logs", *LIMIT).code,
        cli("check", "logs", *LIMIT, "--agent", "pi").code,
    ) == (1, 0)
    sides = cli("compare", "saved.json", "logs", "--agent", "codex", "--format", "json").json
    assert (sides["base"]["runs"], sides["new"]["runs"]) == (1, 1)
    assert cli("export", "logs", "--agent", "pi", "--to", "otlp", "--out", "-").out.count("\n") == 1


def test_a_session_that_a_time_filter_cannot_place_is_not_dropped_in_silence(cli, big):
    shutil.copy(RECORDINGS / "codex-0.177.3/parallel/stream.jsonl", "logs")
    assert cli("check", "logs", *LIMIT, "--since", "2020-01-01").code == 3
