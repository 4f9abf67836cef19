from pathlib import Path

import pytest

from tests.builders import claude, column, pi, read, write

ID = "5f3a9c21-0000-4000-8000-000000000000"


@pytest.mark.parametrize(
    ("sent", "typed"),
    [
        ("<system-reminder>Be good.</system-reminder>\nFix\n it", "Fix it"),
        (
            "<command-message>x</command-message><command-name>/review</command-name>"
            "<command-args>a b</command-args>",
            "/review a b",
        ),
        ("# Context from my IDE setup:\ntabs\n## My request for Codex:\nFix it", "Fix it"),
        ("See @a\n--- Content from referenced files ---\nsecret", "See @a"),
        ("Make the <div> red", "Make the <div> red"),
        ("x" * 300, "x" * 200),
    ],
)
def test_a_prompt_is_shown_as_it_was_typed(sent, typed):
    session = read(claude.prompt(0, sent), claude.block(10, "m", "Done", "end_turn"))
    assert column(session["turns"], "prompt") == [typed] == [session["session"]["title"]]


def test_the_agents_own_title_wins():
    log = claude.prompt(0), claude.block(10, "m", "Done", "end_turn")
    foreign = {"type": "summary", "summary": "Another session", "leafUuid": "elsewhere"}
    assert read(foreign, *log)["session"]["title"] == "Go"
    assert read(*log, {"type": "ai-title", "aiTitle": "Named"})["session"]["title"] == "Named"


@pytest.fixture
def logs():
    turns = pi.prompt(0, "Quick zebra"), pi.reply(0, 100, "A"), pi.prompt(200, "Slow zebra")
    write(pi.header(id=ID), *turns, pi.reply(200, 9200, "B"), name="logs/a.jsonl")
    pi.run("logs/b.jsonl", tokens=90_000)


def test_sessions_go_by_title_and_by_an_id_that_commands_accept(cli, logs):
    assert "Quick zebra · 5f3a9c21" in cli("report", "logs", "--details").words
    assert "turn 2, 9.0s Slow zebra" in cli("report", "logs", "5f3a9c21", "--details").words
    assert "request 2" in cli("replay", "logs", "5f3a9c21").out
    assert "no session here has that id" in cli("report", "logs", "5f3a9c22").err
    write(
        pi.header(id=ID), pi.prompt(0, "At home"), name=Path.home() / ".pi/agent/sessions/a.jsonl"
    )
    assert "At home" in cli("report", "5f3a9c21").out


def test_groups_can_be_sorted(cli, logs):
    def first(*options):
        return cli("report", "logs", "--by", "session", *options, "--format", "json").json[
            "groups"
        ][0]["path"]

    assert (first(), first("--sort", "tokens")) == ("logs/a.jsonl", "logs/b.jsonl")
    assert "did you mean 'tokens'" in cli("report", "logs", "--by", "day", "--sort", "token").err


@pytest.mark.parametrize("path", ["logs", "logs/a.jsonl"])
def test_what_people_post_holds_no_prompt(cli, logs, path):
    shown = [
        cli("report", path, *options).out
        for options in (
            ["--format", "markdown", "--turns"],
            ["--format", "markdown", "--by", "session"],
            ["--format", "json", "--summary", "--by", "session"],
            ["--format", "jsonl", "--summary"],
            *(["--redact", "--format", name] for name in ("text", "json", "html")),
        )
    ]
    shown += [
        cli("check", path, "--max", "turn-time=1s", "--format", f).out
        for f in ("junit", "github", "markdown")
    ]
    for kind in ("otlp", "perfetto", "csv"):
        assert cli("export", path, "--to", kind, "--out", kind).code == 0
    shown += [file.read_text() for file in (Path("otlp"), Path("perfetto"), *Path("csv").iterdir())]
    assert all(shown)
    assert not [text for text in shown if "zebra" in text]
