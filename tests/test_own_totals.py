import ast
import sys

import pytest

from benchmarks.own_totals.__main__ import check, main
from tests.builders import RECORDINGS, ROOT, claude, pi, write


@pytest.fixture
def printed(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["own_totals", *arguments])
        main()
        return capsys.readouterr().out

    return run


def test_every_difference_in_the_recordings_has_a_cause():
    checked = check(RECORDINGS, [])
    assert len({log.agent for log in checked if log.totals}) == 7
    causes = [pair.cause for log in checked for pair in log.differences()]
    assert len(causes) == 3 and "unexplained" not in causes


def test_a_wrong_total_is_listed_without_any_conversation_text(printed):
    usage = {"input": 100, "output": 10, "totalTokens": 220}
    write(
        pi.header(),
        pi.prompt(0, "zebra"),
        pi.reply(0, 9, "zebra", usage=usage),
        name="logs/a.jsonl",
    )
    out = printed("logs")
    assert "| pi | 1 | 0 of 1 (0.0%) |" in out and "110 tokens, stated as 220" in out
    assert "zebra" not in out


def test_hiding_the_clocks_measures_the_weaker_rules(printed):
    write(
        claude.prompt(0),
        claude.block(1000, "m1", claude.call("a", command="make"), "tool_use"),
        claude.result(61_000, "a"),
        claude.block(62_000, "m2", "Done", "end_turn"),
        claude.record("system", 62_000, subtype="turn_duration", durationMs=31_000),
        name="logs/a.jsonl",
    )
    assert "| 1 of 1 (100.0%) | +0.0% |" in printed("logs")
    assert "| 0 of 1 (0.0%) | +100.0% |" in printed("logs", "--hide", "clocks")


def test_it_uses_only_the_public_api():
    trees = [ast.parse(path.read_text()) for path in (ROOT / "benchmarks/own_totals").glob("*.py")]
    imports = [n for t in trees for n in ast.walk(t) if isinstance(n, ast.Import | ast.ImportFrom)]
    assert [ast.unparse(n) for n in imports if "turnclock" in ast.unparse(n)] == [
        "import turnclock"
    ]
