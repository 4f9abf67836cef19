"""The short answer that `report` gives by default."""

import re
import runpy
import shutil
from pathlib import Path

import pytest

from tests.builders import BAKERY, RECORDINGS, ROOT, claude, pi, read, recorded, session_of, write
from tests.work import MINUTE, Work

HISTORY = ROOT / "sample_sessions" / "history"


def assert_fits(out):
    assert len(out.splitlines()) <= 30 and max(map(len, out.splitlines())) <= 100


def test_the_sample_history_is_what_its_generator_writes():
    files = runpy.run_path(HISTORY.with_name("make_history.py"))["files"]()
    assert files == {path.name: path.read_text() for path in HISTORY.iterdir()}


def test_the_readme_shows_the_real_answers(cli):
    for path in (HISTORY, BAKERY):
        out = cli("report", path).out
        assert_fits(out)
        assert out in (ROOT / "README.md").read_text() and "synthetic" in out
    for figure in ("149s over 31", "27.0s wall time", "peak 101k", "10.5s and was retried"):
        assert figure in out


def test_a_session_with_everything_wrong_and_a_history_of_all_agents_fit_the_screen(cli):
    work = Work(70_000).prompt(text="A long title " * 30)
    work.attach(type="instructions", files=["x" * 40_000])
    work.attach(type="deferred_tools_delta", addedNames=[f"mcp__{c * 40}__a" for c in "abcd"])
    line = " && ".join(f"mise run test:{part}" for part in ("ci", "unit", "e2e", "all", "fix"))
    for _ in range(6):
        work.call("Bash", 30_000, 200_000, 90 * MINUTE, command=line).call(asks=MINUTE).calls(30)
        work.reply().prompt(10 * MINUTE)
    log = work.reply().write()
    with log.open("a") as file:
        file.write('{"type":"assistant",\n{}\n')
    for paths in ([log], [log, RECORDINGS]):
        out = cli("report", *paths).out
        assert_fits(out)
        assert 1 <= out.count("→") <= 3 < cli("report", *paths, "--details").out.count("→")


def test_the_changes_hold_the_best_for_money_beside_larger_savings_of_time(cli):
    work = Work(65_000).prompt().calls(60)
    for command in ("make test", "go test", "pytest"):
        work.call("Bash", asks=20 * MINUTE, command=command)
    assert "starting prompt of 65k" in cli("report", work.reply().write()).words


def test_the_persons_time_stands_apart_from_the_agents(cli):
    log = Work().prompt().call(ms=0, asks=7 * MINUTE).reply().prompt(20 * MINUTE).reply().write()
    words = cli("report", log).words
    assert "worked for 6.0s" in words
    assert "7m00s for approvals and answers, and 20m00s between turns" in words


def test_a_stall_is_named_with_its_line(cli):
    work = Work().prompt().calls(9)
    work.reply_ms = 6 * MINUTE
    assert "one took 6m00s (line 29)" in cli("report", work.reply().write()).words


def test_an_example_opens_by_its_id_and_line_with_only_its_neighbours(cli):
    for day in range(2):
        work = (
            Work(day=day).prompt().calls(9).call("Bash", asks=(5 + day) * MINUTE, command="go vet")
        )
        work.calls(9).reply().write()
    out = cli("report", "logs").words
    (place,) = re.findall(r"worst (\S+)", out)
    assert place == f"{work.id[:8]}:29" and ".jsonl" not in out
    out = cli("report", "logs", place).out
    assert re.search(r"6m00s +waiting for you\n> +29 .*Bash +go vet", out)
    assert re.findall(r"request (\d+) .*tool use", out) == ["9", "10", "11", "12"]


def test_a_subagents_line_opens_by_the_subagents_id(cli):
    logs = recorded("claude-code-2.1.358/subagents")
    below = session_of(logs)["subagents"][1]
    place = f"{below['session']['id'][-8:]}:{below['requests'][0]['line']}"
    shutil.copytree(logs, Path.home() / ".claude/projects")
    assert "↳2 ▶ request 1" in cli("replay", place).out
    out = cli("report", logs, place).out
    assert below["session"]["title"] in out and re.search(r"(?m)^>.*request 1", out)


def test_an_id_that_two_sessions_share_gives_way_to_the_path(cli):
    for day in range(2):
        work = Work(day=day, sessionId="same-id-1").prompt().call(asks=5 * MINUTE).reply()
        write(*work.records, name=f"logs/{day}.jsonl")
    assert "worst logs/0.jsonl:2" in cli("report", "logs").words
    assert "2 sessions match" in cli("report", "logs", "same-id-1:2").err


