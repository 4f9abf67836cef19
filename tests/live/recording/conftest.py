import os
import sys
from pathlib import Path

import pytest

from benchmarks.truth import TELEMETRY
from tests.live.helpers import saved

AGENTS = {
    "claude": ("claude-code-2.1.358/retry_status", ".claude/projects"),
    "codex": ("codex-0.177.3/retry_5xx", ".codex/sessions"),
    "gemini": ("gemini-0.72.0/retry_5xx", ".gemini/tmp"),
}


@pytest.fixture
def install(monkeypatch, tmp_path):
    """Puts a stand-in for the agent on PATH, and returns the logs that it will leave."""

    def put(program):
        scenario, home = AGENTS[program]
        source = Path(__file__).with_name("fake_agent.py").read_text()
        Path(saved(f"bin/{program}", f"#!{sys.executable}\n{source}")).chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
        monkeypatch.setenv("FAKE_LOGS", str(TELEMETRY / scenario / "logs"))
        monkeypatch.setenv("FAKE_HOME", home)
        return TELEMETRY / scenario / "logs"

    return put
