import json

import pytest

from tests.builders import codex, column, pi, read, write
from tests.work import Work
from turnclock.analyzer.sources.commands import command_of


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("cd app && CI=1 uv run pytest -q | tail -5", "pytest"),
        ("git -C x status", "git status"),
        ("sudo -u me timeout 30 /usr/bin/cargo test secret_name", "cargo test"),
        ("bash -lc 'cd web; npm run build'", "npm run build"),
        ("npx -y tsc@5 --noEmit", "tsc"),
        ("python3.12 -m mypy src", "mypy"),
        ("python secret.py", "python"),
        ("git secret-word", "git"),
        ("cat log | grep -c x | ./analyse", "analyse"),
        ("cat > f <<'E'\npytest\nE", "cat"),
        ("for f in *.go; do go vet $f; done", "go vet"),
        ("$text = @'\nIt's a\nsecret word\n'@\ngit commit -m $text", "git commit"),
        ("$f='clients/secret.docx'; Get-Content $f", "Get-Content"),
        ('$c = [IO.File]::ReadAllText("a/secret.md")\n./check.ps1', "check.ps1"),
        ("echo 'unclosed", "echo"),
        ("cat > f <<'END-OF'\nsecret word\nEND-OF\npytest", "pytest"),
        (f"cat > f <<E\n{'secret word ' * 1000}\nE\npytest", "pytest"),
        ('echo "$(pytest -q)"', "pytest"),
        ("ID=$(uuidgen); ./deploy $ID", "deploy"),
        ("items=(secret word); pytest", "pytest"),
        ("case $1 in\n secret) make;;\nesac", "make"),
        ("xargs -a secret.txt pytest", "pytest"),
        ("uv run scripts/secret.py", "python"),
        ('eval "go vet"', "go vet"),
        ("bash -euo pipefail -c 'pytest -q'", "pytest"),
        ("python -W error -m pytest", "pytest"),
        (r"find . -name x -exec pytest {} \;", "pytest"),
        ("mise run test secret", "mise run test"),
        ("mise run dup --fix", "mise run dup"),
        ("make -j8 docs", "make docs"),
        ("make -s dist", "make dist"),
        ("make --directory secret dist", "make dist"),
        ("just --justfile secret dist", "just dist"),
        ("mise run --cd secret dist", "mise run dist"),
        ("rake -f secret dist", "rake dist"),
        ("just --set secret word dist", "just"),
        ("npm run --tag secret dist", "npm run"),
        ("bun run scripts/secret.ts", "bun run"),
        ("git add -A && git rebase --continue", "git rebase"),
        ("gofmt -w . && make lint && go test", "go test"),
        ("$url = gh issue create --title x", "gh issue create"),
        ("ghp_" + "a1B2" * 9, None),
        ("$RUNNER x | tail", None),
        ("", None),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_command_is_named_by_the_program_that_does_the_work(line, name):
    assert command_of(line).name == name


def shell_log(name="log.jsonl"):
    calls = [pi.call("a", command="cd x && pytest -k secret"), pi.call("b", command="git status")]
    return write(
        pi.header(),
        pi.prompt(0),
        pi.reply(0, 100, *calls, pi.call("c", "mcp__docs__find")),
        pi.result(70_100, "a", 70_000),
        pi.result(70_100, "b", 50),
        pi.result(70_100, "c", 900),
        pi.reply(70_100, 70_200, "Done"),
        name=name,
    )


def test_commands_have_a_table_a_column_and_a_budget(cli):
    log = shell_log()
    groups = cli("report", log, "--by", "command", "--format", "json").json["groups"]
    assert [(row["command"], row["totalMs"]) for row in groups] == [
        ("pytest", 70_000),
        ("git status", 50),
    ]
    assert "bash (shell)" in cli("report", log, "--by", "tool").out
    assert "MCP docs 900ms" in cli("report", log, "--details").words
    assert cli("check", log, "--max", "command-time:pytest=60s").code == 1
    assert cli("check", log, "--max", "command-time:git=10ms").code == 1
    assert cli("check", log, "--max", "command-time:git status=60s").code == 0
    assert "never called" in cli("check", log, "--max", "command-time:make=1s").out
    cli("export", log, "--to", "csv", "--out", "tables")
    with open("tables/tool_calls.csv") as table:
        assert [line.strip().rpartition(",")[2] for line in table][:2] == ['"command"', '"pytest"']


@pytest.mark.parametrize(
    "line",
    [
        "$RUNNER",
        "make; $RUNNER",
        "cat <<E; pytest\nx\nE",
        "cat <<E\n`pytest`\nE",
        "bash <<'E'\npytest\nE",
    ],
)
def test_a_command_that_cannot_be_named_may_be_any_command(cli, line):
    reply = pi.reply(0, 1, pi.call("a", command=line))
    log = write(pi.header(), pi.prompt(0), reply, pi.result(9, "a", 8), pi.reply(9, 10, "Done"))
    assert cli("check", log, "--max", "command-time:pytest=7ms").code == 3
    assert cli("check", log, "--max", "command-time:pytest=8ms").code == 0


