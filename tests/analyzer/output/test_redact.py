"""Every string of a log gets a mark, and no output that promises to hold no text may show one."""

import json
import random
import re
import shutil
from pathlib import Path

import pytest

from tests.builders import RECORDINGS, pi, write

MARK = "qzx"
# A reader needs these to understand a record, or they are the names that docs/reports.md lists.
UNMARKED = re.compile(
    r"(?i).*(type|id|ids|role|kind|version|model|timestamp|time|_at|status|reason|source|mode)"
    r"|name|tool|toolName|tool_name|function_name|event\.name|hookEvent|operation|key|provenance"
)
SHELL = (
    "./{m}.sh {m}",
    "{m} build && make {m}",
    "cat <<'A-B' >{m}\n{m} {m}\nA-B",
    "list=({m} {m}); case $1 in {m}) {m};; esac",
    "uv run {m}/{m}.py; npm run {m}; xargs --unknown {m} ls",
    'echo "$({m})" | {m} `{m}`; git {m}',
    "echo '{m}; {m}",
)
SCENARIOS = ("parallel", "subagents", "interactive", "retry_status", "fatal_400", "approvals")
LOGS = sorted(path for name in SCENARIOS for path in RECORDINGS.glob(f"*/{name}/logs"))


def marked(value, chance, key=""):
    if isinstance(value, dict):
        return {own: marked(item, chance, own) for own, item in value.items()}
    if isinstance(value, list):
        return [marked(item, chance, key) for item in value]
    if not isinstance(value, str) or UNMARKED.fullmatch(key):
        return value
    if value.startswith('{"'):  # Codex keeps arguments as JSON inside a string.
        return json.dumps(marked(json.JSONDecoder().raw_decode(value)[0], chance))
    if key in ("command", "cmd"):
        return chance.choice(SHELL).format(m=f"{MARK}{chance.randrange(9)}")
    return f"{value} {MARK}"


def outputs(cli, *commands):
    Path("out").mkdir(exist_ok=True)
    printed = [cli(*command) for command in commands]
    assert all(ran.code in (0, 1, 3) for ran in printed), printed
    files = [path.read_text() for path in Path("out").rglob("*") if path.is_file()]
    shutil.rmtree("out")
    return "".join([*(ran.out + ran.err for ran in printed), *files])


def files(*extensions):
    return [word for extension in extensions for word in ("-o", f"out/a.{extension}")]


@pytest.fixture
def logs():
    chance, folder = random.Random(1), Path(MARK)
    for number, source in enumerate(LOGS):
        for path in shutil.copytree(source, folder / str(number)).rglob("*.jsonl"):
            records = [marked(json.loads(line), chance) for line in path.read_text().splitlines()]
            write(*records, name=path)
    calls = [pi.call(str(n), command=line.format(m=MARK)) for n, line in enumerate(SHELL)]
    slow = [pi.result(90_000, call["id"], 90_000, MARK * 9000, isError=True) for call in calls]
    odd = pi.call("odd", f'bash(command="{MARK}")')
    unknown = {"type": MARK, "usage": {"input": 1}}
    reply = pi.reply(0, 1, *calls, odd, model=f"/{MARK}/model.gguf")
    write(pi.header(cwd=MARK), pi.prompt(0, MARK), reply, *slow, unknown, name=folder / "a.jsonl")
    (folder / "broken.jsonl").write_text(MARK)
    return folder


def test_redact_leaves_no_mark_in_any_output(cli, logs):
    one, budgets = logs / "a.jsonl", ("--max", "command-time:make=1ms", "--max", "tokens=1")
    commands = [
        ("report", logs, *files("json", "html", "md")),
        ("report", logs, "--by", "command"),
        ("report", one, "--requests", "--turns"),
        ("replay", one),
        ("check", logs, *budgets, "--format", "github", "-o", "out/b.json", "-o", "out/b.xml"),
        ("compare", logs, one, "--fail-on", "tokens=+1%", "-o", "out/c.json", "-o", "out/c.html"),
        *(("export", logs, "--to", to, "--out", f"out/{to}") for to in ("csv", "otlp", "perfetto")),
    ]
    shown = outputs(cli, *((*command, "--redact") for command in commands))
    assert re.findall(rf".{{,60}}{MARK}", shown)[:3] == [] and "(unnamed 1)" in shown


def test_a_summary_holds_no_conversation_text(cli, logs):
    """It keeps paths and the names of commands, and a warning may quote a record's type."""

    def marked_keys(value, key=""):
        if isinstance(value, dict | list):
            items = value.items() if isinstance(value, dict) else ((key, item) for item in value)
            return {found for own, item in items for found in marked_keys(item, own)}
        return {key} if f" {MARK}" in str(value) and key not in ("message", "remedy") else set()

    report = cli("report", logs, "--summary", "--by", "session", "--format", "json").json
    assert marked_keys(report) == {"cwd", "project"}


def test_a_budget_still_finds_the_command_that_it_names(cli):
    reply = pi.reply(0, 1, pi.call("a", command="./payroll.sh"))
    log = write(pi.header(), pi.prompt(0), reply, pi.result(9, "a", 8), pi.reply(9, 10, "Done"))
    assert cli("check", log, "--redact", "--max", "command-time:payroll.sh=1ms").code == 1
    assert cli("check", log, "--redact", "--max", "command-time:other.sh=1ms").code == 0
    cli("report", log, "--redact", "-o", "base.json")
    assert "payroll" not in Path("base.json").read_text()
    ran = cli(
        "compare",
        log,
        "base.json",
        "--fail-on",
        "command-time:other.sh=+0ms",
        "--noise-floor",
        "0ms",
    )
    assert ran.code == 3
