import json
import os
import random
import re
import shutil
import threading
from pathlib import Path

import pytest
import yaml

from tests.builders import ROOT, git, pi
from tests.github import BOT, Api, action
from tests.work import Work
from turnclock.live.tracking.branch import DataBranch
from turnclock.live.tracking.comment import Commenter

MARK = "<!-- turnclock: runs -->\n"
GATE = ("--fail-on", "tokens=+10%")


@pytest.fixture
def api(monkeypatch):
    with Api() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("GITHUB_API_URL", server.url)
        monkeypatch.setenv("GITHUB_REPOSITORY", "owner/app")
        yield server
        server.shutdown()


@pytest.fixture
def job(monkeypatch):
    """Makes a commit, writes its runs to `logs`, and sets the variables of a job for it."""
    git("init", "-q", "--bare", remote := str(Path.home() / "remote.git"))
    git("init", "-q", "-b", "main")
    git("remote", "add", "origin", remote)
    chance, days = random.Random(1), iter(range(1, 99))

    def start(tokens, event="push", ref="refs/heads/main", runs=4):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{1_780_000_000 + 86_400 * next(days)} +0000")
        git("commit", "-qm", "Change", "--allow-empty")
        shutil.rmtree("logs", ignore_errors=True)
        for number in range(runs):
            pi.run(f"logs/{number}.jsonl", tokens=round(tokens * chance.gauss(1, 0.03)))
        payload = {"repository": {"default_branch": "main"}}
        if event.startswith("pull_request"):
            payload["pull_request"] = {"number": 7}
        (path := Path.home() / "event.json").write_text(json.dumps(payload))
        for name, value in (("EVENT_PATH", str(path)), ("EVENT_NAME", event), ("REF", ref)):
            monkeypatch.setenv(f"GITHUB_{name}", value)
        return git("rev-parse", "--short=7", "HEAD")

    return start


def pull_request(job, tokens, **options):
    return job(tokens, "pull_request", "refs/pull/7/merge", **options)


def saved_files(branch="turnclock-data"):
    remote = ("-C", str(Path.home() / "remote.git"))
    if not git(*remote, "branch", "--list", branch):
        return []
    return [
        name for name in git(*remote, "ls-tree", "-r", "--name-only", branch).split() if "/" in name
    ]


def test_twenty_commits_through_the_action_give_a_marked_trend_and_one_comment(job, api):
    workflow = re.search(
        r"```yaml\n(name: Agent.*?)```", (ROOT / "docs/ci.md").read_text(), re.DOTALL
    )[1]
    assert len(workflow.splitlines()) < 20
    (steps,) = (own["steps"] for own in yaml.load(workflow, yaml.BaseLoader)["jobs"].values())
    inputs = steps[-1]["with"] | {"path": "logs", "token": "job"}
    for number in range(120):
        api.add("reviewer", f"Remark {number}")
    api.add("reviewer", MARK + "I copied this."), api.add(BOT, "Coverage: 80%"), api.add(None, MARK)
    others = json.dumps(api.comments)

    def run():
        Path("summary").write_text("")
        return action(**inputs).returncode

    pull_request(job, 1000)
    assert run() == 0 and "no baseline yet" in api.comments[-1]["body"]
    commits = []
    for number in range(20):
        commits.append(job(1000 if number < 13 else 1400, runs=2))
        assert run() == 0
    trend = Path("summary").read_text()
    assert re.findall(r"At (\w+),.* tokens rose", trend) == [commits[13]]
    assert re.findall(r"^\| (\w+) .*[▲▼]", trend, re.MULTILINE) == [commits[13]]

    pull_request(job, 2000)
    assert run() == 1
    title, _, answer, *rest = api.comments[-1]["body"].removeprefix(MARK).splitlines()
    assert title == "### turnclock: the comparison failed" and "tokens rose by 4" in answer
    rows = [line for line in rest if re.search("[▁-█]{20} █", line)]
    assert [row.split(" | ")[0] for row in rows] == ["| Tokens", "| Peak context"]
    assert "Wall time" not in "".join(rest)
    pull_request(job, 1400)
    assert run() == 0 and "Nothing changed" in api.comments[-1]["body"]
    assert json.dumps(api.comments[:-1]) == others and len(saved_files()) == 20


