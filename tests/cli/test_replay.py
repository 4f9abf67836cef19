import re
import signal
from pathlib import Path

from tests.builders import BAKERY, figures, log_of, recorded, session_of, spawn
from turnclock.analyzer.pipeline.follow import Follower


def test_the_waterfall_has_a_row_per_request_and_call(cli):
    out = cli("replay", BAKERY).out
    assert len(re.findall(r" request \d+", out)) == 31 and out.count("inspect_design") == 5
    assert re.search(r"3\.2s +10\.5s !+ +request 2 \[timed out, retried\]", out)
    assert re.search(r"15\.7s +2\.7s +█ +41k  request 3", out)
    assert max(map(len, out.splitlines())) <= 80


def test_subagents_are_on_the_same_clock(cli):
    assert re.search(
        r"1\.8s +1\.7s .* ↳1 request 1",
        cli("replay", recorded("claude-code-2.1.358/subagents_background")).out,
    )


def test_following_reads_only_new_bytes_and_waits_on_half_a_line():
    log = log_of("claude-code-2.1.358/retry_status")
    data, growing = log.read_bytes(), Path("growing.jsonl")
    growing.touch()
    follower, report = Follower(growing), None
    for start in range(0, len(data), 997):
        # Bytes that were read are spoiled, so reading them again would show.
        growing.write_bytes((b"x" * start if report else data[:start]) + data[start : start + 997])
        report = follower.poll() or report
        assert report is None or all(w["code"] == "no-requests" for w in report["warnings"])
    assert report["timing"] == figures(session_of(log))["timing"]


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