@pytest.mark.usefixtures("any_saving_counts")
def test_polling_a_codex_job_counts_for_the_command_that_started_it():
    def call(at, id, name, output, **arguments):
        return [
            codex.item(at, "function_call", name=name, call_id=id, arguments=json.dumps(arguments)),
            codex.item(
                at + 5000,
                "function_call_output",
                call_id=id,
                output=f"Wall time: 5 seconds\n{output}",
            ),
            codex.count(at + 5000, at, 100),
        ]

    session = read(
        codex.meta(0, "0.140.0"),
        codex.event(0, "user_message"),
        *call(100, "a", "exec_command", "Process running with session ID 7", cmd="cargo build"),
        *call(5200, "other", "exec_command", "Process exited with code 0", cmd="cargo build -q"),
        *call(11_000, "b", "write_stdin", "Process exited with code 0", session_id=7),
    )
    assert column(session["toolEvents"], "command") == ["cargo build"] * 3
    assert [session["commands"]["cargo build"][key] for key in ("calls", "totalMs")] == [2, 15_000]
    (slow,) = session["findings"]
    assert (slow["subject"], slow["ms"], slow["call"]) == ("cargo build", 10_000, 1)


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("ruff check . && pytest", 3),
        ("pytest && ruff check .", 3),
        ("pytest | tail", 1),
        ("coverage run -m pytest", 1),
    ],
)
def test_a_command_cannot_hide_behind_another(cli, line, code):
    reply = pi.reply(0, 1, pi.call("a", command=line))
    log = write(
        pi.header(), pi.prompt(0), reply, pi.result(5001, "a", 5000), pi.reply(5001, 5002, "Done")
    )
    ran = cli("check", log, "--max", "command-time:pytest=1s")
    assert ran.code == code and "never called" not in ran.out
    assert cli("check", log, "--max", "command-time:pytest=6s").code == 0
    cli("export", log, "--to", "otlp", "--out", "trace.jsonl")
    assert cli("check", "trace.jsonl", "--max", "command-time:pytest=1s").code == code


@pytest.mark.parametrize(
    ("line", "task", "code"),
    [
        ("make dist", "make dist", 1),
        ("make lint -C app V=1", "make dist", 0),
        ("make lint dist", "make dist", 3),
        ("make V=1 dist", "make dist", 3),
        ("make $TARGET", "make dist", 3),
        ("just lint dist", "just dist", 3),
        ("mise run lint ::: dist", "mise run dist", 3),
        ("yarn dist", "yarn run dist", 3),
    ],
)
def test_a_task_cannot_hide_behind_its_runner(cli, line, task, code):
    log = Work().prompt().call("Bash", ms=5000, command=line).reply().write()
    assert cli("check", log, "--max", f"command-time:{task}=1s").code == code
    assert cli("check", log, "--max", f"command-time:{task}=6s").code == 0
    assert cli("check", log, "--max", "command-time:pytest=1s").code == 0


@pytest.mark.parametrize(
    ("line", "budget", "is_same"),
    [
        ("npm run test", "npm test", True),
        ("npm test", "npm run test", True),
        ("npm t", "npm test", True),
        ("npm run-script build", "npm run build", True),
        ("npm test", "npm run", True),
        ("pnpm lint", "pnpm run lint", True),
        ("yarn run test:unit", "yarn test:unit", True),
        ("mise test:ci", "mise run test:ci", True),
        ("npm ci", "npm run ci", False),
        ("pnpm run install", "pnpm install", False),
        ("npm docs", "npm run docs", False),
        ("mise sync node", "mise run sync", False),
        ("pnpm deploy", "pnpm run deploy", False),
        ("yarn deploy", "yarn run deploy", True),
        ("bun --filter app build", "bun run build", True),
    ],
)
def test_a_budget_covers_every_spelling_of_a_script(cli, line, budget, is_same):
    log = Work().prompt().call("Bash", ms=5000, command=line).reply().write()
    ran = cli("check", log, "--max", f"command-time:{budget}=1s")
    assert ran.code == (1 if is_same else 0)
    ran = cli("check", log, "--max", f"command-time:{budget}=6s")
    assert ran.code == 0 and ("never called" in ran.out) != is_same


def test_a_call_counts_once_however_many_of_its_commands_a_budget_covers(cli):
    line = "pytest; npm run test; npm test"
    log = Work().prompt().call("Bash", ms=5000, command=line).reply().write()
    assert cli("check", log, "--max", "command-time:npm test=6s").code == 0


@pytest.mark.parametrize(
    ("typed", "advice"),
    [("python3", "'command-time:python'"), ("sleep 1", "'command-time:sleep'"), ("npx", "starts")],
)
def test_a_budget_that_no_command_could_match_is_refused(cli, typed, advice):
    ran = cli("check", shell_log(), "--max", f"command-time:{typed}=1s")
    assert ran.code == 2 and advice in ran.err