def test_what_is_saved_is_a_redacted_summary_and_the_checkout_stays_as_it_was(cli, job):
    job(1000, runs=0)
    Work().prompt(text="Secret plan").call("Bash", command="./secret.sh").reply().write()
    Path("staged").write_text("Secret")
    git("add", "staged")
    before = [git("status", "--porcelain"), git("branch"), git("rev-parse", "HEAD")]
    os.chdir("logs")
    assert cli("track", ".").code == 0
    os.chdir("..")
    assert [git("status", "--porcelain"), git("branch"), git("rev-parse", "HEAD")] == before
    (name,) = saved_files()
    text = git("show", f"origin/turnclock-data:{name}")
    (session,) = json.loads(text)["sessions"]
    assert "secret" not in text.lower() and "/app" not in text and "requests" not in session
    assert (session["session"]["commit"], session["session"]["branch"]) == (before[2], "main")


@pytest.mark.parametrize(
    ("event", "ref", "is_saved"),
    [
        ("schedule", "refs/heads/main", True),
        ("push", "refs/heads/topic", False),
        ("push", "refs/tags/main", False),
        ("pull_request_target", "refs/heads/main", False),
        ("workflow_run", "refs/heads/main", False),
    ],
)
def test_only_the_default_branch_s_own_code_is_saved(cli, job, event, ref, is_saved):
    job(1000, event, ref, runs=1)
    assert cli("track", "logs").code == 0 and bool(saved_files()) == is_saved


def test_gitlab_saves_on_its_default_branch_and_compares_elsewhere(cli, job, monkeypatch):
    monkeypatch.setenv("CI_DEFAULT_BRANCH", "main")
    for branch, tokens, code in (("main", 1000, 0), ("topic", 2000, 1), ("", 1000, 0)):
        job(tokens)
        monkeypatch.delenv("GITHUB_EVENT_PATH")
        monkeypatch.setenv("CI_COMMIT_BRANCH", branch)
        assert cli("track", "logs", *GATE, "-o", "track.xml").code == code
    assert len(saved_files()) == 1


def test_the_baseline_does_not_reach_back_past_a_shift(cli, job):
    for tokens in (2000,) * 6 + (1000,):
        job(tokens)
        cli("track", "logs")
    pull_request(job, 2000)
    ran = cli("track", "logs", *GATE, "--format", "json")
    assert (ran.code, ran.json["base"]["runs"]) == (1, 4)


def test_the_baseline_follows_a_rollback_and_not_a_repeated_job_on_an_old_commit(cli, job):
    git("-C", str(Path.home() / "remote.git"), "symbolic-ref", "HEAD", "refs/heads/main")

    def save_at(commit, tokens, is_pushed):
        job(tokens, runs=10)
        git("reset", "-q", "--soft", commit or "HEAD")
        if is_pushed:
            git("push", "-qf", "origin", "main")
        assert cli("track", "logs").code == 0
        return git("rev-parse", "HEAD")

    good, bad = save_at(None, 1000, True), save_at(None, 2000, True)
    save_at(good, 1000, True), save_at(bad, 2000, False)
    pull_request(job, 2000)
    assert cli("track", "logs", *GATE).code == 1


def test_of_one_commit_s_nightly_runs_only_the_latest_count(cli, job):
    commit = job(0, runs=0)
    for tokens in (2000,) * 4 + (1000,) * 3:
        job(tokens, "schedule")
        git("reset", "-q", "--soft", commit)
        cli("track", "logs")
    pull_request(job, 1900)
    assert cli("track", "logs", *GATE).code == 1


def test_a_log_that_the_baseline_s_job_skipped_keeps_the_gate_from_passing(cli, job):
    job(1000)
    Path("logs/cut.jsonl").write_text('{"type": "sess')
    cli("track", "logs")
    pull_request(job, 1000)
    assert cli("track", "logs", *GATE).code == 3


def test_one_run_a_commit_is_enough_to_show_a_large_change(cli, job):
    for _ in range(3):
        job(1000, runs=1)
        cli("track", "logs")
    pull_request(job, 2000, runs=1)
    ran = cli("track", "logs", *GATE)
    assert ran.code == 3 and "against the latest 3 of main" in ran.out
    assert "Peak context" in ran.out and "Wall time" not in ran.out


@pytest.mark.parametrize("earlier", [0, 1])
def test_two_jobs_that_push_at_once_both_save_their_runs(cli, job, earlier):
    for _ in range(earlier):
        job(1000)
        cli("track", "logs")
    job(1000)
    late = DataBranch("origin", "turnclock-data", "runs")
    git("clone", "-q", "--shared", ".", "other")
    git("-C", "other", "remote", "set-url", "origin", git("remote", "get-url", "origin"))
    os.chdir("other")
    assert cli("track", "../logs").code == 0
    os.chdir("..")
    late.add({"commit": "a" * 40, "branch": None, "committedAt": None}, b"{}")
    assert len(saved_files()) == earlier + 2


