"""Waits for permission, and the rules that would end them."""

import pytest

import turnclock
from tests.builders import claude, read, write
from tests.work import MINUTE, Work, found
from turnclock.analyzer.sources.harmless import commands_to_allow


def waits(work):
    return found(work.reply().read(), "permission-wait")


@pytest.mark.parametrize(
    ("line", "prefixes"),
    [
        ("go test ./... 2>&1 | tail -5", ["go test"]),
        ("cd app && uv run pytest -q >/dev/null", ["uv run pytest"]),
        ("mise run fmt && mise run test:ci", ["mise run fmt", "mise run test:ci"]),
        ("bash -lc 'npm test'", ["npm test"]),
        ("git add . && git commit -m \"$(cat <<'E'\na > b\nE\n)\"", ["git add", "git commit"]),
    ],
)
def test_a_rule_names_each_command_as_it_was_written(line, prefixes):
    assert [allowed.command for allowed in commands_to_allow(line)] == prefixes


@pytest.mark.parametrize(
    "line",
    [
        *("rm -rf build", "git push", "git reset --hard", "git clean -fd", "git checkout ."),
        *("git branch -D x", "git stash drop", "make", "make clean", "npm ci", "npm run deploy"),
        *("npm run test:deploy", "terraform test", "python x.py", "gh api x", "sed -i s/a/b/ f"),
        *("npm test && rm -r x", "npm test $(rm x)", "npm test > app.js", "sudo npm test"),
        *("CI=1 npm test", "git -C x status", "cat /etc/passwd", "$RUNNER test"),
        *("make build deploy", "mise run build ::: deploy", "git fetch origin +main:main"),
        *("npm test >&f", "npm test | sort -o app.js", "git diff --output=app.js"),
    ],
)
def test_no_rule_is_offered_for_what_may_destroy_or_what_it_would_not_match(line):
    assert commands_to_allow(line) == []


def test_each_subject_has_its_own_waits_and_its_own_rule():
    work = Work().prompt().calls(2, "Bash", asks=2 * MINUTE, command="make test")
    work.call("Write", asks=MINUTE).call("Edit", asks=2 * MINUTE)
    tests, edits = waits(work.call("Bash", asks=9 * MINUTE, command="rm -rf build"))
    assert (tests["subject"], tests["savesMs"]) == ("make test", 4 * MINUTE)
    assert (edits["subject"], edits["savesMs"]) == ("edits", 3 * MINUTE)
    assert "`Bash(make test)`" in tests["remedy"] and "`Edit(/**)`" in edits["remedy"]


@pytest.mark.parametrize(
    ("tool", "arguments", "is_offered"),
    [
        ("mcp__tracker__get_issue", {}, True),
        ("mcp__shop__get_vendor_list", {}, True),
        ("mcp__db__findOneAndDelete", {}, False),
        ("mcp__vault__read_secret", {}, False),
        ("mcp__tracker__resolve_incident", {}, False),
        ("mcp__tracker__delete_issue", {}, False),
        ("mcp__tracker__find_and_replace", {}, False),
        ("Edit", {"file_path": "/etc/hosts"}, False),
        ("Edit", {"file_path": "/apple/a.py"}, False),
        ("Edit", {"file_path": "/app/.claude/settings.json"}, False),
    ],
)
def test_a_tool_is_allowed_only_if_it_reads_or_edits_the_project(tool, arguments, is_offered):
    assert bool(waits(Work().prompt().call(tool, asks=2 * MINUTE, **arguments))) == is_offered


def test_a_night_away_is_not_promised_as_a_saving():
    (finding,) = waits(Work().prompt().call(asks=600 * MINUTE))
    assert (finding["ms"], finding["savesMs"]) == (600 * MINUTE, 30 * MINUTE)
    assert finding["message"].endswith("1 approval, and 9h30m more while you were away")


def test_a_wait_beside_other_work_is_not_called_time_away():
    main = Work().prompt().call("Task", ms=21 * MINUTE, description="Look").reply()
    main.write()
    waiting, working = (Work(sessionId=main.id, isSidechain=True, agentId=a) for a in "ab")
    waiting.prompt(2000).call(asks=20 * MINUTE).reply()
    working.prompt(2000).call(ms=10 * MINUTE).reply()
    for name, work in (("a", waiting), ("b", working)):
        write(*work.records, name=f"logs/{main.id}/subagents/agent-{name}.jsonl")
    (finding,) = found(turnclock.analyze("logs"), "permission-wait")
    assert finding["savesMs"] == pytest.approx(10 * MINUTE, rel=0.01)
    assert finding["message"] == "File edits waited 20m00s for 1 approval"


def test_a_wait_goes_to_the_call_that_asked_and_not_to_a_read_behind_it():
    calls = claude.call("a", "Edit", file_path="a.py"), claude.call("b", "Read", file_path="b.py")
    session = read(
        claude.prompt(0),
        *(claude.block(1000, "m", call, "tool_use") for call in calls),
        claude.result(301_000, "a"),
        claude.result(301_010, "b"),
        claude.block(302_000, "n", "Done", "end_turn"),
    )
    (finding,) = found(session, "permission-wait")
    assert (finding["subject"], finding["call"]) == ("edits", 1)
