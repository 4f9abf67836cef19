import re
import shutil
import signal
from pathlib import Path

import pytest

from tests.builders import BAKERY, log_of, recorded, spawn
from tests.work import Work


def test_the_waterfall_has_a_row_per_request_and_call(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    out = cli("replay", BAKERY).out
    assert len(re.findall(r" request \d+", out)) == 31 and out.count("inspect_design") == 5
    assert re.search(r"3\.2s +10\.5s !+ +request 2 \[timed out, retried\]", out)
    assert re.search(r"15\.7s +2\.7s +█ +41k  request 3", out)
    assert max(map(len, out.splitlines())) <= 80


DEEP = "/home/me/projects/bakery/packages/storefront/src/components/checkout/forms/voucher.py"
LONG_TOOL = "mcp__a_server_with_a_long_name__and_its_tool"


@pytest.mark.parametrize(
    ("tool", "arguments", "ending"),
    [
        ("Read", {"file_path": DEEP}, "Read …/checkout/forms/voucher.py"),
        ("Read", {"file_path": "C:" + DEEP.replace("/", "\\")}, r"…\checkout\forms\voucher.py"),
        ("Read", {"file_path": "/app/" + "voucher_" * 5 + ".py"}, "…/" + "voucher_" * 3 + "vo…"),
        ("Read", {"file_path": "/app" + "/folder" * 60 + "/voucher.py"}, "/folder/voucher.py"),
        ("Read", {"file_path": "/Users/me/My Projects/bakery/routes/$id.tsx"}, "/routes/$id.tsx"),
        ("Read", {"file_path": "/app" + "/项目文件夹" * 3 + "/voucher.py"}, "夹/voucher.py"),
        ("Bash", {"command": "pytest -q tests/integration/test_vouchers.py"}, "/integration/…"),
        ("Grep", {"pattern": "apply_voucher|remove_all_vouchers"}, "Grep apply_voucher|…"),
        (LONG_TOOL, {"query": "vouchers"}, LONG_TOOL),
    ],
)
def test_a_row_breaks_no_name_and_a_path_keeps_its_file(cli, tool, arguments, ending):
    log = Work().prompt().call(tool, **arguments).reply().write()
    (row,) = (line for line in cli("replay", log).out.splitlines() if tool in line)
    assert row.endswith(ending)


def test_subagents_are_on_the_same_clock(cli):
    assert re.search(
        r"1\.8s +1\.7s .* ↳1 request 1",
        cli("replay", recorded("claude-code-2.1.358/subagents_background")).out,
    )


def test_follow_prints_rows_as_they_come_and_ends_quietly_on_ctrl_c():
    lines, growing = BAKERY.read_bytes().splitlines(True), Path("growing.jsonl")
    growing.write_bytes(b"".join(lines[:3]))
    process = spawn("replay", "--follow", growing)
    assert any("1 request ·" in line for line in process.stdout)
    with growing.open("ab") as file:
        file.writelines(lines[3:])
    assert any("181s wall" in line for line in process.stdout)
    process.send_signal(signal.SIGINT)
    assert (process.communicate()[1], process.returncode) == ("", 130)


def test_follow_shows_a_subagent_whose_file_appears_later():
    source = log_of("claude-code-2.1.358/subagents")
    process = spawn("replay", "--follow", shutil.copy(source, source.name))
    assert any(" wall · " in line for line in process.stdout)
    shutil.copytree(source.with_suffix(""), source.stem)
    assert any("↳1 request 1" in line for line in process.stdout)
    process.send_signal(signal.SIGINT)
    process.communicate()


@pytest.mark.parametrize("options", [[], ["--include-copied"]])
def test_follow_and_replay_agree_on_copied_history(cli, options):
    fork = max(recorded("pi-1.10.0/fork").rglob("*.jsonl"))
    process = spawn("replay", "--follow", fork, *options)
    totals = next(line for line in process.stdout if " wall · " in line)
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert totals.strip() == cli("replay", fork, *options).out.splitlines()[-1]
    assert ("2 requests" in totals) != bool(options)
