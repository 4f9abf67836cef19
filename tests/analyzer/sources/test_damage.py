import gzip
import json
import random
import re
import sys
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

import turnclock
from benchmarks import fuzz
from tests.builders import RECORDINGS, column, figures, log_of, pi, replaced, session_of, write
from turnclock.analyzer.sources import files, records

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

NAMES = ("pi-1.10.0", "claude-code-2.1.358", "codex-0.177.3", "gemini-0.72.0")
LOGS = [
    path
    for name in NAMES
    for path in (log_of(f"{name}/parallel"), RECORDINGS / name / "parallel/stream.jsonl")
]


def rewritten(change=lambda record: record, **options):
    return lambda data: "".join(
        json.dumps(change(json.loads(line)), **options) + "\n" for line in data.splitlines()
    ).encode()


def with_offset(record):
    if isinstance(record.get("timestamp"), str):
        zone = timezone(timedelta(hours=5, minutes=30))
        record["timestamp"] = (
            datetime.fromisoformat(record["timestamp"]).astimezone(zone).isoformat()
        )
    return record


HARMLESS = {
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "blank lines": lambda data: b"\n" + data.replace(b"\n", b"\n \n"),
    "no final newline": lambda data: data.rstrip(),
    "records on one line": lambda data: data.replace(b"}\n", b"}", 7),
    "nul runs": lambda data: data.replace(b"\n", b"\n" + b"\0" * 3000, 5) + b"\0" * 99,
    "a record before the header": lambda data: b'{"type": "title", "message": 7}\n' + data,
    "raw line separators": rewritten(
        lambda record: record | {"new": "a\u2028b\x85"}, ensure_ascii=False
    ),
    "lone surrogates": rewritten(lambda record: record | {"new": "\ud83d"}),
    "sorted keys": rewritten(sort_keys=True),
    "offsets": rewritten(with_offset),
    "indented": rewritten(indent=2),
    "an array": lambda data: json.dumps(
        [json.loads(line) for line in data.splitlines()], indent=1
    ).encode(),
    "gzip": gzip.compress,
    "zstd": zstd.compress,
}


def saved(data):
    return replaced("log.jsonl", data)


@pytest.mark.parametrize("form", HARMLESS)
@pytest.mark.parametrize(
    "log", LOGS, ids=lambda path: "-".join(path.relative_to(RECORDINGS).parts[:3])
)
def test_a_resaved_log_gives_the_clean_figures(log, form):
    session = session_of(saved(HARMLESS[form](log.read_bytes())))
    assert (figures(session), session["warnings"]) == (figures(session_of(log)), [])


def test_a_lone_surrogate_and_an_emoji_are_one_character_each():
    log = write(pi.header(), pi.reply(0, 1, pi.call("a")), pi.result(2, "a", text="\ud83d😀\u2028"))
    assert session_of(log)["toolEvents"][0]["outputChars"] == 3


def three_replies():
    return (
        write(pi.header(), pi.prompt(0), *(pi.reply(n, n + 1, "a") for n in range(3)))
        .read_bytes()
        .splitlines(True)
    )


@pytest.mark.parametrize(
    "spoil",
    [
        lambda line: line[:90] + b"\n",
        lambda line: line.replace(b'"a"', rb'"\***"'),
        lambda line: line.replace(b'"input": 1000', b'"input": "1000"'),
        lambda line: line.replace(b'"input": 1000', b'"input": -1'),
        lambda line: line.replace(b'Z"', b'"'),
        lambda line: b'{"type": "message", "message": null}\n',
        lambda line: b"[" * 100_000 + b"\n",
        lambda line: b"42\n",
        lambda line: re.sub(rb'"2026[^"]*"', b"12345", line),
        lambda line: line[:90],
    ],
    ids=[
        "torn",
        "escape",
        "type",
        "range",
        "zone",
        "null",
        "nesting",
        "number",
        "time",
        "torn and glued",
    ],
)
def test_a_bad_record_costs_that_record_alone(spoil):
    lines = three_replies()
    lines[3] = spoil(lines[3])
    session = session_of(saved(b"".join(lines)))
    assert (session["timing"]["requests"], column(session["warnings"], "line")) == (2, [4])


