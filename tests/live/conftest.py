from contextlib import ExitStack

import pytest

from turnclock.live.agent import loop
from turnclock.live.servers.scripted.script import Script
from turnclock.live.servers.scripted.server import serving


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(loop, "_FIRST_BACKOFF_MS", 20)


@pytest.fixture
def run(cli, tmp_path):
    """Runs the CLI against a scripted server, in `work/`. The outcome has the server on it."""
    (tmp_path / "work").mkdir()

    def go(replies, *options):
        with ExitStack() as stack:
            server = stack.enter_context(serving(Script.model_validate({"replies": replies})))
            ran = cli(
                "run",
                "Go",
                "--base-url",
                server.url,
                "--workspace",
                "work",
                "--format",
                "json",
                *options,
            )
        ran.sent = server.requests
        return ran

    return go
