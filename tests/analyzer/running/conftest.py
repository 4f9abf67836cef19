import time

import pytest

from tests.analyzer.running.machine import Claude, Codex, Machine, Pi


@pytest.fixture
def machine(monkeypatch):
    # Searches are paced by their cost, which must not depend on the real machine.
    monkeypatch.setattr(time, "process_time", lambda: 0)
    made = Machine()
    yield made
    made.store.close()


@pytest.fixture(params=[Claude, Codex, Pi])
def agent(request, machine):
    """An agent that was started a second ago, and has just been prompted."""
    started = request.param(machine)
    machine.now += 1000
    started.prompt()
    return started
