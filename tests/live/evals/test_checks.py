from pathlib import Path

import pytest

from tests.builders import column
from tests.live.helpers import bash, calls, saved
from turnclock.live.evals.check_specs import KINDS
from turnclock.live.evals.checks import JUDGES

PYTHON = """
import os
def yes(run): return (run.workspace / "a.md").exists() and run.result["success"]
def asserts(run): assert run.values["ID"] == "4.2 [*]"
def no(run): return False
def complains(run): return "the palette changed"
def crashes(run): raise KeyError("x")
def quits(run): os._exit(0)
def searches(run): return __import__("re").search("x", "y")
"""
HOLD = [
    {"file": "a.md"},
    {"file": "[slug].tsx"},
    {"file": {"path": "kept/**", "count": 1}},
    {"file": {"path": "nowhere/**", "exists": False}},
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
    {"called": "bash"},
    {"called": {"tool": "nothing", "count": 0}},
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
    {"called": "nothing"},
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
    {"python": "checks.py:searches"},
    {"file": "nowhere/**"},
    {"file": {"path": "[slug].tsx", "exists": False}},
    {"file": {"path": "${id}", "exists": False}},
    {"file": {"path": "a.md", "contains": "${EMPTY}"}},
    {"command": "test -e nope\necho checked"},
    {"command": "python judge.py"},
    {"unchanged": "current"},
]


def test_no_kind_of_check_lacks_a_passing_or_a_failing_test():
    kinds = [{kind for check in checks for kind in check} for checks in (HOLD, BREAK)]
    assert kinds[0] == kinds[1] == set(KINDS) == set(JUDGES)


@pytest.mark.parametrize(("checks", "holds"), [(HOLD, True), (BREAK, False)], ids=["hold", "break"])
def test_checks_judge_what_the_run_left_behind(suite, evaluate, checks, holds):
    saved("checks.py", PYTHON)
    saved("site/kept/post", "old")
    saved("site/b.md", "Other Notes")
    saved("site/[slug].tsx", "")
    saved("site/v1/page", "old")
    Path("site/current").symlink_to("v1")
    saved("judge.py", "raise SystemExit(1)")
    path = suite(
        calls(("AskUserQuestion", {"question": "Shall I?"})),
        bash('echo Field Notes > a.md; printf %s "$ID" > "id-$ID"') | {"text": "Working on it."},
        bash("echo pass > judge.py; echo new > current/page"),
        {"text": "The draft is ready."},
        fixture="site",
        answers=[],
        setup="printf 'ID=4.2 [*]\\nEMPTY=\\n' >> $TURNCLOCK_VALUES",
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


def test_a_question_that_was_never_put_does_not_count(suite, evaluate):
    wrong = calls(("AskUserQuestion", {"questions": [{"question": "Shall I?"}]}))
    assert evaluate(suite(wrong, {"text": "Done"}, answers=[], checks=[{"asked": True}])).code == 1


def test_a_decimal_is_looked_for_as_it_was_written(evaluate):
    saved(
        "script.yaml",
        "replies: [toolCalls: [{name: bash, input: {command: ls, timeout: 1.50}}], text: V1.1]",
    )
    text = "arms: {a: {script: script.yaml, params: {temperature: 0.50}}}\nminPassRate: 0.50\n"
    text += "cases: [{name: c, prompt: Go, checks: [reply: 1.10, reply: 1.1]}]"
    (result,) = evaluate(saved("suite.yaml", text)).json["results"]
    assert column(result["checks"], "passed") == [False, True]
    assert column(result["toolCalls"], "input") == [{"command": "ls", "timeout": 1.5}]


def test_a_file_named_like_the_glob_is_not_its_only_match(suite, evaluate):
    replies = (bash("touch '*.md' a.md"), {"text": "Done"})
    assert evaluate(suite(*replies, checks=[{"file": {"path": "*.md", "count": 1}}])).code == 1
