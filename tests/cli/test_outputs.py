import errno
import os
import re
import signal
from pathlib import Path

import pytest

from tests.builders import BAKERY, pi, spawn, write
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.output.atomic import write_atomically


def test_a_replaced_file_keeps_its_mode(cli):
    Path("report.json").touch(0o600)
    cli("report", BAKERY, "-o", "report.json")
    assert Path("report.json").stat().st_mode & 0o777 == 0o600 and Path("report.json").read_text()


def disk_full():
    raise OSError(errno.ENOSPC, "No space left on device")
    yield


def terminated():
    yield b"half"
    signal.raise_signal(signal.SIGTERM)


@pytest.mark.parametrize(
    ("trouble", "error"), [(disk_full, TurnclockError), (terminated, SystemExit)]
)
def test_a_write_that_fails_leaves_all_old_files_and_no_draft(trouble, error):
    Path("out").mkdir()
    for name in "ab":
        Path("out", name).write_text("old")
    with pytest.raises(error):
        write_atomically({Path("out/a"): [b"new"], Path("out/b"): trouble()}, private=())
    assert [path.read_text() for path in Path("out").iterdir()] == ["old", "old"]


def test_a_closed_stdout_changes_no_verdict():
    process = spawn("check", BAKERY, "--max", "requests=1", preexec_fn=lambda: os.close(1))
    assert (process.communicate()[1], process.returncode) == ("", 1)


@pytest.mark.parametrize("name", ["::error::x", "##[error]x", "##vso[task.complete]"])
def test_a_tools_name_never_becomes_a_ci_command(cli, name):
    log = write(pi.header(), pi.reply(0, 5, pi.call("a", name), model=name), pi.result(9, "a", 4))
    commands = [
        ["report", log, "--by", "tool"],
        ["check", log, "--max", "tool-calls=0"],
        ["replay", log],
    ]
    commands += [["report", log, "--format", output] for output in ("json", "markdown", "html")]
    for command in commands:
        assert not re.search(r"(?m)^\s*::|##\w*\[", cli(*command).out)
    assert list(cli(*commands[3]).json["sessions"][0]["timing"]["tools"]) == [name]
