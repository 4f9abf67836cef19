"""A verdict's page leaves out none of the reasons that its text gives."""

import html
import re

import pytest

from tests.builders import pi, write


def words(text):
    return " ".join(text.split())


@pytest.mark.parametrize(
    "command",
    [
        ["check", "old", "new", "--max=request-time=5s", "--max=tool-time:bsah=1s", "--max=cost=1"],
        ["compare", "old", "new", "--fail-on=model-time=+10%", "--fail-on=cost=+10%"],
    ],
    ids=lambda command: command[0],
)
def test_every_reason_in_the_text_is_on_the_page(cli, command):
    for number in range(2):
        pi.run(f"old/{number}.jsonl", ms=1000 + number)
    pi.run("new/slow.jsonl", ms=9000)
    write(pi.header(), pi.prompt(0), pi.reply(0, 7000, pi.call("a")), name="new/unfinished.jsonl")
    page = cli(*command, "--format", "html").out.partition("<template")[0]
    shown = words(html.unescape(re.sub("<[^>]*>", " ", page)))
    # A reason stands behind its label, which is a verdict or the name of a doubt.
    reasons = re.findall(r"^ *(?:pass|FAIL|INCONCLUSIVE|[a-z-]+)  +(\S.*)", cli(*command).out, re.M)
    assert len(reasons) >= 4
    assert [reason for reason in reasons if words(reason) not in shown] == []
