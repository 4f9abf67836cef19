import os
import subprocess

import pytest


def program(name):
    return os.environ.get(f"TURNCLOCK_TEST_{name}") or pytest.skip(
        f"TURNCLOCK_TEST_{name} is not set"
    )


def call(*argv, **variables):
    environment = {
        name: os.environ[name] for name in ("PATH", "HOME", "ANTHROPIC_API_KEY")
    } | variables
    ran = subprocess.run(
        argv, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout
