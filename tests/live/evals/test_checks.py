from pathlib import Path

import pytest

from live.evals.check_specs import KINDS
from live.evals.checks import JUDGES
from tests.builders import column
from tests.live.helpers import bash, calls, saved

PYTHON = """
import os
def yes(run): return (run.workspace / "a.md").exists() and run.result["success"]
def asserts(run): assert run.values["ID"] == "4.2 [*]"
def no(run): return False
def complains(run): return "the palette changed"
def crashes(run): raise KeyError("x")
def quits(run): os._exit(0)
"""
HOLD = [
    {"file": "a.md"},
    {"file": {"path": "*.md", "count": 2, "contains": "Notes"}},
    {"file": {"path": "*.md", "any": True, "matches": "^Field"}},
    {"file": {"path": "gone/*", "exists": False}},
    {"file": {"path": "id-${ID}", "matches": "^${ID}$"}},
    {"command": 'test -e "id-$ID"'},
    {"command": ["test", "-e", "id-${ID}"]},
    {"command": "touch kept/built"},
    {"http": {"path": "/a.md", "contains": "Field"}},
    {"http": {"path": "/gone", "status": 404}},
    {"reply": {"matches": "(?i)DRAFT"}},
    {"asked": True},
    {"asked": {"matches": "Shall I"}},
    {"unchanged": "kept"},
    {"budget": {"tokens": "100k", "empty-stops": 0}},
    {"python": "checks.py:yes"},
    {"python": "checks.py:asserts"},
]
BREAK = [
    {"file": "*.txt"},
    {"file": {"path": "*.txt", "contains": "x"}},
    {"file": {"path": "*.md", "count": 1}},
    {"file": {"path": "*.md", "contains": "Field"}},
    {"file": {"path": "*.md", "any": True, "contains": ["Field", "Other"]}},
    {"file": {"path": "a.md", "exists": False}},
    {"file": {"path": "a.md", "contains": "${UNSET}"}},
    {"command": "exit 1"},
    {"command": ["no-such-program"]},
    {"http": "/gone"},
    {"http": {"path": "/a.md", "contains": "Other"}},
    {"reply": "Working on it"},
    {"asked": False},
    {"asked": {"matches": "delete"}},
    {"unchanged": "."},
    {"unchanged": "*.md"},
    {"unchanged": "never-there"},
    {"budget": {"requests": 1}},
    {"budget": {"cost": 5}},
    {"python": "checks.py:no"},
    {"python": "checks.py:complains"},
    {"python": "checks.py:crashes"},
    {"python": "checks.py:quits"},
]


def test_no_kind_of_check_lacks_a_passing_or_a_failing_test():
    kinds = [{kind for check in checks for kind in check} for checks in (HOLD, BREAK)]
    assert kinds[0] == kinds[1] == set(KINDS) == set(JUDGES)


@pytest.mark.parametrize(("checks", "holds"), [(HOLD, True), (BREAK, False)], ids=["hold", "break"])
def test_checks_judge_what_the_run_left_behind(suite, evaluate, checks, holds):
    saved("checks.py", PYTHON)
    saved("site/kept/post", "old")
    saved("site/b.md", "Other Notes")
    path = suite(
        calls(("AskUserQuestion", {"question": "Shall I?"})),
        bash('echo Field Notes > a.md; printf %s "$ID" > "id-$ID"') | {"text": "Working on it."},
        {"text": "The draft is ready."},
        fixture="site",
        answers=[],
        setup="echo 'ID=4.2 [*]' >> $TURNCLOCK_VALUES",
        serve={"command": "python -m http.server --bind 127.0.0.1 $TURNCLOCK_PORT"},
        checks=checks,
    )
    ran = evaluate(path)
    (result,) = ran.json["results"]
    assert list(zip(checks, column(result["checks"], "passed"), strict=True)) == [
        (check, holds) for check in checks
    ]
    assert (ran.code, result["passed"], result["lost"]) == (0 if holds else 1, holds, False)


def test_a_server_that_does_not_come_up_fails_the_run(suite, evaluate):
    (result,) = evaluate(suite(serve={"command": "exit 1"}, checks=[{"http": "/"}])).json["results"]
    assert [(check["name"], check["passed"]) for check in result["checks"]] == [
        ("serve", False),
        ("http /", False),
    ]


def test_observations_are_counted_and_never_judged(suite, evaluate):
    observe = {"Listed": {"tool": "bash", "input": "ls"}, "Read": {"tool": "read"}}
    ran = evaluate(suite(bash("ls"), {"text": "Done"}, observe=observe))
    assert (ran.code, ran.json["cells"][0]["observed"]) == (0, {"Listed": 1, "Read": 0})


def test_public_outputs_quote_neither_the_reply_nor_a_command(suite, cli):
    path = suite(
        {"text": "s3cret"}, checks=[{"reply": "Done"}, {"command": "echo s3$()cret; exit 1"}]
    )
    assert "s3cret" in cli("eval", path, "-o", "a.md", "-o", "a.xml").out
    assert all(
        "does not contain" in text and "s3cret" not in text
        for text in (Path("a.md").read_text(), Path("a.xml").read_text())
    )