def test_a_line_past_the_limit_is_skipped_and_later_lines_keep_their_numbers(monkeypatch):
    monkeypatch.setattr(records, "MAX_LINE_BYTES", 1000)
    lines = three_replies()
    session = session_of(saved(b"".join([*lines[:3], b"x" * 5000 + b"\n", *lines[3:]])))
    assert column(session["warnings"], "code") == ["line-too-long"]
    assert column(session["requests"], "line") == [3, 5, 6]


def test_a_flood_of_bad_lines_is_counted_and_endless_junk_is_refused(monkeypatch):
    data = b"".join(three_replies()) + b"junk\n" * 1200
    assert session_of(saved(data))["warnings"][-1]["message"] == "200 more lines were unreadable"
    monkeypatch.setattr(records, "MAX_JUNK_LINES", 500)
    with pytest.raises(turnclock.TurnclockError, match="500 lines in a row"):
        session_of(saved(data))


@pytest.mark.parametrize("compress", [gzip.compress, zstd.compress])
def test_a_cut_archive_keeps_what_came_before_the_cut(compress):
    lines = three_replies()
    session = session_of(saved(compress(b"".join(lines[:4])) + compress(lines[4])[:-9]))
    assert (session["timing"]["requests"] >= 2, column(session["warnings"], "code")) == (
        True,
        ["broken-archive"],
    )


def test_a_bomb_is_refused(monkeypatch):
    monkeypatch.setattr(files, "ANY_EXPANSION_BYTES", 2**20)
    with pytest.raises(turnclock.TurnclockError, match="expands to over"):
        session_of(saved(zstd.compress(b"".join(three_replies()) + b" " * 2**25)))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "is binary"),
        ('{"type": "session"}\n'.encode("utf-16"), "UTF-16"),
        ('{"type": "session"}\n'.encode("utf-16-le"), "UTF-16"),
        (b"Dear diary\n", "line 1 is not valid JSON"),
        (b'{"name": "package"}\n', "not a session log"),
        (b'{\n  "sessionId": "g",\n  "messages": [', "cut or broken at line 3"),
        (None, "no such file"),
    ],
)
def test_a_file_that_is_no_log_gets_one_line(cli, data, cause):
    ran = cli("report", "log.jsonl" if data is None else saved(data))
    assert (ran.code, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert "log.jsonl" in ran.err and cause in ran.err


@pytest.mark.parametrize(
    "log", LOGS, ids=lambda path: "-".join(path.relative_to(RECORDINGS).parts[:3])
)
def test_a_log_cut_at_any_byte_is_read_or_refused(log):
    data, whole = log.read_bytes(), session_of(log)["withSubagents"]["toolCalls"]
    for cut in [*range(40), *random.Random(1).sample(range(len(data)), 150)]:
        try:
            session = session_of(saved(data[:cut]))
        except turnclock.TurnclockError:
            continue
        assert session["withSubagents"]["toolCalls"] <= whole
        is_torn = b"\n" not in data[cut - 1 : cut + 1]
        assert is_torn == ("unreadable-line" in column(session["warnings"], "code"))


def test_mutated_recordings_crash_nothing():
    logs, chance = fuzz.seeds(), random.Random(0)
    assert len(logs) > 200
    for _ in range(600):
        fuzz.exercise(Path(saved(fuzz.mutated(chance.choice(logs), chance))))


@pytest.mark.parametrize(
    "agent", ["pi-1.10.0", "claude-code-2.0.76", "codex-0.77.0", "gemini-0.72.0"]
)
def test_counts_may_be_written_as_decimals(agent):
    clean = log_of(f"{agent}/parallel")
    text = re.sub(r'((?:tokens|put)": ?)(\d+)(?![\d.e])', r"\1\2.0", clean.read_text())
    Path("log.jsonl").write_text(text)
    assert text != clean.read_text()
    assert figures(session_of("log.jsonl")) == figures(session_of(clean))
