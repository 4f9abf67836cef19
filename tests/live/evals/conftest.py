import pytest

from tests.live.helpers import DONE, saved, script


@pytest.fixture
def suite():
    """Writes a suite of one case on one scripted arm."""

    def written(*replies, top=None, **case):
        arms = {"a": {"script": script(*replies or [DONE])}}
        case = {"name": "c", "prompt": "Go", "checks": [{"reply": "Done"}]} | case
        return saved("suite.json", {"arms": arms, "cases": [case]} | (top or {}))

    return written


@pytest.fixture
def evaluate(cli, scratch):
    def run(path, *options):
        ran = cli("eval", path, "--out", "out", "--format", "json", *options)
        assert "--keep" in options or list(scratch.iterdir()) == []
        return ran

    return run