def test_a_remote_that_fails_is_no_missing_baseline_and_a_refused_push_says_why(cli, job):
    job(1000)
    hook = Path.home() / "remote.git/hooks/pre-receive"
    hook.write_text("#!/bin/sh\nexit 1"), hook.chmod(0o700)
    ran = cli("track", "logs")
    assert ran.code == 2 and "contents: write" in ran.err
    ran = cli("track", "logs", "--compare", *GATE, "--remote", "nowhere")
    assert ran.code == 2 and "git ls-remote failed" in ran.err


def test_a_branch_with_other_content_is_never_written_to(cli, job):
    job(1000)
    git("push", "-q", "origin", "main")
    ran = cli("track", "logs", "--data-branch", "main")
    assert ran.code == 2 and "was not made by turnclock" in ran.err and not saved_files("main")


def test_a_damaged_report_among_the_latest_keeps_the_gate_from_passing(cli, job):
    job(1000)
    cli("track", "logs")
    latest = {"commit": "a" * 40, "branch": None, "committedAt": None}
    DataBranch("origin", "turnclock-data", "runs").add(latest, b'{"schemaVersion": 1, "sess')
    pull_request(job, 1000)
    assert cli("track", "logs", *GATE).code == 3


def test_each_series_has_its_own_baseline_and_comment(cli, job, api, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "job")
    job(1000)
    cli("track", "logs", "--name", "small")
    pull_request(job, 2000)
    codes = [
        cli("track", "logs", *GATE, "--name", name).code for name in ("small", "large", "../x")
    ]
    assert codes == [1, 0, 2] and len(api.comments) == 2


@pytest.mark.parametrize(("token", "cause"), [("fork", "read-only"), ("bad\ntoken", "no usable")])
def test_the_verdict_stands_if_no_comment_can_be_posted(cli, job, api, monkeypatch, token, cause):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    job(1000)
    cli("track", "logs")
    pull_request(job, 2000)
    ran = cli("track", "logs", *GATE, "-o", "track.md")
    assert ran.code == 1 and cause in ran.err and "Bearer" not in ran.err and not api.comments
    assert "failed" in Path("track.md").read_text()


def test_a_push_that_cannot_be_compared_replaces_the_earlier_verdict(cli, job, api, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "job")
    api.add(BOT, MARK + "The comparison passed")
    pull_request(job, 1000, runs=0)
    assert cli("track", "logs", *GATE).code == 2
    (comment,) = api.comments
    assert "no verdict" in comment["body"] and "logs" not in comment["body"]


def test_a_comment_on_very_many_cases_is_cut_to_fit(cli, job, api, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "job")
    for tokens, more in ((1000, "--save"), (2000, "--compare")):
        pull_request(job, tokens, runs=1)
        (run,) = cli("report", "logs", "--summary", "--format", "json").json["sessions"]
        label = {"arm": "a", "repeat": 1, "passed": True, "lost": False}
        cases = (run | {"evalRun": label | {"case": f"{n}{'é' * 500}"}} for n in range(40))
        Path("runs.jsonl").write_text("\n".join(map(json.dumps, cases)))
        cli("track", "runs.jsonl", more, *GATE)
    (comment,) = api.comments
    assert "failed" in comment["body"][:99] and "Cut here" in comment["body"]


@pytest.mark.parametrize("token", ["job", "app", "personal"])
def test_any_kind_of_token_keeps_one_comment(api, token):
    api.rate_limits = 1
    for text in ("First", "Second"):
        Commenter(token, 7, "runs").post(text)
    assert [(own["id"], own["body"]) for own in api.comments] == [(1, MARK + "Second")]


def test_two_jobs_that_comment_at_once_leave_one_comment(api):
    api.before_posting = lambda: api.add(BOT, MARK + "The other job")
    Commenter("job", 7, "runs").post("This job")
    assert [own["body"] for own in api.comments] == [MARK + "This job"]


def test_the_token_goes_only_to_the_api(cli, job, api, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "job")
    api.pages_url = api.url.replace("127.0.0.1", "localhost")
    for _ in range(101):
        api.add("reviewer", "Remark")
    pull_request(job, 1000, runs=1)
    assert "another server" in cli("track", "logs").err and len(api.comments) == 101
