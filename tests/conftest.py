import gc
import json
import os
import signal
import sys
import tempfile
import time
from dataclasses import dataclass

import psutil
import pytest

from tests.builders import SPAWNED
from tests.own_processes import pids_below
from turnclock.analyzer.metrics.findings import pool
from turnclock.cli import run_app

AGENT_VARIABLES = (
    "ANTHROPIC_",
    "CLAUDE_",
    "CODEX_",
    "GEMINI_",
    "PI_",
    "OPENCLAW_",
    "XDG_",
    "COPILOT_",
    "QWEN_",
    "OPENCODE_",
    "TURNCLOCK_CACHE_DIR",
    "TURNCLOCK_DATA_DIR",
    "COLUMNS",
    "GITHUB_",
    "GITLAB_",
    "CI_",
    "OTEL_",
    "OPENAI_",
)


def pytest_configure():
    """A background job starts with Ctrl-C ignored, and the tests' servers would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.set_threshold(100_000)  # As in the command itself, frequent collections only cost time.


@pytest.fixture(autouse=True)
def no_process_outlives_its_test():
    yield
    while SPAWNED:
        process = SPAWNED.pop()
        process.kill()
        process.wait()


@pytest.fixture(autouse=True)
def scratch(tmp_path, tmp_path_factory, monkeypatch):
    """No test sees this machine's agents, keys or settings, and none can reach a real API."""
    for name in os.environ:
        if (
            name.startswith(AGENT_VARIABLES)
            or name.lower().endswith("_proxy")
            or name in ("NO_COLOR", "CI", "TF_BUILD")
        ):
            monkeypatch.delenv(name)
    temporary = tmp_path_factory.mktemp("tmp")
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-key-for-tests")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:9")
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"])
    monkeypatch.setenv("TZ", "UTC")
    time.tzset()
    monkeypatch.setattr(psutil, "pids", pids_below(os.getpid()))
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".git").mkdir()
    return temporary


@pytest.fixture
def any_saving_counts(monkeypatch):
    """Lets a small log show a finding that would be dropped as worth only cents or seconds."""
    for name in ("_ALWAYS_ENOUGH_MS", "_ALWAYS_ENOUGH_USD"):
        monkeypatch.setattr(pool, name, 1e-6)


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def words(self):
        """The output without its line wrapping."""
        return " ".join(self.out.split())


@pytest.fixture
def cli(capfd, monkeypatch):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["turnclock", *map(str, arguments)])
        capfd.readouterr()
        with pytest.raises(SystemExit) as stopped:
            run_app()
        return Ran(stopped.value.code or 0, *capfd.readouterr())

    return run