def test_a_short_id_that_two_sessions_share_gives_way_to_the_whole_id(cli):
    ids = [f"aaaaaaaa-0000-4000-8000-00000000000{day}" for day in range(2)]
    for day, whole in enumerate(ids):
        Work(day=day, sessionId=whole).prompt().call(asks=5 * MINUTE).reply().write()
    assert f"worst {ids[0]}:2" in cli("report", "logs").words


def test_a_narrow_table_breaks_no_name(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    name = "mcp__a_server_with_a_long_name__and_its_tool"
    assert name in cli("report", Work().prompt().call(name).reply().write(), "--by", "tool").out


def test_a_long_summary_ends_between_words(cli):
    log = Work().prompt().call("Bash", command="echo " + "croissants " * 9).reply().write()
    (call,) = cli("report", log, "--format", "json").json["sessions"][0]["toolEvents"]
    assert call["summary"] == "echo" + " croissants" * 6 + "…"


def test_a_sentence_without_spaces_is_not_cut_like_a_path(cli):
    log = Work().prompt(text="请修复结账页面的优惠券错误" * 9 + "前端/后端").reply().write()
    assert "\n请修复" in cli("report", log).out


def test_an_accepted_plan_goes_by_its_heading():
    prompt = claude.prompt(0, "Implement the following plan:\n\n# Plan: Add vouchers\n\n## Context")
    assert read(prompt, claude.block(9, "m", "Done"))["session"]["title"] == "Plan: Add vouchers"


def groups(cli, by, *options):
    rows = cli("report", "logs", "--by", by, "--format", "json", *options).json["groups"]
    return {row[by]: row["sessions"] for row in rows}


def test_months_can_be_grouped_and_chosen(cli):
    for day in (0, 10, 20, 40, 215):
        Work(day=day).prompt().reply().write()
    assert groups(cli, "month") == {"2026-05": 1, "2026-06": 2, "2026-07": 1, "2026-12": 1}
    assert groups(cli, "month", "--since", "2026-06", "--until", "2026-06") == {"2026-06": 2}
    assert groups(cli, "month", "--since", "2026-07", "--until", "2026-12").keys() == {
        "2026-07",
        "2026-12",
    }


@pytest.mark.parametrize(
    "place", ["/.claude/worktrees/a/src", "/.worktrees/b", ".worktrees/c", "-fix"]
)
def test_a_repositorys_worktrees_are_one_project(cli, place):
    app = str(Path("app").resolve())
    Path("app-fix").mkdir()
    Path("app-fix/.git").write_text(f"gitdir: {app}/.git/worktrees/app-fix\n")
    for folder in (app, app + place, f"{app}-other"):
        Work(cwd=folder).prompt().reply().write()
    assert groups(cli, "project") == {app: 2, f"{app}-other": 1}
    assert groups(cli, "project", "--project", app + place) == {app: 1}


def test_a_session_that_ended_in_an_error_is_told_its_remedy(cli):
    log = write(pi.header(), pi.prompt(0), pi.failure(0, 50, "401 invalid x-api-key"))
    assert "check the key" in cli("report", log).words


@pytest.mark.parametrize(
    "folder", ["/home/u/.worktrees/a", "/home/u/.tool.worktrees/a", "/x/git-worktrees/a"]
)
def test_a_folder_with_the_worktrees_of_many_repositories_is_no_project(cli, folder):
    Work(cwd=folder).prompt().reply().write()
    assert groups(cli, "project") == {folder: 1}


def test_a_line_of_a_session_that_was_filtered_out_is_an_error(cli):
    old, new = (Work(day=day).prompt().reply() for day in range(2))
    old.write(), new.write()
    ran = cli("report", "logs", f"{old.id[:8]}:2", new.id[:8], "--last")
    assert ran.code == 2 and "leave out that session" in ran.err


def test_markdown_keeps_a_rule_as_it_must_be_typed(cli):
    log = Work().prompt().call(asks=5 * MINUTE).reply().write()
    assert "Add `Edit(/**)` to" in cli("report", log, "--format", "markdown").out


def test_empty_stops_in_many_sessions_get_an_example_and_a_remedy(cli):
    for number in range(3):
        write(pi.header(), pi.prompt(0), pi.reply(0, 9), name=f"logs/{number}.jsonl")
    assert re.search(r"no tool call · 3 sessions, worst \S+:3 → Check", cli("report", "logs").words)


def test_a_log_that_ends_during_a_call_says_so(cli):
    log = write(pi.header(), pi.prompt(0), pi.reply(0, 9, pi.call("a", command="make test")))
    assert "make test has no result (line 3)" in cli("report", log).words
