import csv
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from tests.builders import pi, write
from tests.pages import samples
from turnclock.analyzer.output.render.markdown import MAX_BYTES
from turnclock.analyzer.output.render.text import grid
from turnclock.analyzer.output.views.document import Cell, Table

HOSTILE = "=[red]x[/red]\x1b[2J\x07\u202e|</script><img src=x>@team\n::error::`*_#12 http://a.b"
SECRET = "s3cret"


@pytest.fixture
def log():
    ask = pi.call("q", "AskUserQuestion", question=SECRET, options=[SECRET])
    return write(
        pi.header(cwd="/private/project"),
        pi.prompt(0, SECRET),
        pi.failure(0, 5, f"400 {SECRET} {HOSTILE}"),
        pi.reply(5, 10, SECRET, pi.call("a", HOSTILE, command=SECRET), ask, model=HOSTILE),
        pi.result(90, "a", 80, SECRET),
        pi.result(99, "q", text=SECRET),
        pi.reply(99, 100, SECRET),
        name="private/log.jsonl",
    )


def commands(log):
    other = pi.run("other.jsonl")
    return [
        ["report", log, "--requests"],
        ["report", log, other],
        ["check", log, "--max", "tool-output=1"],
        ["compare", other, log, "--fail-on", "requests=+1%"],
    ]


def test_no_escape_sequence_or_markup_takes_effect_in_a_terminal(cli, log):
    for command in [*commands(log), ["replay", log]]:
        ran = cli(*command)
        assert "[red]x[/red]" in ran.out and not re.search("[\x1b\x07\u202e]", ran.out + ran.err)


def test_markdown_makes_no_element_mention_or_cell_of_log_text(cli, log):
    for command in commands(log):
        out = cli(*command, "--format", "markdown").out
        html = MarkdownIt("commonmark", {"html": True}).enable("table").render(out)
        assert "x[/red]" in html and not re.search(
            "<img|</script|<em|<a |@team|#12|http://|\x1b", html
        )
        # A parser drops surplus cells without a word, so they are counted in the source.
        for table in re.findall(r"(?:^\|.*\n)+", out, re.MULTILINE):
            rows = table.splitlines()
            assert len(rows) > 2 and len({len(re.findall(r"(?<!\\)\|", r)) for r in rows}) == 1


def test_junit_stays_well_formed_and_annotations_stay_on_one_line(cli, log):
    command = ["check", log, "--max", "tool-output=1"]
    assert (
        "</script>"
        in ElementTree.fromstring(cli(*command, "--format", "junit").out).find(".//failure").text
    )
    (annotation,) = cli(*command, "--format", "github").out.splitlines()
    assert annotation.count("::") == 2


def test_what_is_posted_in_public_holds_no_conversation_text(cli, log):
    assert SECRET in cli("report", log).out
    for command in commands(log):
        for output in ["markdown"] + ["junit", "github"] * (command[0] != "report"):
            out = cli(*command, "--format", output).out
            assert out and SECRET not in out


def test_redact_removes_text_and_paths_from_every_output(cli, log):
    runs = [
        [*command, "--format", output]
        for command in commands(log)
        for output in ("text", "json", "html", "markdown")
    ]
    runs += [["replay", log], ["report", log, "--by", "project"]]
    runs += [["export", log, "--to", kind, "--out", "-"] for kind in ("otlp", "perfetto")]
    cli("export", log, "--to", "csv", "--out", "tables", "--redact")
    for out in [
        *(cli(*run, "--redact").out for run in runs),
        *(p.read_text() for p in Path("tables").iterdir()),
    ]:
        assert out and SECRET not in out and "private" not in out


def test_a_csv_cell_never_becomes_a_formula(cli, log):
    cli("export", log, "--to", "csv", "--out", "tables")
    with Path("tables/tool_calls.csv").open(newline="") as file:
        assert next(csv.DictReader(file))["toolName"] == "'" + re.sub("[\x1b\x07]", "�", HOSTILE)


def test_long_markdown_is_cut_with_a_notice(cli):
    log = write(pi.header(), *(pi.reply(n, n + 1, "a") for n in range(2500)))
    out = cli("report", log, "--requests", "--format", "markdown").out
    assert MAX_BYTES - 200 < len(out.encode()) <= MAX_BYTES and "Cut here" in out.splitlines()[-1]


def test_a_table_that_is_too_wide_breaks_its_text_at_spaces():
    table = Table("", ["Outcome", "Time"], [["hit a rate limit, retried", Cell("1s")]])
    assert [line.plain for line in grid(table, 25)] == [
        "Outcome              Time",
        "hit a rate limit,      1s",
        "retried                  ",
    ]


@pytest.mark.parametrize(
    "command", [["report"], ["compare"], ["check", "--max", "request-time=1s"]]
)
def test_redact_covers_the_embedded_sessions(cli, command):
    for number, name in enumerate(("old/a", "new/b", "new/c")):
        samples.log(f"{name}.jsonl", f"zebra {samples.MARKUP}", number * samples.DAY, fails=True)
    html = cli(*command, "old", "new", "--redact", "--format", "html").out
    assert html.count("<template") == 3 + (command == ["compare"])
    assert not re.search("zebra|onerror|jsonl", html)
