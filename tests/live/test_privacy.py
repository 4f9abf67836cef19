"""What turnclock writes with conversation text is private, ignored by git and masked."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.builders import BAKERY, ROOT, session_of
from tests.live.helpers import DONE, bash, post, saved, script
from turnclock.live.servers.scripted.script import Script
from turnclock.live.servers.scripted.server import serving
from turnclock.live.servers.server_log import ServerLog

PASSWORD, TOKEN = "made-up-Passw0rd", "made up value 42"
ENV_FILE = f"DB_PASSWORD={PASSWORD}\n"


@pytest.fixture(autouse=True)
def repository(monkeypatch):
    subprocess.run(["git", "init", "-q"], check=True)
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)


def seen_by_git():
    listing = ["git", "ls-files", "--others", "--exclude-standard"]
    return set(subprocess.check_output(listing, text=True).splitlines())


def assert_safe(*tops):
    paths = [path for top in map(Path, tops) for path in (top, *top.rglob("*"))]
    assert {str(path) for path in paths if path.stat().st_mode & 0o077} == set()
    assert not seen_by_git() & set(map(str, paths))
    text = "".join(path.read_text() for path in paths if path.is_file())
    assert PASSWORD not in text and TOKEN not in text
    return text


@pytest.mark.parametrize(
    ("options", "top"), [((), ".turnclock"), (("--log", "a [1].jsonl"), "a [1].jsonl")]
)
def test_the_log_of_a_run(cli, options, top):
    saved("work/.env", ENV_FILE)
    played = script(bash("cat .env; echo $GITHUB_TOKEN"), {"text": f"It has {ENV_FILE}"})
    ran = cli("run", "Go", "--script", played, "--workspace", "work", "-o", "a.json", *options)
    assert ran.code == 0 and PASSWORD not in ran.out + ran.err
    assert "DB_PASSWORD=[masked]" in assert_safe(top, "a.json")
    assert session_of(top)["toolEvents"][0]["outputChars"] == len(ENV_FILE + TOKEN) + 1


@pytest.mark.parametrize(("options", "top"), [((), ".turnclock"), (("--out", "out"), "out")])
def test_an_evals_folder_is_masked_only_after_its_checks_saw_the_truth(cli, options, top):
    played = script(bash(f"echo {ENV_FILE.strip()} >.env"), {"text": f"It has {ENV_FILE}"})
    checks = [{"reply": PASSWORD}, {"called": {"tool": "bash", "input": PASSWORD, "count": 0}}]
    cases = [{"name": "c", "prompt": "Go", "checks": checks}]
    suite = saved("suite.json", {"arms": {"a": {"script": played}}, "cases": cases})
    (result,) = cli("eval", suite, "--format", "json", *options).json["results"]
    assert [check["passed"] for check in result["checks"]] == [True, False]
    assert "+DB_PASSWORD=[masked]" in assert_safe(top)
    ran = cli("eval", suite, "--rejudge", "--out", Path(result["log"]).parents[3])
    assert ran.code == 2 and "a secret was masked" in ran.err


def test_the_log_of_the_scripted_server():
    log = ServerLog(Path("mock.jsonl"), keep_text=True, scripted=True)
    body = {"model": "m", "max_tokens": 1, "messages": [{"role": "user", "content": ENV_FILE}]}
    with serving(Script.model_validate({"replies": [DONE]}), log=log) as server:
        assert post(server.url, json.dumps(body), kind="messages") == 200
    log.close()
    assert "DB_PASSWORD=[masked]" in assert_safe("mock.jsonl")


def test_the_copy_of_an_agents_log_in_a_recording(cli, monkeypatch):
    lines = (ROOT / "examples/own-agent.jsonl").read_text().replace("12 passed", ENV_FILE.strip())
    agent = (
        "import datetime, pathlib, sys\n"
        "now = datetime.datetime.now(datetime.UTC) + datetime.timedelta(minutes=1)\n"
        f"text = {lines!r}.replace('2026-06-01T09:00', now.strftime('%Y-%m-%dT%H:%M'))\n"
        "pathlib.Path(sys.argv[2]).write_text(text)"
    )
    command = [sys.executable, saved("agent.py", agent), "--session", "own.jsonl"]
    assert cli("record", "--out", "out", "--agent", "pi", "--", *command).code == 0
    assert "DB_PASSWORD=[masked]" in assert_safe("out")


def test_reports_are_private_only_while_they_hold_text(cli):
    names = ("a.json", "a.html", "a.md")
    files = [word for name in names for word in ("-o", name)]
    cli("report", BAKERY, *files)
    cli("export", BAKERY, "--to", "otlp", "--out", "trace.json")
    assert_safe("a.json", "a.html", "trace.json")
    assert seen_by_git() == {"a.md"}
    cli("report", BAKERY, "--summary", *files)
    assert seen_by_git() == {"a.md", "a.json"}
    cli("report", BAKERY, "--redact", *files)
    assert seen_by_git() == set(names)


def test_a_file_that_git_tracks_gets_no_text(cli):
    cli("report", BAKERY, "--redact", "-o", "base.json")
    subprocess.run(["git", "add", "base.json"], check=True)
    ran = cli("report", BAKERY, "-o", "base.json")
    assert ran.code == 2 and "git tracks it" in ran.err
    assert "Build a page" not in Path("base.json").read_text()


def test_another_gitignore_does_not_stand_in_for_ours(cli):
    saved(".turnclock/.gitignore", "*.tmp")
    assert cli("run", "Go", "--script", script(DONE)).code == 0
    assert not any(name.endswith(".jsonl") for name in seen_by_git())


def test_an_evals_folder_holds_no_secret_while_the_agent_works(cli):
    played = script(bash(f"echo {ENV_FILE}"), bash(f"cat {Path.cwd()}/out/*/*/*/* >seen"), DONE)
    checks = [{"command": f"! grep -q {PASSWORD} seen"}]
    cases = [{"name": "c", "prompt": "Go", "checks": checks}]
    suite = saved("suite.json", {"arms": {"a": {"script": played}}, "cases": cases})
    assert cli("eval", suite, "--out", "out").code == 0
